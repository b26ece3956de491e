# shellcheck shell=bash disable=SC2154
# The steps of plan.json. Each task runs in a process of its own, with `task` set, and tells the
# scheduler how it is doing in lines short enough to be written to a pipe at once.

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

# Runs a step, unless it has changed the cluster or seen it ready before a restart.
step() {
  local record=$STATE/steps/$task.$((++steps_taken))
  [[ -e $record ]] && return
  set -- "${@/#\$\{located.collection\}/${located_collection-}}"
  "step_$1" "${@:2}" || exit 1
  [[ $1 == @(await|locate|webhook|dns) ]] || : >"$record"
}

# step_send (OBJECT METHOD PATH CONTENT_TYPE FILE ACCEPT CONTAINS)…
step_send() {
  local word=("$@") pending=() attempt i file code answer
  for ((i = 0; i < $#; i += 7)); do pending[i]=1; done
  waiting "$1" 'the API server has not answered yet'
  for ((attempt = 0; ; attempt++)); do
    for i in "${!pending[@]}"; do
      file=${word[i + 4]:+$ADDONS/${word[i + 4]}}
      [[ -f $RUN/filled/${word[i + 4]} ]] && file=$RUN/filled/${word[i + 4]}
      : >"$RUN/answers/$task.$i"
      curl_transfer "$i" "$RUN/answers/$task.$i" "${word[@]:i+1:3}" "$file"
      echo next
    done >"$RUN/answers/$task.config"
    slurp answer "$RUN/answers/$task.config"
    curl -q --parallel --parallel-max 6 --no-progress-meter --config - \
      <<<"${answer%next?}" >"$RUN/answers/$task.codes"

    while read -r i code; do
      answer=
      [[ $code != 2?? || -n ${word[i + 6]} ]] && slurp answer "$RUN/answers/$task.$i"
      : >"$RUN/answers/$task.$i"
      if [[ $code =~ ^(${word[i + 5]})$ && $answer == *"${word[i + 6]}"* ]]; then
        unset 'pending[i]'
        continue
      fi
      server_words "$code" "$answer"
      time_cures "$code" "$answer" || fail "${word[i]}"
      waiting "${word[i]}"
    done <"$RUN/answers/$task.codes"
    ((${#pending[@]})) || return 0
    nap "0.$((attempt < 2 ? 0 : attempt < 30 ? 2 : 3))5"
  done
}

# step_await NAME: waits for a task of the cluster's own, within the addon's time.
step_await() {
  [[ -e $RUN/done/$1 ]] || tell awaiting "$1"
  until [[ -e $RUN/done/$1 ]]; do nap 0.02; done
}

step_pause() { nap "$1"; }

step_script() {
  local file=$ADDONS/$1 output=$RUN/answers/$task.output code
  [[ -f $RUN/filled/$1 ]] && file=$RUN/filled/$1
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
