# shellcheck shell=bash disable=SC2034
# Places, and small tools that start no process.

export LC_ALL=C
shopt -s extglob
# Outside a node, NODEIMG_ROOT is a folder that stands for /, and NODEIMG_SERVER the API server.
readonly ROOT=${NODEIMG_ROOT-}
readonly SERVER_ADDRESS=${NODEIMG_SERVER:-localhost:6443}
readonly ADDONS=$ROOT/user/addons
readonly LIB=$ADDONS/lib
readonly LOGS=$ROOT/var/log/nodeimg
readonly STATUS=$LOGS/status.json
readonly STATE=$ROOT/var/lib/nodeimg/addons # survives a restart
readonly RUN=$ROOT/run/nodeimg/addons       # does not
readonly ADMIN_CONF=$ROOT/etc/kubernetes/admin.conf
readonly KUBEADM_CONF=$ROOT/kind/kubeadm.conf

exec {silent_pipe}<> <(:)

# Sources the other *.sh of this folder. They must only define things, and use `declare -g`.
load_libraries() {
  local file
  for file in "$LIB"/*.sh; do
    # shellcheck disable=SC1090
    [[ $file == */common.sh ]] || source "$file"
  done
}

nap() { read -rt "$1" -u "$silent_pipe" || true; }

# Sets `now`, in milliseconds.
tick() { now=$((${EPOCHREALTIME/./} / 1000)); }

# slurp VARIABLE FILE
slurp() {
  printf -v "$1" ''
  [[ -e $2 ]] && { IFS= read -rd '' "$1" <"$2" || true; }
}

log() { printf '%(%T)T.%s %s\n' -1 "${EPOCHREALTIME: -6:3}" "$*"; }

# Sets `quoted` to the text as a JSON string.
quote() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  text=${text//$'\n'/\\n}
  quoted=\"${text//[$'\001'-$'\037']/ }\"
}

is_first_control_plane() { [[ $HOSTNAME == *-control-plane ]]; }
