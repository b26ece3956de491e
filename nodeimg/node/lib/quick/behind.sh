# shellcheck shell=bash

# find_behind NAME: sets `behind` to the real program that this script stands ahead of.
find_behind() {
  local folder folders
  IFS=: read -ra folders <<<"$PATH:/usr/bin"
  for folder in "${folders[@]}"; do
    behind=$folder/$1
    [[ -x $behind && ! $behind -ef /user/addons/bin/$1 ]] && break
  done
}
