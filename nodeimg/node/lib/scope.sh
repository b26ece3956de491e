# shellcheck shell=sh
# Leaves the root cgroup, where an exec can land while systemd starts. Under cgroup v2, a process
# there keeps the kubelet from starting. This must come before the first fork.
if read -r _cgroup </proc/self/cgroup && [ "$_cgroup" = 0::/ ]; then
  { echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs; } 2>/dev/null || true
fi
