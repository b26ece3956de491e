# shellcheck shell=bash disable=SC2154
# A kubelet refreshes a mounted Secret or ConfigMap on a pod's next sync, which can be 90 s away.
# A change to the pod brings that sync forward.

readonly ONLY_METADATA='Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1'

# Runs until it is killed.
refresh_mounts() {
  trap 'kill $(jobs -p) 2>/dev/null; exit 0' TERM
  follow_writes secrets &
  follow_writes configmaps &
  wait
}

# follow_writes secrets|configmaps
follow_writes() {
  local version='' feed feeder='' event
  trap 'kill $feeder 2>/dev/null; exit 0' TERM
  until [[ -e $RUN/done/kind ]]; do nap 0.1; done
  while :; do
    if [[ -z $version && $(api "/api/v1/$1?limit=1&fieldSelector=metadata.namespace=default") =~ \"resourceVersion\":\"([0-9]+) ]]; then
      version=${BASH_REMATCH[1]}
    fi
    exec {feed}< <(exec curl -q --config "$RUN/curlrc" --no-buffer --fail --max-time 40 --header "$ONLY_METADATA" \
      "$SERVER/api/v1/$1?watch=1&timeoutSeconds=30&resourceVersion=${version:-none}")
    feeder=$!
    while read -ru "$feed" event; do
      [[ $event == '{"type":"ERROR"'* ]] && version='' && break
      [[ $event =~ \"name\":\"([^\"]+)\"[^{]*\"namespace\":\"([^\"]+)\",\"uid\":\"[^\"]+\",\"resourceVersion\":\"([0-9]+) ]] || continue
      version=${BASH_REMATCH[3]}
      # What a plan applies is there before the pods that mount it.
      case $event in
        '{"type":"DELETED"'* | *'"name":"kube-root-ca.crt"'*) ;;
        '{"type":"MODIFIED"'* | *'"operation":"Update"'*) annotate_readers "$1" "${BASH_REMATCH[@]:1}" ;;
      esac
    done
    kill "$feeder" 2>/dev/null
    exec {feed}<&-
    nap 0.3
  done
}

# annotate_readers RESOURCE NAME NAMESPACE VERSION
annotate_readers() {
  local pods pod
  pods=$(api "/api/v1/namespaces/$3/pods")
  [[ $pods == *"ame\":\"$2\""* ]] || return 0
  for pod in $(jq -r --arg resource "$1" --arg name "$2" <<<"$pods" '
    def sources: if $resource == "secrets" then .secret, .secretRef, .secretKeyRef
      else .configMap, .configMapRef, .configMapKeyRef end | .secretName // .name;
    .items[] | select(.spec.nodeName and .metadata.deletionTimestamp == null)
    | select(any(.spec.volumes[]? | ., .projected.sources[]? | sources; . == $name)
        or .status.phase == "Pending" and any(.spec | .initContainers[]?, .containers[]
          | .envFrom[]?, .env[]?.valueFrom | sources; . == $name))
    | .metadata.name'); do
    log "annotating the pod $3/$pod, since $1/$2 has changed"
    api "/api/v1/namespaces/$3/pods/$pod?fieldManager=nodeimg" --output /dev/null --request PATCH \
      --header 'Content-Type: application/merge-patch+json' \
      --data-binary "{\"metadata\":{\"annotations\":{\"nodeimg/refreshed\":\"$4\"}}}"
  done
}
