# Reads each kubelet's running pods, then a namespace's pods. True if a pod of the named workloads
# is reported Ready, though one of its containers no longer runs.

([.[:-1][].items[]? | {key: .metadata.uid, value: [.spec.containers[]?.name]}] | from_entries) as $running
| any(.[-1].items[]?;
    .metadata as $pod
    | any($ARGS.positional[]; . as $name | "\($pod.name)-" | startswith("\($name)-"))
      and any(.status.conditions[]?; .type == "Ready" and .status == "True")
      and $running[$pod.uid] != null
      and [.spec.containers[].name] - $running[$pod.uid] != [])
