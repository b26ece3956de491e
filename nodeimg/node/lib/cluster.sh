# shellcheck shell=bash disable=SC2154
# The steps that concern the cluster as a whole, and the node condition AddonsReady.

# condition_json STATUS REASON MESSAGE: sets `condition`.
condition_json() {
  quote "$3"
  TZ=UTC printf -v condition \
    '{"type":"AddonsReady","status":"%s","reason":"%s","message":%s,"lastTransitionTime":"%(%FT%TZ)T"}' \
    "$1" "$2" "$quoted" -1
}

# patch_node PATCH_TYPE PATCH
patch_node() {
  api "/api/v1/nodes/$HOSTNAME/status?fieldManager=nodeimg" --fail --output /dev/null \
    --request PATCH --header "Content-Type: application/$1-patch+json" --data-binary "$2"
}

set_condition() {
  condition_json "$@"
  patch_node strategic-merge "{\"status\":{\"conditions\":[$condition]}}"
}

# `kind create cluster --wait` reads only a node's last condition, so this one is appended.
step_announce() {
  condition_json False Applying 'The addons are being applied'
  waiting "Node $HOSTNAME" 'has not registered with an API server that answers'
  until (: <"/dev/tcp/${SERVER_ADDRESS/://}") 2>/dev/null; do nap 0.2; done
  # The test keeps a patch that is repeated after a lost answer from appending twice.
  until patch_node json '[{"op":"test","path":"/status/conditions/-1/type","value":"Ready"},
      {"op":"add","path":"/status/conditions/-","value":'"$condition}]"; do
    [[ $(api "/api/v1/nodes/$HOSTNAME") == *'"AddonsReady"'* ]] &&
      set_condition False Applying 'The addons are being applied' && return 0
    nap 0.3
  done
}

# Any answer will do, as the controller manager makes those that it lacks.
step_accounts() {
  local name home=/api/v1/namespaces/kube-system
  add_call 'Namespace kube-system' GET "$home"
  send_calls
  for name in "${arg_names[@]}"; do
    echo "{\"metadata\":{\"name\":\"$name\"}}" >"$RUN/filled/$name"
    add_call "ServiceAccount kube-system/$name" POST "$home/serviceaccounts" application/json "$name" ...
  done
  send_calls
}

step_nodes() {
  local nodes
  until [[ -e $STATE/nodes ]]; do nap 0.05; done
  mapfile -t nodes <"$STATE/nodes"
  watch_objects Node /api/v1/nodes "$arg_check" "${nodes[@]}"
}

# Endpoints are ready before kube-proxy routes to them.
step_dns() {
  local path=/api/v1/namespaces/kube-system/services/kube-dns
  until [[ $(api $path) =~ \"clusterIP\":\"([^\"]+) ]]; do nap 0.2; done
  # shellcheck disable=SC2016
  until timeout 0.5 bash -c ': <"/dev/tcp/$0/53"' "${BASH_REMATCH[1]}" 2>/dev/null; do
    waiting 'Service kube-system/kube-dns' 'does not answer at its address'
    nap 0.1
  done
}

has_default_network() {
  local code
  until code=$(api /apis/apps/v1/namespaces/kube-system/daemonsets/kindnet \
    --output /dev/null --write-out '%{http_code}') && [[ $code == @(200|404) ]]; do nap 0.2; done
  [[ $code == 200 ]]
}

step_no_default_network() {
  has_default_network || return 0
  fail 'DaemonSet kube-system/kindnet' "kind installed its own pod network, and this addon brings \
another. Create the cluster with networking.disableDefaultCNI: true in the kind config."
}
