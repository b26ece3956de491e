# shellcheck shell=bash disable=SC2154,SC2016
# Inputs: where their values lie, filling an addon's files, and keeping the values out of sight.
# A value only ever passes through files and pipes.

declare -gA given_file=() given_digest=()

# Finds the inputs that were given. One from nodeimg's command line wins over a mounted one.
load_inputs() {
  local file name digest values=()
  : >"$RUN/inputs-are-read"
  list_given_inputs >"$RUN/given"
  while read -r digest file; do
    given_file[${file##*/}]=$file given_digest[${file##*/}]=${digest:0:20}
  done <"$RUN/given"
  ((${#given_file[@]})) || return 0
  for name in "${!given_file[@]}"; do values+=(--rawfile "$name" "${given_file[$name]}"); done
  jq -nc -L "$LIB" "${values[@]}" 'include "inputs"; $ARGS.named | forms_to_hide' >"$RUN/hidden.new"
  mv "$RUN/hidden.new" "$RUN/hidden.json"
}

# Copies lines of JSON, with the given values taken out of every message, event, log and report.
hide_inputs() {
  [[ -e $RUN/hidden.json ]] || { cat; return; }
  jq -c --unbuffered -L "$LIB" --slurpfile forms "$RUN/hidden.json" 'include "inputs"; hide_in_words($forms[0])'
}

# The same for a file of text.
hide_inputs_in() {
  [[ -e $RUN/hidden.json ]] || { cat "$1"; return; }
  jq -Rsj -L "$LIB" --slurpfile forms "$RUN/hidden.json" 'include "inputs"; hide($forms[0])' "$1"
}

# Sets `file` to where an input's value lies, or fails.
find_input() {
  file=${given_file[$1]-$ADDONS/inputs/$addon/$1}
  [[ -f $file ]] ||
    fail "input $1" "has no value. Pass --input $1=VALUE, or mount a file at /etc/nodeimg/inputs/$1."
  ! LC_ALL=C.UTF-8 grep -qaxv '.*' "$file" || fail "input $1" 'is not UTF-8 text. Give it in base64.'
}

step_fill() {
  local name file values=() variables='unset BASH_ENV; declare -A nodeimg_input'
  for name in "${arg_facts[@]}"; do
    [[ -n ${fact[$name]-} ]] || fail "cluster.$name" 'has no value in this cluster'
  done
  for name in "${arg_inputs[@]}"; do
    find_input "$name"
    values+=(--rawfile "$name" "$file")
    variables+=$'\n'"IFS= read -rd '' 'nodeimg_input[$name]' <${file@Q} || true"
  done
  echo "$variables" >"$RUN/filled/variables-of-$addon"
  for file in "${arg_files[@]}"; do
    [[ -d $RUN/filled/${file%/*} ]] || mkdir -p "$RUN/filled/${file%/*}"
    if [[ " ${arg_with_inputs[*]} " == *" $file "* ]]; then
      # Each input's name is set between two control characters, which JSON never holds.
      fill_with 's/\$\{input\.([^${}[:space:]]*)\}/\x02\1\x02/g' "$ADDONS/$file" |
        jq -Rsj -L "$LIB" "${values[@]}" 'include "inputs"; fill($ARGS.named)'
    else
      fill_with '' "$ADDONS/$file"
    fi >"$RUN/filled/$file" || fail "$file" 'cannot be filled: see addons.log'
  done
}

# Prints the plan's own files, with the facts and the digests of the inputs filled in.
fill_plan() {
  local name script=''
  for name in "${!given_digest[@]}"; do script+='s/\+\$\{given\.'"$name"'\}/+'"${given_digest[$name]}/g;"; done
  fill_with "$script"'s/\+\$\{given\.[^}]*\}/+/g' "$@"
}
