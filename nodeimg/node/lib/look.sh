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

# jq 1.6 takes 0.1 s to compile look.jq, so one process serves all the looks of this shell.
start_judge() {
  [[ -z ${to_judge-} ]] || return 0
  coproc JUDGE {
    # The entrypoint writes this file at each start of the node.
    booted=$(stat -c %Y "$ROOT/etc/machine-id" 2>/dev/null) || booted=0
    TZ=UTC exec jq -njR --unbuffered -L "$LIB" --from-file "$LIB/look.jq" \
      --argjson allowance "$API_ALLOWANCE" --argjson booted "$booted"
  }
  exec {to_judge}>&"${JUDGE[1]}" {from_judge}<&"${JUDGE[0]}"
}

# put_to_judge SETTINGS CHECKS: those two and the answers for `wanted`, as one line. Each line of
# `wanted` goes to a curl of its own, so that a silent kubelet delays no other request.
put_to_judge() {
  local paths lane lanes=()
  while read -ra paths; do
    ((${#paths[@]})) || continue
    exec {lane}< <(ask "${paths[@]}")
    lanes+=("/dev/fd/$lane")
  done <<<"${wanted-}"
  printf '%s\035%s\035' "$1" "$2" | cat - "${lanes[@]}" | tr '\n' '\r'
  echo
}

# look CHECKS STATUS SECONDS: judges CHECKS, a line for each addon, SECONDS into their timeouts.
#
# Sets `verdict` to ready, running, failed or timeout, `judged` to STATUS with that verdict, and
# `first_cause`. It starts from the `wanted` paths and `failed_probes` of the look before, and goes
# round again only if those were not the right ones.
look() {
  local round assignments assumed complete images host settings
  start_judge
  slurp images "$LOGS/images.json"
  read -r host 2>/dev/null <"$STATE/node-name" || host=$HOSTNAME
  settings="\"host\":\"$host\",\"status\":$2,\"elapsed\":$3,\"images\":${images:-null}"
  for round in {1..6}; do
    assumed=${failed_probes-} probes=()
    (put_to_judge "{$settings,\"failed_probes\":[$assumed]}" "$1") >&"$to_judge"
    IFS= read -rd '' -u "$from_judge" assignments || assignments='cannot_look "jq has ended"'
    eval "$assignments"
    [[ $complete == true ]] || continue
    make_probes
    [[ $failed_probes == "$assumed" ]] && return
  done
  [[ $verdict != ready ]] || verdict=running judged=${2%$'\n'}
}

cannot_look() {
  quote "cannot judge the addons: ${1:0:500}"
  first_cause="{\"object\":\"nodeimg\",\"message\":$quoted}" verdict=failed complete=true
  judged="{\"format\":1,\"state\":\"failed\",\"addons\":[],\"causes\":[$first_cause]}"
}

# look_at_addons STATUS SECONDS
look_at_addons() {
  local known checks
  slurp checks "$RUN/checks.json"
  slurp known "$RUN/wanted"
  wanted=$known
  look "$checks" "$@"
  [[ $wanted == "$known" ]] || { printf %s "$wanted" >"$RUN/wanted.$BASHPID" && mv "$RUN/wanted.$BASHPID" "$RUN/wanted"; }
}

# Returns 0 once every addon works, and 1 when one has failed or run out of time.
final_pass() {
  local start=$SECONDS logged=''
  : >"$RUN/in-final-pass"
  while look_at_addons '{"addons":[]}' $((SECONDS - start)) && [[ $verdict == running ]]; do
    [[ $first_cause == "$logged" ]] || log "the final pass: waiting $(hide_inputs <<<"$first_cause")"
    logged=$first_cause
    nap 0.5
  done
  [[ $verdict == ready ]] && return
  log "the final pass: $verdict $(hide_inputs <<<"$first_cause")"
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
  look "{\"name\":\"\",\"timeout\":1,\"checks\":{\"objects\":[$checks]}}" '{"addons":[]}' 0
  [[ $verdict == ready ]] && return
  cause=$first_cause
  [[ -z $cause ]] || tell_cause
  [[ $verdict != failed ]] || exit 1
  return 1
}
