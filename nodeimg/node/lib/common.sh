# shellcheck shell=bash disable=SC2034
# Places, and small tools. The host also sends this file ahead of remote/session.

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
readonly API_IS_STARTING=$ROOT/run/nodeimg/quick/starting # locked by a quick start
readonly MOUNTED_INPUTS=$ROOT/etc/nodeimg/inputs
readonly ADMIN_CONF=$ROOT/etc/kubernetes/admin.conf
readonly KUBEADM_CONF=$ROOT/kind/kubeadm.conf

# shellcheck source=SCRIPTDIR/scope.sh
[[ ! -e $LIB/scope.sh ]] || source "$LIB/scope.sh"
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

log() {
  local time=$EPOCHREALTIME
  printf '%(%T)T.%s %s\n' "${time%.*}" "${time: -6:3}" "$*"
}

# Sets `quoted` to the text as a JSON string.
quote() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  text=${text//$'\n'/\\n}
  quoted=\"${text//[$'\001'-$'\037']/ }\"
}

# Prints the digest and the file of each input that was given. Of two with one name, the last counts.
list_given_inputs() {
  local file files=()
  for file in "$MOUNTED_INPUTS"/* "$STATE"/inputs/*; do
    [[ -f $file && ${file##*/} != *[!A-Za-z0-9_.-]* ]] && files+=("$file")
  done
  ((${#files[@]} == 0)) || sha256sum "${files[@]}"
}

# Whoever changes the plan, the inputs or the started addons holds this lock.
take_lock() {
  [[ -d $STATE ]] || mkdir -p "$STATE"
  exec {lock}>"$STATE/lock" && flock "$lock"
}

# From here on, `wait` takes no status but that of the next run.
stop_runner() {
  systemctl stop nodeimg-addons 2>/dev/null
  rm -f "$RUN/status-is-current" "$RUN/takes-more-addons"
}

start_runner() { systemctl start --no-block nodeimg-addons; }

is_first_control_plane() { [[ $HOSTNAME == *-control-plane ]]; }
