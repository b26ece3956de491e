# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# status.json: one line, replaced whole.

# write_status STATE [CAUSES]: the causes are the cluster's own, not an addon's.
write_status() {
  local addon list='' found milliseconds entry status
  for addon in "${addons[@]}"; do
    milliseconds=${spent[$addon]} found=
    [[ ${state[$addon]} == running ]] && find_causes "$addon"
    printf -v entry '{"name":"%s","state":"%s","seconds":%d.%03d,"causes":%s' "$addon" \
      "${state[$addon]}" $((milliseconds / 1000)) $((milliseconds % 1000)) "${causes[$addon]-[$found]}"
    [[ ${state[$addon]} == running ]] && entry+=",\"runningSince\":${started[$addon]%???}.${started[$addon]: -3}"
    [[ -n ${blocker[$addon]-} ]] && entry+=",\"blockedBy\":\"${blocker[$addon]}\""
    list+=${list:+,}$entry'}'
  done
  found=${2-}
  [[ $# == 1 && $1 == running ]] && find_causes ''
  status="{\"format\":1,\"state\":\"$1\",\"addons\":[$list],\"causes\":[$found]}"
  [[ $status == "${written-}" ]] && return
  written=$status
  echo "$status" >"$STATUS.new" && mv "$STATUS.new" "$STATUS"
  : >"$RUN/status-is-current"
}

# Sets `outcome`. One failure decides it, though unrelated addons go on.
find_outcome() {
  case " ${state[*]} " in
    *' failed '*) outcome=failed ;;
    *' timeout '*) outcome='timeout' ;;
    *' pending '* | *' running '*) outcome=running ;;
    *) outcome=ready ;;
  esac
}
