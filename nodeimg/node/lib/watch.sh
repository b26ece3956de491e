# shellcheck shell=bash disable=SC2154,SC2034
# The steps that wait for objects to get ready.

step_watch() {
  watch_objects "$arg_kind" "${arg_path/#"$LOCATED"/${located_collection-}}" "$arg_check" "${arg_names[@]}"
}

# judge_stream KIND CHECK NAME…: becomes the jq that does.
judge_stream() {
  exec jq -nr --unbuffered -L "$LIB" --from-file "$LIB/watch.jq" --arg kind "$1" --arg check "$2" \
    --arg host "$HOSTNAME" --args "${@:3}"
}

# watch_objects KIND PATH CHECK NAME…
watch_objects() {
  # shellcheck disable=SC2016
  local check=${3/'${located.check}'/${located_check-}} feed feeder reader verdicts verdict wanted=''
  has_containers "$check" && start_judge
  while :; do
    exec {feed}< <(exec_list_and_watch "$2")
    feeder=$!
    exec {verdicts}< <(judge_stream "$1" "$check" "${@:4}" <&"$feed")
    reader=$!
    while read -ru "$verdicts" verdict cause && [[ $verdict == waiting ]]; do tell_cause; done
    kill "$feeder" "$reader" 2>/dev/null
    exec {feed}<&- {verdicts}<&-
    case $verdict in
      ready) still_work "$1" "$2" "$check" "${@:4}" && return 0 ;;
      failed) tell_cause && return 1 ;;
    esac
    nap 0.25
  done
}

has_containers() { [[ $1 == @(Deployment|DaemonSet|StatefulSet|ReplicaSet|ReplicationController|Pod|APIService) ]]; }

# still_work KIND PATH CHECK NAME…: a status is not enough where containers stand behind it. One
# that exits at once is reported Ready for a second.
still_work() {
  has_containers "$3" || return 0
  local collection=${2%%\?*} namespace=${2#*/namespaces/}
  [[ -n ${wanted-} || $3 == APIService ]] || wanted="$collection /api/v1/namespaces/${namespace%%/*}/pods"
  confirm "$1" "$collection" "\"check\":\"$3\"" "${@:4}"
}

step_webhook() {
  quote "$arg_name"
  local fields="\"check\":\"webhook\",\"webhook\":$quoted"
  wanted=${arg_path%/*}
  until confirm "${arg_object%% *}" "${arg_path%/*}" "$fields" "${arg_object#* }"; do nap 0.15; done
}

# Discovery lists a CRD once it is established, and is far smaller than the CRD.
step_served() {
  local i path='' answer attempt verdict
  for i in "${!arg_names[@]}"; do
    for ((attempt = 1; ; attempt++)); do
      [[ $path == "${arg_group_paths[i]}" ]] || answer=$(api "${arg_group_paths[i]}")
      path=${arg_group_paths[i]}
      [[ $answer == *"\"name\":\"${arg_names[i]%%.*}\""* ]] && break
      if ((attempt % 5 == 3)); then
        read -r verdict cause < <(api "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldSelector=metadata.name%3D${arg_names[i]}" --fail |
          judge_stream CustomResourceDefinition CustomResourceDefinition "${arg_names[i]}")
        [[ -z $cause ]] || tell_cause
        [[ $verdict != failed ]] || return 1
      fi
      path=''
      nap "0.$((attempt < 5 ? 0 : 2))5"
    done
  done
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
