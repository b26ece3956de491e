# Reads a collection and then its changes. After each, prints a verdict on the named objects:
# "waiting CAUSE", or at last "ready" or "failed CAUSE".

include "ready";

# Nodes go by the names of their containers, which a kind config cannot change.
def key: if $kind == "Node" then .spec.providerID // .metadata.name | split("/")[-1] else .metadata.name end;

def cause($name):
  if $check == "endpoints" then
    select(any(.[].endpoints[]?; .conditions.ready) | not)
    | {object: "\($kind) \($name)", message: "has no ready endpoint"}
  elif .[$name] == null then {object: "\($kind) \($name)", message: "does not exist yet"}
  else . as $all | .[$name]
    | (if $check == "joined" then joined($all[$host] // .) else fault($check) end) as $fault
    | subject($kind) + $fault
  end;

def verdict:
  [cause($ARGS.positional[])] | (first(.[] | select(.failed)) // .[0])
  | if . == null then "ready"
    else (if .failed then "failed " else "waiting " end)
      + (del(.failed) | .message |= .[:600] | tojson) end;

foreach inputs as $event ({};
  if $event | has("items") then [$event.items[]? | {key: key, value: .}] | from_entries
  elif $event.type == "DELETED" then del(.[$event.object | key])
  elif $event.type == "ERROR" then .
  else .[$event.object | key] = $event.object end;
  verdict)
