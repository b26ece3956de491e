# shellcheck shell=bash disable=SC2154,SC2016
# The steps that read from the cluster before they write, so as to leave what kubectl or Helm would.

# A Secret holds this many bytes, and Helm keeps this many revisions of a release.
readonly LARGEST_SECRET=1048576 KEPT_REVISIONS=10
readonly JSON=application/json MERGE_PATCH=application/merge-patch+json

# fetch PATH: writes the answer to $live. Fails if there is no such object.
fetch() {
  local code answer
  call "$arg_object" GET "$1" '' '' '200|404'
  live=$RUN/answers/$task.live
  printf %s "$answer" >"$live"
  [[ $code == 200 ]]
}

# install_jq FILTER [JQ_ARGUMENT…]: runs a filter of install.jq, with the last answer as $live[0].
install_jq() {
  jq -cr -L "$LIB" --slurpfile live "$live" "include \"install\"; $1" "${@:2}" ||
    fail "$arg_object" 'jq failed: see addons.log'
}

# send_made METHOD PATH CONTENT_TYPE ACCEPT FILTER [JQ_ARGUMENT…]: the filter makes the body.
send_made() {
  install_jq "${@:5}" >"$RUN/filled/made-$task.json"
  call "$arg_object" "$1" "$2" "$3" "made-$task.json" "$4"
  rm "$RUN/filled/made-$task.json"
}

# Writes an object that server-side apply would refuse, as kubectl and Helm create one.
step_create() {
  local file live path=${arg_path/#"$LOCATED"/${located_collection-}}
  local query="fieldManager=$arg_manager&fieldValidation=$arg_validation"
  find_file "$arg_file"
  if fetch "$path"; then
    send_made PATCH "$path?$query" "$arg_patch_type" 2.. \
      'with_last_applied | with_removals($live[0]; $manager)' --arg manager "$arg_manager" "$file"
  fi
  until fetch "$path"; do
    send_made POST "${path%/*}?$query" $JSON '2..|409' with_last_applied "$file"
  done
  send_made PATCH "$path?$query" $MERGE_PATCH '2..|404' \
    '$live[0] | as_if_applied($manager)' -n --arg manager "$arg_manager"
}

# Gives webhooks their rules. Several tasks may do so for one configuration, so they take turns.
step_activate() {
  local file live lock
  find_file "$arg_file"
  exec {lock}>"$RUN/answers/webhooks-${arg_path##*/}.lock"
  until flock "$lock" && fetch "$arg_path"; do
    waiting "$arg_object" 'does not exist yet'
    nap 0.2
  done
  send_made PATCH "$arg_path?$arg_query" application/apply-patch+yaml 2.. \
    'with_rules($live[0]; $others | split(" "))' --arg others "${arg_others[*]}" "$file"
  exec {lock}>&-
}

# Stores a chart's record as the next revision of its Helm release, unless it is the latest.
step_release() {
  local file live digest revision deployed first='' packed=$RUN/answers/$task.packed name
  local secrets=/api/v1/namespaces/$arg_namespace/secrets manager=fieldManager=nodeimg
  local selector="labelSelector=owner%3Dhelm,name%3D$arg_name"
  find_file "$arg_file"
  read -r digest _ < <(sha256sum <"$file")
  fetch "$secrets?$selector"
  read -r revision deployed < <(install_jq '$live[0] | next_revision($digest)' -n --arg digest "$digest")
  [[ $revision != none ]] || return 0
  for name in $deployed; do first=$(unpack_revision "$name" | jq -r .info.first_deployed); done

  install_jq 'deployed($revision; $first)' --argjson revision "$revision" --arg first "$first" "$file" | pack >"$packed"
  if (($(wc -c <"$packed") > LARGEST_SECRET)); then
    log "$arg_object does not fit in a Secret, so the chart is installed without a release"
    return 0
  fi
  # Applied, not created, so that it is safe to send again.
  send_made PATCH "$secrets/sh.helm.release.v1.$arg_name.v$revision?$manager" application/apply-patch+yaml 2.. \
    'release_secret($name; $revision; $digest)' -Rs --arg name "$arg_name" --arg revision "$revision" \
    --arg digest "$digest" "$packed"
  for name in $deployed; do
    unpack_revision "$name" | jq -c '.info.status = "superseded"' | pack >"$packed"
    send_made PATCH "$secrets/$name?$manager" $MERGE_PATCH '2..|404' superseded_secret -Rs "$packed"
  done
  rm "$packed" "$live"
  ((revision > KEPT_REVISIONS)) || return 0
  call "$arg_object" DELETE "$secrets?$selector,version%3C$((revision - KEPT_REVISIONS + 1))"
}

pack() { gzip -9n | base64 -w0; }

unpack_revision() {
  install_jq '$live[0].items[] | select(.metadata.name == $name).data.release | @base64d' \
    -n --arg name "$1" | base64 -d | gzip -dcf
}
