# shellcheck shell=bash disable=SC2154
# Reads the plan, less what earlier runs have finished, into the scheduler.
#
# $STATE/finished holds the key of each finished addon, and $STATE/steps/ADDON those of its finished
# steps. Keys that the plan no longer has are forgotten, so that an earlier content is applied anew.

# keep FILE LINE…
keep() { printf '%s\n' "${@:2}" >"$STATE/$1"; }

load_plan() {
  local calls name addon files=() records=("$STATE/steps/_cluster") checks=()
  for name in finished started steps/_cluster; do : >>"$STATE/$name"; done
  slurp asked_for "$STATE/started"
  calls=$(fill_plan "$ADDONS/plan.json" | jq -r -L "$LIB" --rawfile finished "$STATE/finished" \
    --arg started "$asked_for" 'include "plan"; addon_calls($finished; $started)') || return
  eval "$calls"
  for addon in "${addons[@]}"; do
    checks+=("$ADDONS/checks/$addon.json")
    [[ ${state[$addon]} == pending ]] || continue
    files+=("$ADDONS/tasks/$addon.json") records+=("$STATE/steps/$addon")
    : >>"$STATE/steps/$addon"
  done
  fill_with '' /dev/null "${checks[@]}" >"$RUN/checks.json" || return
  fill_plan "$ADDONS/plan.json" "${files[@]}" >"$RUN/tasks.json" || return
  calls=$(jq -rs -L "$LIB" --rawfile taken <(cat "${records[@]}") \
    'include "plan"; task_calls($taken)' "$RUN/tasks.json") || return
  eval "$calls"
}
