# shellcheck shell=bash disable=SC2154,SC2034
# Looks at the cluster as it is now. look.jq says what to fetch and probe, and gives the verdict.

# How long the API server may stay away, in seconds.
readonly API_ALLOWANCE=300

# ask PATH…: prints the paths, then each one's body and status code, with ASCII separators between.
ask() {
  printf '%s\036' "$*"
  curl -q --config "$RUN/curlrc" --max-time 3 --fail-early --write-out $'\036%{http_code}\036' "${@/#/$SERVER}"
  printf '\035'
}

# ask_all: each line of `wanted` goes to a curl of its own, so that a silent kubelet delays no other.
ask_all() {
  local paths lane lanes=()
  while read -ra paths; do
    ((${#paths[@]})) || continue
    exec {lane}< <(ask "${paths[@]}")
    lanes+=("/dev/fd/$lane")
  done <<<"$wanted"
  exec cat /dev/null "${lanes[@]}"
}

# look CHECKS STATUS SECONDS: judges the addons of the file CHECKS, SECONDS into their timeouts.
#
# Sets `verdict` to ready, running, failed or timeout, `judged` to STATUS with that verdict, and
# `first_cause`. It starts from the `wanted` paths and `failed_probes` of the look before, and goes
# round again only if those were not the right ones.
look() {
  local round assignments assumed complete images
  slurp images "$LOGS/images.json"
  # The entrypoint writes this file at each start of the node.
  [[ -n ${booted-} ]] || booted=$(stat -c %Y "$ROOT/etc/machine-id" 2>/dev/null) || booted=0
  for round in {1..6}; do
    assumed=${failed_probes-}
    assignments=$(ask_all | TZ=UTC jq -nrRs -L "$LIB" --from-file "$LIB/look.jq" \
      --slurpfile addons "$1" --argjson status "$2" --argjson elapsed "$3" \
      --argjson allowance "$API_ALLOWANCE" --argjson booted "$booted" --arg host "$HOSTNAME" \
      --argjson failed_probes "[$assumed]" --argjson images "${images:-null}" 2>&1) || {
      cannot_look "$assignments"
      return
    }
    probes=()
    eval "$assignments"
    [[ $complete == true ]] || continue
    make_probes
    [[ $failed_probes == "$assumed" ]] && return
  done
  [[ $verdict != ready ]] || verdict=running judged=$2
}

cannot_look() {
  quote "cannot judge the addons: ${1:0:500}"
  first_cause="{\"object\":\"nodeimg\",\"message\":$quoted}" verdict=failed
  judged="{\"format\":1,\"state\":\"failed\",\"addons\":[],\"causes\":[$first_cause]}"
}

# look_at_addons STATUS SECONDS
look_at_addons() {
  local known
  slurp known "$RUN/wanted"
  wanted=$known
  look "$RUN/checks.json" "$@"
  [[ $wanted == "$known" ]] || { printf %s "$wanted" >"$RUN/wanted.$BASHPID" && mv "$RUN/wanted.$BASHPID" "$RUN/wanted"; }
}

# Returns 0 once every addon works, and 1 when one has failed or run out of time.
final_pass() {
  local start=$SECONDS logged=''
  : >"$RUN/in-final-pass"
  while look_at_addons '{"addons":[]}' $((SECONDS - start)) && [[ $verdict == running ]]; do
    [[ $first_cause == "$logged" ]] || log "the final pass: waiting $first_cause"
    logged=$first_cause
    nap 0.5
  done
  [[ $verdict == ready ]] && return
  log "the final pass: $verdict $first_cause"
  rm "$RUN/in-final-pass"
  return 1
}

# confirm KIND COLLECTION FIELDS NAME…: one look at some objects from within a step, which hears of
# what is amiss. FIELDS are the rest of each check, as JSON.
confirm() {
  local name checks='' where
  [[ $2 =~ ^(/api/v1|/apis/[^/]+/[^/]+)(/namespaces/([^/]+))?/([^/]+)$ ]]
  printf -v where '"kind":"%s","api":"%s","namespace":"%s","plural":"%s"' \
    "$1" "${BASH_REMATCH[1]}" "${BASH_REMATCH[3]}" "${BASH_REMATCH[4]}"
  for name in "${@:4}"; do
    quote "$name"
    checks+="${checks:+,}{$where,$3,\"name\":$quoted}"
  done
  echo "{\"name\":\"\",\"timeout\":1,\"checks\":{\"objects\":[$checks]}}" >"$RUN/answers/$task.checks"
  look "$RUN/answers/$task.checks" '{"addons":[]}' 0
  [[ $verdict == ready ]] && return
  cause=$first_cause
  [[ -z $cause ]] || tell_cause
  [[ $verdict != failed ]] || exit 1
  return 1
}
