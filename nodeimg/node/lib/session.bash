# shellcheck shell=bash disable=SC2154
# The node's side of `nodeimg apply`. The host sends it after common.sh, as the node may have
# neither, and then one request a line. It holds the lock until its input ends.

readonly INCOMING=$STATE/incoming
readonly UNITS=$ROOT/etc/systemd/system UNIT=nodeimg-addons.service

# Prints each file, or nothing for a missing one, and a zero byte.
request_read() {
  local name file
  for name; do
    case $name in
      status) file=$STATUS ;;
      state/*) file=$STATE/${name#state/} ;;
      *) file=$ADDONS/${name#addons/} ;;
    esac
    [[ ! -f $file ]] || printf %s "$(<"$file")"
    printf '\0'
  done
}

request_given() { list_given_inputs; }

# The runner of a format 1 image cannot be taken over in mid-run.
request_await() { "$ADDONS/bin/wait" >/dev/null || true; }

request_stop() {
  trap start_runner EXIT
  stop_runner
}

# Takes a tar of this many bytes. Nothing uses it until a later request, which a host that is killed
# meanwhile never sends.
request_receive() {
  rm -rf "$INCOMING"
  mkdir -m 700 "$INCOMING" && head -c "$1" | tar -x --no-same-owner --touch --ignore-zeros -C "$INCOMING"
}

# A rename replaces each file whole.
request_store() {
  local file
  for file in "$INCOMING"/state/*; do
    if [[ -d $file ]]; then
      mkdir -p "$STATE/${file##*/}" && chmod 700 "$STATE/${file##*/}" && mv "$file"/* "$STATE/${file##*/}"
    elif [[ -f $file ]]; then
      mv "$file" "$STATE"
    fi || return
  done
}

request_reread_inputs() { [[ ! -e $RUN/inputs-are-read ]] || request_stop; }

# plan.json goes last, and what the plan before it had after that.
request_commit() {
  local file obsolete=()
  mkdir -p "$ADDONS" && cp -R --remove-destination "$INCOMING"/addons/* "$ADDONS" || return
  request_store && install_unit || return
  cp "$INCOMING/plan.json" "$ADDONS/plan.new" && mv "$ADDONS/plan.new" "$ADDONS/plan.json" || return
  for file in "$LIB"/*.sh; do [[ -e $INCOMING/addons/lib/${file##*/} ]] || obsolete+=("$file"); done
  while read -r file; do
    if [[ $file == state/* ]]; then obsolete+=("$STATE/${file#*/}"); else obsolete+=("$ADDONS/${file#*/}"); fi
  done <"$INCOMING/obsolete"
  trap - EXIT
  start_runner || return
  printf '%s\0' "$INCOMING" "${obsolete[@]}" | xargs -0 rm -rf
}

install_unit() {
  [[ -e $UNITS/$UNIT && $(<"$UNITS/$UNIT") == "$(<"$INCOMING/$UNIT")" ]] && return
  mkdir -p "$UNITS/multi-user.target.wants" && cp "$INCOMING/$UNIT" "$UNITS" &&
    ln -sf "$UNITS/$UNIT" "$UNITS/multi-user.target.wants" && systemctl daemon-reload
}

umask 022
take_lock || exit
while read -ra words; do
  "request_${words[0]}" "${words[@]:1}" || exit
  printf '\0'
done
