# The values of inputs: putting them into JSON, and taking them out of words.

def hex: [(. / 4096, . / 256, . / 16, .) | floor % 16 | "0123456789abcdef"[.:. + 1]] | add;

# A text as it stands between the quotes of a JSON string. The API server reads that as YAML, which
# refuses or folds some characters unless they are escaped.
def in_string:
  tojson[1:-1]
  | reduce (range(127; 160), 8232, 8233, 65279, 65534, 65535) as $code (.;
      split([$code] | implode) | join("\\u" + ($code | hex)));

# Reads JSON as text, in which every other part between the marks is the name of an input.
def fill($values):
  split("\u0002") | to_entries
  | map(if .key % 2 == 0 then .value else $values[.value] // "${input.\(.value)}" | in_string end)
  | join("");

# How each value may show, longest first. Hiding a very short one would only garble the words.
def forms_to_hide:
  [.[] | ., split("\n")[] | rtrimstr("\r") | select(length > 3) | ., tojson[1:-1], @base64, @uri]
  | unique | sort_by(-length);

def hide($forms): reduce $forms[] as $form (.; split($form) | join("[input]"));

def hide_in_words($forms):
  if type == "array" then map(hide_in_words($forms))
  elif type == "object" then with_entries(
    if (.key | IN("message", "podMessage", "event", "log", "report")) and (.value | type) == "string"
    then .value |= hide($forms) else .value |= hide_in_words($forms) end)
  else . end;

# What is safe to tell of the API server's refusal: its reason, who denied it, and which fields.
def refusal:
  [.reason, (.message | match("^admission webhook \"[^\"]*\" denied|^ValidatingAdmissionPolicy '[^']*'").string),
    (.details.causes[:5][]? | (.field // "" | match("^([A-Za-z.]|\\[[0-9]+\\])+").string) + " (\(.reason))")
   | values | ", " + .] | join("");
