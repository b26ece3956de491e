# shellcheck shell=bash disable=SC2034

# Exports CONTAINERD_SNAPSHOTTER, which ctr reads, and sets `containerd_major` to 1 or 2.
#
# A snapshot under any other snapshotter than CRI's would register, and its pods would then fail.
# containerd 2.0's `config dump` overlooks settings in the older format that kind writes, and 1.7
# has no `config migrate`.
find_snapshotter() {
  local config section="(cri\.v1\.images.|v1\.cri.\.containerd)]"
  local setting="[^[]*[[:space:]]snapshotter = .([[:alnum:]._-]+)"
  config=$(containerd config migrate 2>/dev/null) || config=$(containerd config dump 2>/dev/null)
  if [[ ! $config =~ $section$setting ]]; then
    echo "containerd's configuration names no snapshotter" >&2
    return 1
  fi
  export CONTAINERD_SNAPSHOTTER=${BASH_REMATCH[2]}
  containerd_major=1
  [[ ${BASH_REMATCH[1]} != cri.v1.images* ]] || containerd_major=2
}
