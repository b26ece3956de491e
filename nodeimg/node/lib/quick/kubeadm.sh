# shellcheck shell=bash disable=SC2154
# `kubeadm init` and `kubeadm join` with less waiting. quick_init and quick_join return when the
# call should go on as kind made it. docs/quick-start-up.md gives the reasons.

readonly PHASES=(preflight certs kubeconfig etcd control-plane kubelet-start wait-control-plane
  upload-config upload-certs mark-control-plane bootstrap-token kubelet-finalize addon show-join-command)
readonly KNOWN_KEYS=" apiServer apiVersion bootstrapTokens caCertificateValidityPeriod
  certificateValidityPeriod clusterName controlPlaneEndpoint controllerManager dns etcd featureGates
  imageRepository kind kubernetesVersion localAPIEndpoint networking nodeRegistration patches proxy
  scheduler skipPhases encryptionAlgorithm "
readonly PATIENCE=60
readonly QUICK_CONFIG=$WORK/kubeadm.conf
readonly SUPER_ADMIN=/etc/kubernetes/super-admin.conf

skipped=() held=() running=()

# Sets `skipped` to the phases that kind leaves out.
knows_config() {
  local line word text=${document[ClusterConfiguration]}${document[InitConfiguration]-}
  [[ $text =~ apiVersion:\ kubeadm\.k8s\.io/v1beta[34]$'\n' && $text == *'bindPort: 6443'* ]] || return
  [[ $text != *@(secure-port|' external:')* ]] || return
  while IFS= read -r line; do
    [[ ! $line =~ ^([[:alpha:]]+): || $KNOWN_KEYS == *[[:space:]]${BASH_REMATCH[1]}[[:space:]]* ]] || return
  done <<<"$text"
  [[ $* =~ --skip-phases=([^ ]+) || $text =~ $'\n'skipPhases:(($'\n'- [^$'\n']+)+) ]] || return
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
  line=" ${PHASES[*]}"
  [[ ${phases/ wait-control-plane/} == "${line/ wait-control-plane/}" ]]
}

# kind's config with ECDSA keys and a higher rate limit, unless the user chose either.
write_quick_config() {
  local cluster=${document[ClusterConfiguration]} kind gate=$'\nfeatureGates:\n' limits
  local arguments=$'\ncontrollerManager:\n  extraArgs:\n'
  if [[ $cluster == *kubeadm.k8s.io/v1beta3* ]]; then
    limits=$'    kube-api-burst: "1000"\n    kube-api-qps: "500"\n'
    [[ $cluster == *"$gate"* ]] || cluster+=${gate:1}
    [[ $cluster == *PublicKeysECDSA* ]] || cluster=${cluster/"$gate"/$gate$'  PublicKeysECDSA: true\n'}
  else
    limits=$'  - {name: kube-api-burst, value: "1000"}\n  - {name: kube-api-qps, value: "500"}\n'
    [[ $cluster == *@(PublicKeysECDSA|encryptionAlgorithm)* ]] || cluster+=$'encryptionAlgorithm: ECDSA-P256\n'
  fi
  [[ $cluster == *kube-api-@(qps|burst)* ]] || cluster=${cluster/"$arguments"/$arguments$limits}
  {
    echo "$cluster"
    for kind in "${!document[@]}"; do
      [[ $kind == ClusterConfiguration ]] || echo "---${document[$kind]}"
    done
  } >"$QUICK_CONFIG"
}

# start COMMAND…: in the background, until `finish`.
start() {
  "$@" &
  running+=($!)
}

finish() {
  local job status=0
  for job in "${running[@]}"; do wait "$job" || status=$?; done
  running=()
  return "$status"
}

# phase WORD…: one phase with kind's own config.
phase() { GOGC=off "$KUBEADM" init phase "$@" --config "$KIND_CONFIG"; }

# only CONFIG PATTERN [SUBPHASES]: the phases that match, less some subphases, in one run.
only() {
  local name others=${3-}
  for name in "${PHASES[@]}"; do
    # shellcheck disable=SC2053
    [[ $name == $2 ]] || others+=${others:+,}$name
  done
  GOGC=off "$KUBEADM" init --config "$1" --skip-token-print --skip-phases "$others"
}

# The kubelet would make the same pair with two RSA keys, before it does anything else.
make_kubelet_certificate() {
  local home=/var/lib/kubelet/pki name=$HOSTNAME
  local new=(openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -config /dev/null)
  [[ ! -e $home/kubelet.crt ]] || return 0
  [[ $(<"$KIND_CONFIG") != *@($'\n  name: '|hostname-override|serverTLSBootstrap|tlsC|cert-dir|tls-c)* ]] || return 0
  mkdir -p "$home"
  "${new[@]}" -subj "/CN=$name-ca@$EPOCHSECONDS" -keyout "$WORK/kubelet-ca.key" -out "$WORK/kubelet-ca.crt" \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,digitalSignature,keyCertSign &&
    "${new[@]}" -subj "/CN=$name@$EPOCHSECONDS" -keyout "$home/kubelet.key" -out "$WORK/kubelet.crt" \
      -CA "$WORK/kubelet-ca.crt" -CAkey "$WORK/kubelet-ca.key" -addext "subjectAltName=DNS:$name" \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature \
      -addext extendedKeyUsage=serverAuth &&
    cat "$WORK"/kubelet{,-ca}.crt >"$home/kubelet.crt"
  rm -f "$WORK/kubelet-ca.key"
} 2>/dev/null

