# shellcheck shell=bash disable=SC2154
# What only the running cluster can tell: the ${cluster.*} values, and which nodes kind started.

declare -gA fact=([name]=${HOSTNAME%-control-plane})

ipv4_number() {
  local IFS=. a b c d
  read -r a b c d <<<"$1"
  number=$((a << 24 | b << 16 | c << 8 | d))
}

ipv4_text() { printf '%d.%d.%d.%d' $(($1 >> 24)) $(($1 >> 16 & 255)) $(($1 >> 8 & 255)) $(($1 & 255)); }

# Engines hand out addresses from the bottom of the network. The top half is cut into slots, and
# this node's own address, which no other cluster's first node has, picks one.
find_load_balancer_ranges() {
  local number size slot first
  [[ $(ip -o -4 address show scope global) =~ inet\ ([0-9.]+)/([0-9]+) ]] || return 0
  ipv4_number "${BASH_REMATCH[1]}"
  network_size=$((1 << (32 - BASH_REMATCH[2])))
  network_start=$((number - number % network_size))
  size=$((network_size >= 4096 ? 32 : 8))
  slot=$(((number - network_start) % (network_size / 2 / size + (network_size < 16))))
  first=$((network_start + network_size - (slot + 1) * size))
  fact[loadBalancerRange]=$(ipv4_text $first)-$(ipv4_text $((first + size - 1 - (slot == 0))))

  [[ $(ip -o -6 route show proto kernel) =~ (^|$'\n')(f[cd][0-9a-f:]+|[23][0-9a-f:]+)::/64 ]] || return 0
  printf -v first '%s::ffff:%x' "${BASH_REMATCH[2]}" "$slot"
  fact[loadBalancerRangeV6]=$first:1-$first:ff
}

load_facts() {
  local conf key ranges=''
  local -A setting
  slurp conf "$KUBEADM_CONF"
  for key in controlPlaneEndpoint podSubnet serviceSubnet advertiseAddress; do
    [[ $conf =~ $key:\ [\"\']?([][A-Za-z0-9.:,/_-]+) ]] && setting[$key]=${BASH_REMATCH[1]}
  done
  fact[apiServerHost]=${setting[controlPlaneEndpoint]%:*}
  fact[apiServerPort]=${setting[controlPlaneEndpoint]##*:}
  fact[podSubnet]=${setting[podSubnet]-}
  fact[serviceSubnet]=${setting[serviceSubnet]-}
  fact[nodeIP]=${setting[advertiseAddress]-}
  find_load_balancer_ranges
  [[ ${fact[podSubnet]} == *.* ]] && ranges=${fact[loadBalancerRange]-}
  [[ ${fact[podSubnet]} == *:* ]] && ranges+=,${fact[loadBalancerRangeV6]-}
  ranges=${ranges%,}
  fact[loadBalancerRanges]=${ranges#,}
}

# fill_with SED_SCRIPT FILE…: prints the files with the facts filled in and that script applied. The
# facts hold no character that sed, JSON or a shell treats specially. A second $ escapes a
# placeholder, as in the Python package's support/placeholders.py.
# shellcheck disable=SC2016
fill_with() {
  local key script='s/\$\$\{((cluster|input)\.[^${}[:space:]]*\})/\x01\1/g' ranges=${fact[loadBalancerRanges]-}
  script+=';s/(^ *|[[,])"\$\{cluster\.loadBalancerRanges\}"/\1"'${ranges/,/\",\"}'"/g'
  for key in "${!fact[@]}"; do script+=';s|\$\{cluster\.'"$key\\}|${fact[$key]}|g"; done
  sed -E "$script;$1"';s/\x01/${/g' "${@:2}"
}

# find_file PATH: sets `file` to the filled form of one of the plan's files.
find_file() {
  file=$RUN/filled/$1
  [[ -f $file ]] || file=${1:+$ADDONS/$1}
}

# The final dot keeps the resolver from trying search domains, but finds nothing in /etc/hosts.
node_exists() {
  local found number
  found=$(getent -s files ahostsv4 "$1" || RES_OPTIONS='timeout:1 attempts:2' getent ahostsv4 "$1.") &&
    ipv4_number "${found%% *}" &&
    ((number >= network_start && number < network_start + network_size))
}

# No file names the other nodes, but the engine resolves the names that kind gives them.
find_nodes() {
  local count name=${fact[name]}-$1
  for ((count = 2; ; count++)); do
    node_exists "$name" || return 0
    echo "$name"
    name=${fact[name]}-$1$count
  done
}

write_node_list() {
  {
    echo "$HOSTNAME"
    find_nodes control-plane &
    find_nodes worker
    wait $!
  } | sort -u >"$STATE/nodes.new"
  mv "$STATE/nodes.new" "$STATE/nodes"
}
