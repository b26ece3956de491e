# shellcheck shell=bash disable=SC2154
# `kubeadm init` and `kubeadm join` with less waiting. quick_init and quick_join return when the
# call should go on as kind made it. docs/quick-start-up.md gives the reasons.

readonly PATIENCE=60

running=()
declare -A held=()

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
phase() { "$KUBEADM" init phase "$@" --config "$KUBEADM_CONF"; }

# The kubelet would make the same pair with two RSA keys, before it does anything else.
make_kubelet_certificate() {
  local home=/var/lib/kubelet/pki name=$HOSTNAME
  local new=(openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -config /dev/null)
  [[ ! -e $home/kubelet.crt ]] || return 0
  [[ ! ${document[*]} =~ $NL\ \ name:|hostname-override|serverTLSBootstrap|tlsCert|tls-cert|cert-dir ]] || return 0
  mkdir -p "$home"
  "${new[@]}" -subj "/CN=$name-ca@$EPOCHSECONDS" -keyout "$WORK/kubelet-ca.key" -out "$WORK/kubelet-ca.crt" \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,digitalSignature,keyCertSign &&
    "${new[@]}" -subj "/CN=$name@$EPOCHSECONDS" -keyout "$WORK/kubelet.key" -out "$WORK/kubelet.crt" \
      -CA "$WORK/kubelet-ca.crt" -CAkey "$WORK/kubelet-ca.key" -addext "subjectAltName=DNS:$name" \
      -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,digitalSignature \
      -addext extendedKeyUsage=serverAuth &&
    cat "$WORK"/kubelet{,-ca}.crt >"$home/kubelet.crt" && mv "$WORK/kubelet.key" "$home"
  rm -f "$WORK/kubelet-ca.key"
} 2>/dev/null

# write_all_but CONFIG PHASE…: the phases that need no API server, less some.
write_all_but() {
  local IFS=,
  "$KUBEADM" init --config "$1" --skip-phases "preflight,${API_PHASES// /,}${2:+,}${*:2}"
}

write_files() {
  # These leave the keys of the CA, the admin and service accounts, which stay as kind has them.
  start write_all_but "$KUBEADM_CONF" etcd control-plane kubelet-start \
    certs/{apiserver{,-kubelet-client,-etcd-client},front-proxy-{ca,client},etcd-{ca,server,peer,healthcheck-client}} \
    kubeconfig/{super-admin,kubelet,controller-manager,scheduler}
  start make_kubelet_certificate
  start knows_phases
  start curl --rate 1/s --version >/dev/null # Only from 7.84 on.
  write_quick_config
  finish && write_all_but "$QUICK_CONFIG"
}

# Until the API server has made its roles it refuses the controller manager and the scheduler, and
# each then backs off for seconds. So they are stopped as they appear, and go on when it is ready.
hold_clients() {
  local process name
  for process in /proc/[0-9]*; do
    read -r name <"$process/comm" && [[ $name == kube-@(controller|scheduler) ]] || continue
    kill -STOP "${process#/proc/}" && held[$name]=${process#/proc/}
  done 2>/dev/null
  ((${#held[@]} == 2))
}

release_clients() {
  ((${#held[@]} == 0)) || kill -CONT "${held[@]}"
  held=()
  flock --unlock "$starting"
}

# listens PORT…
listens() {
  local sockets port
  sockets=$(ss --listening --tcp --numeric)
  for port; do
    [[ $sockets == *":$port "* ]] || return
  done
}

# serves PATH: asks for two seconds over one connection, since each new one costs both ends dearly.
serves() {
  local answers code
  exec {answers}< <(exec "${CURL[@]}" --no-globoff --max-time 10 --cert "$WORK/super-admin.pem" --rate 25/s \
    --write-out '%{stderr}%{http_code}\n' "$endpoint$1?try=[1-50]" 2>&1 >/dev/null)
  local asker=$!
  while read -r code && [[ $code != 200 ]]; do :; done <&"$answers"
  kill "$asker" 2>/dev/null
  exec {answers}<&-
  [[ $code == 200 ]]
}

# See bin/controllers. It knows only IPv4 ranges of the usual size.
stand_in_for_controllers() {
  local cluster=${document[ClusterConfiguration]}
  [[ $cluster =~ kubernetesVersion:\ v1\.(29|30)\. && ! $cluster =~ cidr|\ controllers|cloud- ]] || return 0
  [[ $cluster =~ podSubnet:\ ([0-9]+\.[0-9]+)\.0\.0/16$'\n' ]] || return 0
  systemd-run --quiet --collect --unit nodeimg-controllers --property RuntimeMaxSec=10 --property KillSignal=KILL \
    /user/addons/bin/controllers "${held[kube-controller]}" "${BASH_REMATCH[1]}"
}

# The API server makes this class a second after it starts. Without it, the static pods would be
# missing from the API until the kubelet next looks at them.
make_priority_class() {
  as_super_admin '/apis/scheduling.k8s.io/v1/priorityclasses?fieldManager=kube-apiserver' \
    --output /dev/null --header 'Content-Type: application/json' --data '{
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
  note 'the kubelet is starting'
  write_credentials
  within "$PATIENCE" hold_clients || return
  note 'the static pods run'
  within "$PATIENCE" serves /api/v1/namespaces/kube-system || return
  note 'the API server answers'
  fill_cluster
  nap 0.8 # It cannot be sooner.
  within "$PATIENCE" serves /healthz || return
  note 'the API server is healthy'
  stand_in_for_controllers
  release_clients
  start phase mark-control-plane
  within "$PATIENCE" listens 10257 10259 && finish
}

prepare() {
  mkdir -p "$WORK" "$LOGS"
  read_config
}

start_network() {
  [[ -z ${document[KubeProxyConfiguration]-} ]] || systemctl start --no-block nodeimg-network.service
}

quick_init() {
  if ! prepare || ! knows_config "$@"; then
    note 'kubeadm runs as kind called it: the config has settings that a quick start does not know'
    return
  fi
  note 'kubeadm init'
  exec {starting}>"$API_IS_STARTING" && flock "$starting"
  trap release_clients EXIT
  if start_cluster; then
    : >"$WORK/kind-is-installing"
    start_network
    note 'kubeadm init has finished'
    exit 0
  fi
  # Every phase takes what an earlier run left, and kubeadm explains its own failures best.
  note 'kubeadm runs as kind called it: this version is not known, or a step failed'
  release_clients
  finish
}

is_signed() {
  local path=/api/v1/namespaces/kube-public/configmaps/cluster-info
  [[ $("${CURL[@]}" --max-time 5 "$endpoint$path") == *jws-kubeconfig-* ]]
}

# kubeadm looks for the signature on cluster-info only every five seconds.
quick_join() {
  prepare && [[ ${document[JoinConfiguration]-} == *$'\n  bootstrapToken:'* ]] || return
  note 'kubeadm join'
  make_kubelet_certificate
  within 15 is_signed
  note 'cluster-info is signed'
  start_network
}
