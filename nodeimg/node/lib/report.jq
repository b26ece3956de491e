# A status, in words.

def indent($by): split("\n") | map($by + .) | join("\n");

def cause:
  ("\(.object): \(.message)" | indent("  ")),
  (select(.podMessage) | "pod \(.pod): \(.podMessage)" | indent("    ")),
  (.event // empty | "last warning: \(.)" | indent("    ")),
  (.log // empty | "    last lines of its log:", indent("      "));

def addon:
  if .state == "failed" then "addon \(.name) failed"
  elif .state == "timeout" then "addon \(.name) timed out"
  elif .state == "not-started" then "addon \(.name) was not started: it waits for \(.blockedBy)"
  else "addon \(.name) is still \(.state)" end,
  (.causes[] | cause);

def report:
  if .state == "ready" then [(.notes[]? | "note: \(.object): \(.message)"), "All addons are ready."] | join("\n")
  else [
    (select(.state == "timeout" and all(.addons[]; .state != "timeout")) | "timed out waiting"),
    (.addons | sort_by(.state != "failed" and .state != "timeout")[] | select(.state != "ready" and .state != "manual") | addon),
    (select(.causes != []) | "the cluster is not ready", (.causes[] | cause)),
    (.images | select(.state == "failed") | "preloading failed, so pods pull their images: \(.message)")
  ] | join("\n") end;

# The last status that `wait` prints. $images tells how preloading went.
def concluded($images): .images = $images | .report = report;

# Reads statuses, and prints a line for each addon whose state changes, then the report.
def lines:
  foreach inputs as $status ({};
    {before: .now, now: ($status.addons | map({key: .name, value: .state}) | from_entries)};
    .before as $before
    | ($status.addons[] | select(.state != "pending" and .state != $before[.name])
        | "\(.name): \(.state)" + if .state == "ready" then " in \(.seconds * 10 | round / 10) s" else "" end),
      ($status.report // empty));
