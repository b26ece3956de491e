# What a workload's own status does not tell: whether its containers run now, and have held.

def seconds: if . then fromdateiso8601 else 0 end;

# The workload that a pod belongs to, as "KIND NAMESPACE/NAME". A pod also belongs to itself.
def owners:
  .metadata | .namespace as $namespace | .labels["pod-template-hash"] as $hash
  | "Pod \($namespace)/\(.name)",
    (.ownerReferences[]? | "\(.kind) \($namespace)/\(.name)",
      (select(.kind == "ReplicaSet" and $hash) | "Deployment \($namespace)/\(.name | rtrimstr("-\($hash)"))"));

def is_live: .metadata.deletionTimestamp == null and .status.phase != "Succeeded" and .status.phase != "Failed";

def running_containers: .status | .initContainerStatuses[]?, .containerStatuses[]? | select(.state.running);

# A container's last end, unless a restart of the node brought it about.
def crash($booted):
  .lastState.terminated // empty | select(.reason != "Unknown" and (.finishedAt | seconds) >= $booted);

# A container that crashed has held once it has outlasted the run that crashed. After a long run,
# that would be a long wait for little news.
def has_held($crash):
  (($crash.finishedAt | seconds) - ($crash.startedAt | seconds)) as $ran
  | now - (.state.running.startedAt | seconds) >= 3 + (if $ran < 30 then $ran else 0 end);

def restarts($crash):
  "has restarted \(if .restartCount == 1 then "once" else "\(.restartCount) times" end)"
  + ", and last exited with status \($crash.exitCode)";

# Whether a kubelet's summary, which comes straight from the runtime, lists this very container.
# One that was made after the status says that it started is its successor.
def is_listed($summary; $uid):
  .name as $name | (.state.running.startedAt | seconds) as $started
  | any($summary.pods[]? | select(.podRef.uid == $uid).containers[]?;
      .name == $name and (.startTime | seconds) <= $started + 1);
