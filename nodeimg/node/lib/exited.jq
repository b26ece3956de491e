# Reads each kubelet's running pods, then a namespace's pods. True if a pod of the named workloads
# has a container that no longer runs, whatever the workload's status still says.

def workload:
  .labels["pod-template-hash"] as $hash | .ownerReferences[0] as $owner
  | if $owner.kind == "ReplicaSet" then ["Deployment", ($owner.name | rtrimstr("-\($hash)"))]
    elif $owner then [$owner.kind, $owner.name]
    else ["Pod", .name] end;

([.[:-1][].items[]? | {key: .metadata.uid, value: [.spec.containers[]?.name]}] | from_entries) as $running
| any(.[-1].items[]?;
    .metadata.uid as $uid | (.metadata | workload) as [$own_kind, $name]
    | $own_kind == $kind and any($ARGS.positional[]; . == $name)
      and .status.phase == "Running" and .metadata.deletionTimestamp == null
      and (any(.status.containerStatuses[]?; .ready | not)
        or ([.spec.containers[].name] | . - ($running[$uid] // .) != [])))
