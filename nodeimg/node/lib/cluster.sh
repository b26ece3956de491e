# shellcheck shell=bash disable=SC2154
# The steps that concern the cluster as a whole, and the node condition AddonsReady.

# condition_json STATUS REASON MESSAGE: sets `condition`.
condition_json() {
  quote "$3"
  TZ=UTC printf -v condition \
    '{"type":"AddonsReady","status":"%s","reason":"%s","message":%s,"lastTransitionTime":"%(%FT%TZ)T"}' \
    "$1" "$2" "$quoted" -1
}

# Sets `own_node` to this node as JSON, and `node_name`. A kind config can give it any name.
find_own_node() {
  local nodes
  nodes=$(api /api/v1/nodes --fail) && [[ $nodes == *"/$HOSTNAME\""* || $nodes == *"\"$HOSTNAME\""* ]] &&
    { read -r node_name && read -r own_node; } < <(jq -cr --arg host "$HOSTNAME" <<<"$nodes" \
      'first(.items[] | select((.spec.providerID // .metadata.name | split("/")[-1]) == $host))
       | .metadata.name, .') &&
    echo "$node_name" >"$STATE/node-name"
}

# patch_node PATCH_TYPE PATCH
patch_node() {
  local node_name own_node
  read -r node_name 2>/dev/null <"$STATE/node-name" || find_own_node || return
  api "/api/v1/nodes/$node_name/status?fieldManager=nodeimg" --fail --output /dev/null \
    --request PATCH --header "Content-Type: application/$1-patch+json" --data-binary "$2"
}

set_condition() {
  condition_json "$@"
  patch_node strategic-merge "{\"status\":{\"conditions\":[$condition]}}"
}

# `kind create cluster --wait` reads only a node's last condition, so a new one is appended.
append_condition() {
  local node_name own_node
  find_own_node || return
  if [[ $own_node == *'"AddonsReady"'* ]]; then
    set_condition "$@"
  else
    condition_json "$@"
    patch_node json '[{"op":"test","path":"/status/conditions/-1/type","value":"Ready"},
      {"op":"add","path":"/status/conditions/-","value":'"$condition}]"
  fi
}

step_announce() {
  local how=append_condition applying=(False Applying 'The addons are being applied')
  [[ -e $STATE/announced ]] && how=set_condition && $how "${applying[@]}" && return
  waiting "Node $HOSTNAME" 'has not registered with an API server that answers'
  until (: <"/dev/tcp/${SERVER_ADDRESS/://}") 2>/dev/null; do nap 0.2; done
  [[ ! -e $API_IS_STARTING ]] || flock --shared "$API_IS_STARTING" true
  until $how "${applying[@]}"; do nap 0.2; done
  : >"$STATE/announced"
}

step_api() { until [[ -e $RUN/done/announce ]]; do nap 0.05; done; }

step_nodes() {
  local nodes
  until [[ -e $STATE/nodes ]]; do nap 0.05; done
  mapfile -t nodes <"$STATE/nodes"
  watch_objects Node /api/v1/nodes "$arg_check" "${nodes[@]}"
}

step_dns() {
  local path=/api/v1/namespaces/kube-system/services/kube-dns address complaint
  until [[ $(api $path) =~ \"clusterIP\":\"([^\"]+) ]]; do nap 0.2; done
  address=${BASH_REMATCH[1]}
  until probe_dns "$address"; do
    waiting 'Service kube-system/kube-dns' "$complaint"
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
