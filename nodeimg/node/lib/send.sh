# shellcheck shell=bash disable=SC2154,SC2016
# The step that makes API calls, side by side in one curl.

# A path that starts with this is in the collection that an earlier `locate` step found.
readonly LOCATED='${located.collection}'

# add_call OBJECT METHOD PATH [CONTENT_TYPE FILE [ACCEPT [CONTAINS]]]: for a step that makes its own
# calls, which send_calls then sends.
add_call() {
  arg_calls_object+=("$1") arg_calls_method+=("$2") arg_calls_path+=("$3")
  arg_calls_content_type+=("${4-}") arg_calls_file+=("${5-}")
  arg_calls_accept+=("${6:-2..}") arg_calls_contains+=("${7-}")
}

send_calls() {
  step_send
  unset "${!arg_calls_@}"
}

# call OBJECT METHOD PATH [CONTENT_TYPE FILE [ACCEPT [CONTAINS]]]: one call, repeated as any is.
# Sets `code` and `answer`.
call() {
  add_call "$@"
  send_pending with-answers
  unset "${!arg_calls_@}"
}

step_send() {
  local code answer
  send_pending
}

# shellcheck disable=SC2120
send_pending() {
  local pending=() attempt i line call_key
  for i in "${!arg_calls_path[@]}"; do pending[i]=1; done
  waiting "${arg_calls_object[0]}" 'the API server has not answered yet'
  for ((attempt = 0; ; attempt++)); do
    call_pending >"$RUN/answers/$task.codes"
    while read -r line; do
      i=${line% *} code=${line#* } answer='' call_key=${arg_calls_key[${line% *}]-}
      [[ $code != 2?? || ${arg_calls_accept[i]} == 404 || -n ${arg_calls_contains[i]}${1-} ]] && slurp answer "$RUN/answers/$task.$i"
      : >"$RUN/answers/$task.$i"
      if [[ $code =~ ^(${arg_calls_accept[i]})$ && $answer == *"${arg_calls_contains[i]}"* ]]; then
        unset 'pending[i]'
        [[ $code == 201 || ${arg_calls_method[i]} == DELETE ]] && note_existence
        [[ -z $call_key ]] || remember "$call_key"
        continue
      fi
      server_words "$code" "$answer"
      time_cures "$code" "$answer" || fail "${arg_calls_object[i]}"
      waiting "${arg_calls_object[i]}"
    done <"$RUN/answers/$task.codes"
    ((${#pending[@]})) || return 0
    nap "0.$((attempt < 2 ? 0 : attempt < 30 ? 2 : 3))5"
  done
}

# Notes that call `i` created or deleted an object. `apply` removes only what this shows to be ours.
note_existence() {
  local path=${arg_calls_path[i]/#"$LOCATED"/${located_collection-}}
  [[ -n $addon && $path != *dryRun=* ]] || return 0
  quote "${arg_calls_object[i]}"
  printf '{"project":"%s","addon":"%s","method":"%s","path":"%s","object":%s}\n' "${project[$addon]}" \
    "$addon" "${arg_calls_method[i]}" "${path%%\?*}" "$quoted" >>"$STATE/created"
}

# Prints the index and status code of each call.
call_pending() {
  local i file separator=''
  for i in "${!pending[@]}"; do
    find_file "${arg_calls_file[i]}"
    : >"$RUN/answers/$task.$i"
    echo "$separator"
    separator=next
    curl_transfer "$i" "$RUN/answers/$task.$i" "${arg_calls_method[i]}" \
      "${arg_calls_path[i]/#"$LOCATED"/${located_collection-}}" "${arg_calls_content_type[i]}" "$file"
  done >"$RUN/answers/$task.config"
  curl -q --parallel --parallel-max 6 --no-progress-meter --config "$RUN/answers/$task.config"
}
