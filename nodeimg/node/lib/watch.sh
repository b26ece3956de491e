# shellcheck shell=bash disable=SC2154
# The steps that wait for objects to get ready.

# step_watch KIND PATH CHECK NAME…
step_watch() {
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

# step_locate OBJECT GROUP_PATH KIND NAMESPACE CONDITION_PATTERN: for a kind that no addon defines.
step_locate() {
  local answer plural namespaced group=${2#/apis/}
  until answer=$(api "$2") && [[ $answer == *"\"kind\":\"$3\""* ]]; do
    waiting "$1" "the API server does not serve this kind, and no addon has a CRD for it"
    nap 0.2
  done
  read -r plural namespaced < <(jq -r --arg kind "$3" <<<"$answer" \
    'first(.resources[] | select(.kind == $kind and (.name | contains("/") | not)))
     | "\(.name) \(.namespaced)"')
  located_collection=$2/$plural
  [[ $namespaced == true ]] && located_collection=$2/namespaces/$4/$plural
  until answer=$(api "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/$plural.${group%/*}"); do
    nap 0.2
  done
  located_check=$(jq -r --arg version "${2##*/}" --arg pattern "$5" <<<"$answer" \
    'first(.spec.versions[]? | select(.name == $version) | .additionalPrinterColumns[]?.jsonPath
       | match($pattern).captures[0].string) // "exists"')
}

# step_kubectl_wait RESOURCE NAMESPACE SELECTOR GOAL
step_kubectl_wait() {
  local scope=("--namespace=$2" "--selector=$3") answer existing finder
  waiting "$1" "does not exist yet in the namespace $2"
  while :; do
    # `kubectl wait` fails when nothing matches yet, and so does a watch of one missing name.
    exec {existing}< <(exec kubectl get --watch --output=name "${scope[@]}" -- "${1%%/*}" 2>/dev/null)
    finder=$!
    while read -ru "$existing" answer && [[ $1 == */* && ${answer#*/} != "${1#*/}" ]]; do :; done
    kill "$finder" 2>/dev/null
    exec {existing}<&-
    if [[ -n $answer ]]; then
      waiting "$1" "has not reached $4"
      [[ $1 == */* || -n $3 ]] || scope[1]=--all
      answer=$(kubectl wait --timeout=1h "--for=$4" "${scope[@]}" -- "$1" 2>&1) && return 0
      scope[1]=--selector=$3
      [[ $answer =~ (NotFound|no\ matching|not\ found) ]] || api_was_away "$answer" || fail "$1" "$answer"
    fi
    nap 0.4
  done
}
