# shellcheck shell=bash disable=SC2154
# The steps of plan.json. Each task runs in a process of its own, with `task` and `addon` set,
# and tells the scheduler how it is doing in lines short enough to be written to a pipe at once.

tell() { echo " $1 $task ${2-}" >&"$events"; }

# waiting OBJECT [MESSAGE]: without a message, `quoted` holds it.
waiting() {
  (($# < 2)) || quote "${2:0:1500}"
  local message=$quoted
  quote "${1:0:300}"
  cause="{\"object\":$quoted,\"message\":$message}"
  tell_cause
}

tell_cause() {
  [[ $cause == "${told-}" ]] || tell waiting "$cause"
  told=$cause
}

fail() {
  waiting "$@"
  exit 1
}

# remember KEY…: a later run leaves out the steps and API calls with these keys.
remember() { printf '%s\n' "$@" >>"$STATE/steps/${addon:-_cluster}"; }

# take_step NAME KEY: the step's fields are in variables named arg_*.
take_step() {
  "step_$1" || exit 1
  [[ -z $2 ]] || remember "$2"
}

step_await() {
  [[ -e $RUN/done/$arg_task ]] || tell awaiting "$arg_task"
  until [[ -e $RUN/done/$arg_task ]]; do nap 0.02; done
}

step_pause() { nap "$arg_seconds"; }

step_script() {
  local file output=$RUN/answers/$task.output code
  find_file "$arg_file"
  waiting script 'is still running'
  while :; do
    LC_ALL=C.UTF-8 bash -e -o pipefail "$file" >"$output" 2>&1 </dev/null {events}>&-
    code=$?
    cat "$output"
    ((code)) || return 0
    output_end=$(tail -n 10 "$output" | tail -c 1400)
    api_was_away "$output_end" || fail script "exited with status $code"$'\n'"$output_end"
    until api_is_ready; do nap 0.2; done
    nap 0.5
  done
}

# Whether kubectl's last words mean that the API server was restarting.
api_was_away() {
  [[ $1 =~ :6443.*(refused|reset|EOF)|TLS\ handshake\ timeout|apiserver\ not\ ready ]] || ! api_is_ready
}
