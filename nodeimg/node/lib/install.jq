# The bodies that the steps of install.sh send.

def last_applied: "kubectl.kubernetes.io/last-applied-configuration";

# The server fills this annotation in for an apply, but not for a create. It must fit in 256 KiB.
def with_last_applied:
  if .metadata.annotations[last_applied] != "{}" then . else
    del(.metadata.annotations[last_applied])
    | (tojson + "\n") as $text
    | if ($text + (.metadata.annotations | tojson) | utf8bytelength) > 262000 then .
      else .metadata.annotations[last_applied] = $text end
  end;

def is_of($manager): .manager == $manager and .subresource == null;
def fields_of($manager): reduce (.metadata.managedFields[]? | select(is_of($manager)).fieldsV1) as $more ({}; . * $more);

# The object as a merge patch, which also removes the fields that $manager set before.
def with_removals($live; $manager):
  def removing($owned):
    reduce ($owned | keys[] | select(startswith("f:"))) as $field (.;
      $field[2:] as $key | $owned[$field] as $inner
      | if .[$key] | type == "object" then .[$key] |= removing($inner)
        elif has($key) then .
        elif $inner != {} and ($key == "labels" or $key == "annotations") then .[$key] = ({} | removing($inner))
        else .[$key] = null end);
  removing($live | fields_of($manager));

# A patch that turns $manager's writes into one apply, so that its next apply can remove fields.
def as_if_applied($manager):
  fields_of($manager) as $fields | .apiVersion as $version | .metadata.managedFields // []
  | map(select(is_of($manager) | not))
    + [{manager: $manager, operation: "Apply", apiVersion: $version, fieldsType: "FieldsV1", fieldsV1: $fields}]
  | {metadata: {managedFields: .}};

# A webhook configuration, less what an injector has changed since it was first applied. The
# webhooks named in $others keep the rules that they have now.
def with_rules($live; $others):
  .webhooks |= map(
    .name as $name | (first($live.webhooks[]? | select(.name == $name)) // .) as $now
    | if any($others[]; . == $name) then .rules = ($now.rules // []) else . end
    | reduce (["clientConfig", "caBundle"], ["failurePolicy"]) as $path (.;
        if getpath($path) == ($now | getpath($path)) then . else delpaths([$path]) end));

# From a release's Secrets: "none" if the latest has this record, else the next number and the
# names of the deployed ones.
def next_revision($digest):
  [.items[].metadata] | sort_by(.labels.version | tonumber)
  | if last | .labels.status == "deployed" and .annotations["nodeimg/record"] == $digest then "none"
    else [(last.labels.version // "0" | tonumber + 1 | tostring), (.[] | select(.labels.status == "deployed").name)]
      | join(" ") end;

# YAML takes these three for line breaks, even in quotes.
def yaml_string: tojson | reduce ("0085", "2028", "2029") as $code (.; split("\"\\u\($code)\"" | fromjson) | join("\\u\($code)"));

# YAML with placeholders comes in pieces: text, or the strings that are still to be quoted.
def joined:
  def piece: if type == "string" then . else .between as $between | .items // [.string] | map(yaml_string) | join($between // "") end;
  if type == "array" then map(piece) | add // "" else . end;

def deployed($revision; $first):
  (now | todate) as $now
  | .version = $revision | .manifest |= joined | .hooks |= map(.manifest |= joined)
  | .info += {
      status: "deployed", last_deployed: $now,
      first_deployed: (if $first == "" then $now else $first end),
      description: (if $revision == 1 then "Install complete" else "Upgrade complete" end)};

# These two read a packed record.
def release_secret($name; $revision; $digest): {
  apiVersion: "v1", kind: "Secret", type: "helm.sh/release.v1", data: {release: @base64},
  metadata: {
    name: "sh.helm.release.v1.\($name).v\($revision)",
    labels: {name: $name, owner: "helm", status: "deployed", version: $revision},
    annotations: {"nodeimg/record": $digest}}};
def superseded_secret: {metadata: {labels: {status: "superseded"}}, data: {release: @base64}};