make_ca_and_admin() { phase certs ca && phase kubeconfig admin; }

write_files() {
  start make_ca_and_admin
  start phase certs sa
  start make_kubelet_certificate
  start knows_phases
  write_quick_config
  finish && only "$QUICK_CONFIG" '@(certs|kubeconfig|etcd|control-plane|kubelet-start)'
}

# Until the API server has made its roles it refuses the controller manager and the scheduler, and
# each then backs off for seconds. So they are stopped as they appear, and go on when it is ready.
hold_clients() {
  local process name
  for process in /proc/[0-9]*; do
    read -r name <"$process/comm" && [[ $name == kube-@(controller|scheduler) ]] || continue
    kill -STOP "${process#/proc/}" && held[${process#/proc/}]=${process#/proc/}
  done 2>/dev/null
  ((${#held[@]} == 2))
}

release_clients() {
  ((${#held[@]} == 0)) || kill -CONT "${held[@]}"
  held=()
}

# listens PORT…
listens() {
  local sockets port
  sockets=$(cat /proc/net/tcp*)
  for port; do
    printf -v port %04X "$port"
    [[ $sockets =~ :$port\ 0+:0000\ 0A ]] || return
  done
}

# as_super_admin PATH OPTION…
as_super_admin() { "${CURL[@]}" --max-time 10 --cert "$WORK/super-admin.pem" --output /dev/null "$endpoint$1" "${@:2}"; }

write_credentials() {
  local field text
  (
    umask 077
    while read -r field text; do
      [[ $field != client-*-data: ]] || base64 --decode <<<"$text"
    done <"$SUPER_ADMIN" >"$WORK/super-admin.pem"
  )
}

# The API server makes this class a second after it starts. Without it, the static pods would be
# missing from the API until the kubelet next looks at them.
make_priority_class() {
  as_super_admin '/apis/scheduling.k8s.io/v1/priorityclasses?fieldManager=kube-apiserver' --json '{
    "metadata": {"name": "system-node-critical"}, "value": 2000001000,
    "description": "Used for system critical pods that must not be moved from their current node."}'
}

# The API server idles for a second before it makes its roles, and super-admin.conf needs none.
fill_cluster() {
  local addon as=(--kubeconfig "$SUPER_ADMIN")
  start phase kubelet-finalize all
  start make_priority_class
  start phase bootstrap-token --skip-token-print "${as[@]}"
  start phase upload-config all "${as[@]}"
  for addon in kube-proxy coredns; do
    [[ ${skipped[*]} == *addon/$addon* ]] || start phase addon "$addon" "${as[@]}"
  done
}

start_cluster() {
  write_files || return
  log 'the kubelet is starting'
  write_credentials
  within "$PATIENCE" hold_clients || return
  log 'the static pods run'
  within "$PATIENCE" as_super_admin /api/v1/namespaces/kube-system --fail || return
  log 'the API server answers'
  fill_cluster
  nap 0.9
  within "$PATIENCE" as_super_admin /healthz --fail || return
  log 'the API server is healthy'
  release_clients
  start only "$KIND_CONFIG" '@(upload-certs|mark-control-plane|show-join-command)'
  within "$PATIENCE" listens 10257 10259 && finish
}

prepare() {
  mkdir -p "$WORK" "${QUICK_LOG%/*}"
  read_config
}

start_network() {
  [[ -z ${document[KubeProxyConfiguration]-} ]] || systemctl start --no-block nodeimg-network.service
}

quick_init() {
  if ! prepare || ! knows_config "$@"; then
    log 'kubeadm runs as kind called it: the config has settings that a quick start does not know'
    return
  fi
  log 'kubeadm init'
  trap release_clients EXIT
  if start_cluster; then
    rm "$WORK/super-admin.pem"
    start_network
    log 'kubeadm init has finished'
    exit 0
  fi
  # Every phase takes what an earlier run left, and kubeadm explains its own failures best.
  log 'kubeadm runs as kind called it: this version is not known, or a step failed'
  release_clients
  finish
  rm -f "$WORK/super-admin.pem"
}

is_signed() { [[ $("${CURL[@]}" --max-time 5 "$endpoint/api/v1/namespaces/kube-public/configmaps/cluster-info") == *jws-kubeconfig-* ]]; }

# kubeadm looks for the signature on cluster-info only every five seconds.
quick_join() {
  prepare && [[ ${document[JoinConfiguration]-} == *$'\n  bootstrapToken:'* ]] || return
  log 'kubeadm join'
  make_kubelet_certificate
  within 15 is_signed
  log 'cluster-info is signed'
  start_network
}
