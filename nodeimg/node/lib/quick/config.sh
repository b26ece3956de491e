# shellcheck shell=bash disable=SC2154
# Which configs and versions of kubeadm a quick start knows, and what it adds to the config.

readonly FILE_PHASES='certs kubeconfig etcd control-plane kubelet-start'
readonly API_PHASES="wait-control-plane upload-config upload-certs mark-control-plane \
bootstrap-token kubelet-finalize addon show-join-command"
readonly KNOWN_KEYS=" apiServer apiVersion bootstrapTokens caCertificateValidityPeriod
  certificateValidityPeriod clusterName controlPlaneEndpoint controllerManager dns etcd featureGates
  imageRepository kind kubernetesVersion localAPIEndpoint networking nodeRegistration patches proxy
  scheduler skipPhases encryptionAlgorithm "
readonly QUICK_CONFIG=$WORK/kubeadm.conf

# Sets `skipped` to the phases that kind leaves out.
knows_config() {
  local line word text=${document[ClusterConfiguration]}${document[InitConfiguration]-}
  [[ $text =~ apiVersion:\ kubeadm\.k8s\.io/v1beta[34]$'\n' && $text == *'bindPort: 6443'* ]] || return
  [[ ! $text =~ secure-port|\ external: ]] || return
  while IFS= read -r line; do
    [[ ! $line =~ ^([[:alpha:]]+): || $KNOWN_KEYS == *[[:space:]]${BASH_REMATCH[1]}[[:space:]]* ]] || return
  done <<<"$text"
  [[ $* =~ --skip-phases=([^ ]+) || $text =~ ${NL}skipPhases:((${NL}- [^$NL]+)+) ]] || return
  read -rd '' -a skipped <<<"${BASH_REMATCH[1]//@(,|- )/ }"
  for word in "${skipped[@]}"; do
    [[ $word == @(preflight|addon/kube-proxy|addon/coredns) ]] || return
  done
  [[ ${skipped[*]} == *preflight* ]]
}

# A version of kubeadm is known if it has these phases and no other. Up to 1.32 one is hidden.
knows_phases() {
  local help line phases=''
  help=$("$KUBEADM" init --help) && [[ $help == */super-admin* ]] || return
  help=${help#*\`\`\`}
  while IFS= read -r line; do
    [[ $line != [a-z]* ]] || phases+=" ${line%% *}"
  done <<<"${help%%\`\`\`*}"
  line=" preflight $FILE_PHASES $API_PHASES"
  [[ ${phases/ wait-control-plane/} == "${line/ wait-control-plane/}" ]]
}

# add_flags HEADING INDENT NAME=VALUE…: to `cluster`, in the form that its version has for extraArgs.
add_flags() {
  local flag lines=''
  for flag in "${@:3}"; do
    if [[ $cluster == *kubeadm.k8s.io/v1beta3* ]]; then
      lines+="$2  ${flag%=*}: \"${flag#*=}\""$'\n'
    else
      lines+="$2- {name: ${flag%=*}, value: \"${flag#*=}\"}"$'\n'
    fi
  done
  cluster=${cluster/"$1"/$1$lines}
}

# kind's config with our settings, except where the user has made a choice.
write_quick_config() {
  local cluster=${document[ClusterConfiguration]} kind
  local gates=$'\nfeatureGates:\n' etcd=$'\netcd:\n  local:\n    extraArgs:\n'
  if [[ $cluster =~ PublicKeysECDSA|encryptionAlgorithm ]]; then
    :
  elif [[ $cluster == *kubeadm.k8s.io/v1beta3* ]]; then
    [[ $cluster == *$'\nfeatureGates:'* ]] || cluster+=${gates:1}
    cluster=${cluster/"$gates"/$gates$'  PublicKeysECDSA: true\n'}
  else
    cluster+=$'encryptionAlgorithm: ECDSA-P256\n'
  fi
  if [[ ! $cluster =~ kube-api-(qps|burst) ]]; then
    add_flags $'\ncontrollerManager:\n  extraArgs:\n' '  ' kube-api-burst=1000 kube-api-qps=500
  fi
  # A lone member waits out most of an election timeout before it votes for itself.
  if [[ $cluster != *$'\netcd:'* && $endpoint == "https://$HOSTNAME:"* ]]; then
    cluster+=${etcd:1}
    add_flags "$etcd" '    ' election-timeout=200 heartbeat-interval=40
  fi
  {
    echo "$cluster"
    for kind in "${!document[@]}"; do
      [[ $kind == ClusterConfiguration ]] || echo "---${document[$kind]}"
    done
  } >"$QUICK_CONFIG"
}
