# shellcheck shell=bash disable=SC2034
# Places, and small tools that start no process.

export LC_ALL=C
readonly ADDONS=/user/addons
readonly LIB=$ADDONS/lib
readonly LOGS=/var/log/nodeimg
readonly STATUS=$LOGS/status.json
readonly STATE=/var/lib/nodeimg/addons # survives a restart
readonly RUN=/run/nodeimg/addons       # does not
readonly ADMIN_CONF=/etc/kubernetes/admin.conf

exec {silent_pipe}<> <(:)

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
