# shellcheck shell=bash disable=SC2154,SC2034
# The steps of plan.json. Each task runs in a process of its own, with `task` and `addon` set,
# and tells the scheduler how it is doing in lines short enough to be written to a pipe at once.

readonly MOST_RERUNS=3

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
  [[ $cause == "${told-}" ]] && return
  told=$cause
  if [[ -e $RUN/hidden.json ]]; then tell waiting "$(hide_inputs <<<"$cause")"; else tell waiting "$cause"; fi
}

fail() {
  waiting "$@"
  exit 1
}

# remember KEY…: a later run leaves out the steps and API calls with these keys.
remember() { printf '%s\n' "$@" >>"$STATE/steps/${addon:-_cluster}"; }

# take_step NAME KEY: the step's fields are in variables named arg_*.
take_step() {
  local step_key=$2
  "step_$1" || exit 1
  [[ -z $2 ]] || remember "$2"
}

step_await() {
  [[ -e $RUN/done/$arg_task ]] || tell awaiting "$arg_task"
  until [[ -e $RUN/done/$arg_task ]]; do nap 0.02; done
}

step_fail() { fail "$arg_object" "$arg_message"; }

step_pause() { nap "$arg_seconds"; }

# Logs the output of the task's script, and sets `output_end` to its last lines.
log_output() {
  local output=$RUN/answers/$task.output
  hide_inputs_in "$output" >"$output.shown"
  : >"$output"
  cat "$output.shown"
  output_end=$(tail -n 10 "$output.shown" | tail -c 1400)
}

step_script() {
  local file code output_end failure reruns=0
  find_file "$arg_file"
  waiting script 'is still running'
  while :; do
    BASH_ENV=$RUN/filled/variables-of-$addon LC_ALL=C.UTF-8 bash -e -o pipefail "$file" \
      >"$RUN/answers/$task.output" 2>&1 </dev/null {events}>&-
    code=$?
    log_output
    ((code)) || return 0
    failure="exited with status $code"$'\n'"$output_end"
    if ((++reruns > MOST_RERUNS)) || ! api_was_away "$output_end"; then fail script "$failure"; fi
    waiting script "runs again, as the API server was away when it $failure"
    until api_is_ready; do nap 0.2; done
    nap 0.5
  done
}

# Whether the API server is restarting, or kubectl's last line says that it was.
api_was_away() {
  local said='(connection to the server|dial tcp|read tcp|https://)[^ ]* ?[^ ]*:6443.*(refused|reset|EOF)'
  [[ ${1##*$'\n'} =~ $said|TLS\ handshake\ timeout|apiserver\ not\ ready ]] || ! api_is_ready
}
