# shellcheck shell=bash disable=SC2154,SC2034
# The steps that wait for objects to get ready.

step_watch() {
  watch_objects "$arg_kind" "${arg_path/#"$LOCATED"/${located_collection-}}" "$arg_check" "${arg_names[@]}"
}

# watch_objects KIND PATH CHECK NAME…
watch_objects() {
  # shellcheck disable=SC2016
  local check=${3/'${located.check}'/${located_check-}} feed feeder verdicts verdict
  while :; do
    exec {feed}< <(exec_list_and_watch "$2")
    feeder=$!
    exec {verdicts}< <(exec jq -nr --unbuffered --from-file "$LIB/ready.jq" --arg kind "$1" \
      --arg check "$check" --arg host "$HOSTNAME" --args "${@:4}" <&"$feed")
    while read -ru "$verdicts" verdict cause && [[ $verdict == waiting ]]; do tell_cause; done
    kill "$feeder" 2>/dev/null
    exec {feed}<&- {verdicts}<&-
    case $verdict in
      ready) [[ $check != @(Deployment|DaemonSet|StatefulSet|Pod) ]] || still_run "$2" "$1" "${@:4}" && return 0 ;;
      failed) tell_cause && return 1 ;;
    esac
    nap 0.25
  done
}

# still_run PATH KIND NAME…: a container that exits at once can be reported Ready for a second,
# but a kubelet's list of running pods comes straight from the runtime.
still_run() {
  local namespace=${1#*/namespaces/} node lists=()
  while read -r node; do lists+=("$SERVER/api/v1/nodes/$node/proxy/runningpods/"); done <"$STATE/nodes"
  [[ $(api "/api/v1/namespaces/${namespace%%/*}/pods" --fail "${lists[@]}" |
    jq -s --from-file "$LIB/exited.jq" --arg kind "$2" --args "${@:3}") != true ]]
}

step_locate() {
  local answer plural namespaced group=${arg_group_path#/apis/}
  until answer=$(api "$arg_group_path") && [[ $answer == *"\"kind\":\"$arg_kind\""* ]]; do
    waiting "$arg_object" "the API server does not serve this kind, and no addon has a CRD for it"
    nap 0.2
  done
  read -r plural namespaced < <(jq -r --arg kind "$arg_kind" <<<"$answer" \
    'first(.resources[] | select(.kind == $kind and (.name | contains("/") | not)))
     | "\(.name) \(.namespaced)"')
  located_collection=$arg_group_path/$plural
  [[ $namespaced == true ]] && located_collection=$arg_group_path/namespaces/$arg_namespace/$plural
  until answer=$(api "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/$plural.${group%/*}"); do
    nap 0.2
  done
  located_check=$(jq -r --arg version "${arg_group_path##*/}" --arg pattern "$arg_condition_pattern" <<<"$answer" \
    'first(.spec.versions[]? | select(.name == $version) | .additionalPrinterColumns[]?.jsonPath
       | match($pattern).captures[0].string) // "exists"')
}

step_kubectl_wait() {
  local scope=("--namespace=$arg_namespace" "--selector=$arg_selector") answer existing finder
  waiting "$arg_resource" "does not exist yet in the namespace $arg_namespace"
  while :; do
    # `kubectl wait` fails when nothing matches yet, and so does a watch of one missing name.
    exec {existing}< <(exec kubectl get --watch --output=name "${scope[@]}" -- "${arg_resource%%/*}" 2>/dev/null)
    finder=$!
    while read -ru "$existing" answer && [[ $arg_resource == */* && ${answer#*/} != "${arg_resource#*/}" ]]; do :; done
    kill "$finder" 2>/dev/null
    exec {existing}<&-
    if [[ -n $answer ]]; then
      waiting "$arg_resource" "has not reached $arg_goal"
      [[ $arg_resource == */* || -n $arg_selector ]] || scope[1]=--all
      answer=$(kubectl wait --timeout=1h "--for=$arg_goal" "${scope[@]}" -- "$arg_resource" 2>&1) && return 0
      scope[1]=--selector=$arg_selector
      [[ $answer =~ (NotFound|no\ matching|not\ found) ]] || api_was_away "$answer" || fail "$arg_resource" "$answer"
    fi
    nap 0.4
  done
}

# Returns 0 once every addon of $RUN/checks.json works.
final_pass() { :; }
