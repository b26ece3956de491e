# The plan as calls of the functions in schedule.sh and plan.sh.

def lookup(key; value): map({key: key, value: value}) | from_entries;
def lines: split("\n") | map(select(. != ""));

# The addons that start at boot or were asked for, and all that those need.
def wanted($started):
  .addons as $addons | ($addons | lookup(.name; .needs)) as $needs
  | {found: {}, next: ($started + [$addons[] | select(.start == "boot").name])}
  | until(.next == [];
      (.found + (.next | lookup(.; true))) as $found
      | {found: $found, next: ([.next[] | $needs[.][]? | select($found[.] | not)] | unique)})
  | .found as $found | $addons | map(select($found[.name]));

# Reads plan.json.
def addon_calls($finished; $started):
  ($finished | lines | map(split(" ")) | lookup(.[0]; .[1])) as $spent
  | wanted($started | lines)
  | (.[] | @sh "add_addon \(.name) \(.timeout) \(.key) \(.project // "") \($spent[.key] // "")"),
    @sh "keep finished \(map(.key | select($spent[.]) | "\(.) \($spent[.])"))";

def word: (if type == "string" then . elif . == null then "" else tojson end) | @sh;
def words: "(\(map(word) | join(" ")))";

def variables:
  del(.do, .key) | to_entries[] | "arg_\(.key)" as $name | .value
  | if type != "array" then "\($name)=\(word)"
    elif .[0] | type != "object" then "\($name)=\(words)"
    else (map(keys_unsorted[]) | unique[]) as $field | "\($name)_\($field)=\(map(.[$field]) | words)"
    end;

def step_call:
  "with_fields() { local fields \([variables] | join(" ")); take_step \(.do) \(.key | word); }; with_fields";

def left($taken):
  def is_left: $taken[.key // ""] | not;
  select(is_left) | if .do == "send" then .calls |= map(select(is_left)) | select(.calls != []) else . end;

# Reads plan.json and then the tasks of each unfinished addon, as one array. Tasks go by their
# position. An addon that has no tasks here counts as ready when its turn comes, which keeps the
# order of those around it.
def task_calls($records):
  ($records | lines | lookup(.; true)) as $taken
  | [.[1:][].tasks] as $groups
  | any($groups[][].steps[]; .do == "await" and .task == "dns") as $wants_dns
  | ([.[0].cluster[] | select(.id != "dns" or $wants_dns)] + .[0].gates + [$groups[][]]) as $tasks
  | ($tasks | to_entries | lookup(.value.id; .key)) as $position
  | def positions:
      map($position[.] // $position[rtrimstr("/usable") | rtrimstr("/ready") + " turn"] // empty | tostring)
      | join(" ");
    ((.[0].cluster, $groups[]) | ("steps/" + (.[0].addon | if . == "" then "_cluster" else . end)) as $file
      | @sh "keep \($file) \([.[].steps[] | (., .calls[]?).key // empty | select($taken[.])])"),
    ($tasks[] | @sh "add_task \(.id) \(.addon // "") \(.needs | positions) \(.after | positions) \(
      [.steps[]? | left($taken) | step_call] | join("\n"))");
