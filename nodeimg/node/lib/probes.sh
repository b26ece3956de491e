# shellcheck shell=bash disable=SC2154,SC2034
# What a look asks of others than the API server. A probe that fails sets `complaint`.

# curl refuses some certificates that the API server takes, such as those with no subject. So it
# stops checking one that it has refused for this many seconds.
readonly DISTRUST_SECONDS=5
readonly CONTAINERS=$ROOT/run/containerd/io.containerd.runtime.v2.task/k8s.io

# add_probe TYPE ADDON OBJECT ARGUMENT…
add_probe() { probes+=("${*@Q}"); }

# make_probe TYPE ADDON OBJECT ARGUMENT…: sets `failure` to a cause, or to nothing.
make_probe() {
  local complaint
  failure=''
  "probe_$1" "${@:4}" && return
  quote "$3"
  failure="{\"addon\":\"$2\",\"object\":$quoted"
  quote "${complaint:0:600}"
  failure+=",\"message\":$quoted}"
}

# Sets `failed_probes`. Those that start a program run side by side.
make_probes() {
  local probe failure result results=()
  failed_probes=''
  for probe in "${probes[@]}"; do
    [[ $probe == "'process'"* ]] && continue
    exec {result}< <(eval "make_probe $probe" && echo "$failure")
    results+=("$result")
  done
  for result in "${results[@]}"; do
    read -ru "$result" failure || failure='{"cluster":true,"object":"a probe","message":"ended early"}'
    exec {result}<&-
    [[ -z $failure ]] || failed_probes+=${failed_probes:+,}$failure
  done
  for probe in "${probes[@]}"; do
    [[ $probe == "'process'"* ]] || continue
    eval "make_probe $probe"
    [[ -z $failure ]] || failed_probes+=${failed_probes:+,}$failure
  done
}

# probe_process ID WHAT: a pod's status lags its containers by a second, and outlives a restart of
# the node. containerd's folder for a running container does neither.
probe_process() {
  local pid stat fields
  complaint="$2 is not running"
  [[ -d $CONTAINERS/$1 ]] || return
  # Another runtime than runc may keep no such file.
  [[ -e $CONTAINERS/$1/init.pid ]] || { [[ -e $CONTAINERS/$1/config.json ]]; return; }
  { slurp pid "$CONTAINERS/$1/init.pid" && read -r stat <"/proc/${pid%$'\n'}/stat"; } 2>/dev/null || return
  read -ra fields <<<"${stat##*) }"
  # A process with threads lives on after its first thread has ended.
  [[ ${fields[0]} != [ZX] || ${fields[17]} -gt 1 ]] || return
  # On a busy machine, one that is about to exit may not have had its first 0.2 s of CPU yet.
  complaint="$2 is still starting"
  [[ $stat != *'(runc:['* ]] && { [[ ${fields[0]} != [RD] ]] || ((fields[11] + fields[12] >= 20)); }
}

# probe_webhook NAME HOST:PORT ADDRESS CA_BUNDLE: calls it as the API server will, at its Service's
# address and trusting only its caBundle.
probe_webhook() {
  local address=$3 record=$RUN/distrusted.$2 since='' bundle='' outcome trust=()
  [[ $address != *:* ]] || address=[$address]
  if [[ -e $record ]]; then { read -r since && IFS= read -rd '' bundle; } <"$record"; fi
  [[ $bundle == "$4" ]] || since=''
  [[ -n $since ]] && ((EPOCHSECONDS - since >= DISTRUST_SECONDS)) && trust=(--insecure)
  printf %s "$4" >"$RUN/ca.$BASHPID"
  trust+=(--cacert "$RUN/ca.$BASHPID")
  outcome=$(curl -q --silent --show-error --noproxy '*' --connect-timeout 1 --max-time 1.5 "${trust[@]}" \
    --connect-to "::$address:" --output /dev/null --write-out ' tls=%{time_appconnect}' "https://$2/" 2>&1)
  case $?:$outcome in
    @(35|60|77):*X509-issuer*) printf '0\n%s' "$4" >"$record" ;;
    @(35|60|77):*) printf '%s\n%s' "${since:-$EPOCHSECONDS}" "$4" >"$record" ;;
    *tls=*[1-9]*) outcome='' ;;
  esac
  [[ -z $outcome && ${trust[0]} == --cacert ]] || record=''
  rm -f "$RUN/ca.$BASHPID" "$record"
  outcome=${outcome%%$'\n'*}
  complaint="the webhook $1 does not answer: ${outcome// after +([0-9]) m@(s|illiseconds)/}"
  [[ -z $outcome ]]
}

# probe_dns ADDRESS: endpoints are ready before kube-proxy routes to them.
probe_dns() {
  complaint='does not answer at its address'
  # shellcheck disable=SC2016
  timeout 0.5 bash -c ': <"/dev/tcp/$0/53"' "$1" 2>/dev/null
}

# probe_kubectl RESOURCE NAMESPACE SELECTOR GOAL
probe_kubectl() {
  local scope=--selector=$3
  [[ $1 == */* || -n $3 ]] || scope=--all
  complaint=$(HOME=${HOME:-/root} kubectl --kubeconfig="$ADMIN_CONF" --request-timeout=3s wait --timeout=0 \
    "--for=$4" "--namespace=$2" "$scope" -- "$1" 2>&1 >/dev/null) && return
  complaint="has not reached $4: ${complaint##*$'\n'}"
  return 1
}
