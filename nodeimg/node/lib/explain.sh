# shellcheck shell=bash
# Adds to causes what the kubelet says of the pod behind each, and the end of its container's log.

# explain CAUSES: a JSON array in, and one out.
explain() {
  local cause
  jq -c '.[:5][]' <<<"$1" | while read -r cause; do explain_cause "$cause"; done | jq -cs . | hide_inputs
}

explain_cause() {
  local pods='"pods":"(([^"]*)/pods[^"]*)"' namespace pod events log
  if ! [[ $1 =~ $pods ]]; then
    echo "$1"
    return
  fi
  namespace=${BASH_REMATCH[2]}
  pod=$(api "${BASH_REMATCH[1]}" | jq -c --argjson cause "$1" --from-file "$LIB/pod.jq")
  [[ $pod =~ \"events\":\"([^\"]+) ]] && events=$(api "$namespace/${BASH_REMATCH[1]}")
  [[ $pod =~ \"log\":\"([^\"]+) ]] && log=$(api "$namespace/${BASH_REMATCH[1]}" --fail)
  jq -c --argjson cause "$1" --argjson pod "${pod:-null}" --arg log "${log-}" <<<"${events:-null}" '
    (.items // [] | max_by(.lastTimestamp // .eventTime) | .message) as $event
    | $cause + {pod: $pod.name, podMessage: $pod.message, event: $event, log: ($log | rtrimstr("\n"))}
    | del(.pods) | with_entries(select(.value // "" | . != ""))'
}
