# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034
# What the scripts of a quick start share: kind's kubeadm config, and asking the API server.

# shellcheck source=../common.sh
source /user/addons/lib/common.sh

readonly NL=$'\n'
readonly SUPER_ADMIN=/etc/kubernetes/super-admin.conf
readonly WORK=/run/nodeimg/quick
readonly CURL=(curl --silent --noproxy '*' --globoff --insecure)

note() { log "$@" >>"$LOGS/quick-start.log"; }

# within SECONDS COMMAND…: repeats the command until it succeeds.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return
    nap 0.04
  done
}

# Sets `document`, by kind, and `endpoint`. kind writes block YAML with sorted keys, whatever the
# user's patches look like, so the config can be read line by line.
read_config() {
  local rest text
  declare -gA document=()
  [[ -r $KUBEADM_CONF ]] || return
  IFS= read -rd '' rest <"$KUBEADM_CONF"
  rest+=$'---\n'
  while [[ $rest ]]; do
    text=$'\n'${rest%%$'\n---\n'*}$'\n'
    [[ $rest == *$'\n---\n'* && $text =~ ${NL}kind:\ ([A-Za-z]+)$NL ]] || return
    document[${BASH_REMATCH[1]}]=$text
    rest=${rest#*$'\n---\n'}
  done
  [[ ${document[ClusterConfiguration]-} =~ ${NL}controlPlaneEndpoint:\ ([[:alnum:]_.-]+:6443)$NL ]] || return
  endpoint=https://${BASH_REMATCH[1]}
}

write_credentials() {
  local field text
  (
    umask 077
    while read -r field text; do
      [[ $field != client-*-data: ]] || base64 --decode <<<"$text"
    done <"$SUPER_ADMIN" >"$WORK/super-admin.pem"
  )
}

# as_super_admin PATH OPTION…
as_super_admin() { "${CURL[@]}" --max-time 10 --cert "$WORK/super-admin.pem" "$endpoint$1" "${@:2}"; }
