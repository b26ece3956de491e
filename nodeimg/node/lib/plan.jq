# plan.json as calls of the functions in schedule.sh. Tasks go by their position.

def words: [.. | scalars | tostring] | @sh;

(.tasks | to_entries | map({key: .value.id, value: .key}) | from_entries) as $position
| def positions: map($position[.]) | join(" ");
  (.addons[] | "add_addon \([.name, .timeout] | words)"),
  (.tasks[] | "add_task \([.id, .addon, (.needs, .after | positions),
    ([.steps[] | "step \(words)"] | join("\n"))] | words)"),
  (.templates[] | "fill_template \(words)")
