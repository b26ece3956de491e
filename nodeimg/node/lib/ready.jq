# When an object is ready, by its own status. The rules follow kstatus, and are stricter where
# docs/readiness.md says so.
#
# A rule gives nothing for a ready object, else {message}, with `failed` if waiting cannot help.

def condition($type):
  first(.status?.conditions?[]? | objects | select(.type == $type)) // {};
def is($type): condition($type).status == "True";
def words: [.reason, .message | strings | select(. != "")] | join(": ");
def saying($text): words as $words | {message: ($text + if $words == "" then "" else ": \($words)" end)};

# Without a status subresource, each write of the status raises the generation past the one it names.
def outdated($seen):
  ($seen | numbers, (strings | select(test("^[0-9]{1,6}$")) | tonumber)) != (.metadata.generation // empty)
  and (.metadata.managedFields | . == null or any(.[]; .subresource == "status"));

def unseen: {message: "has changed, and its controller has not caught up"};
def current($type): condition($type) as $found | if outdated($found.observedGeneration) // false then {} else $found end;

def holds($type):
  if is($type) then select(current($type) == {}) | unseen else condition($type) | saying("is not \($type)") end;

def any_object:
  if .metadata.deletionTimestamp then {message: "is being deleted"}
  elif outdated(.status?.observedGeneration?) // false then unseen
  else
    (current("Stalled") | select(.status == "True") | saying("is stalled") + {failed: true}),
    (current("Reconciling") | select(.status == "True") | saying("is reconciling"))
  end;

def pod_count($want; ready; updated):
  (ready // 0) as $ready | (updated // 0) as $updated
  | (select(.status.observedGeneration == null) | {message: "0 of \($want) pods are ready"}),
    (condition("ReplicaFailure") | select(.status == "True") | {message: words}),
    (select($ready < $want) | {message: "\($ready) of \($want) pods are ready"}),
    (select($updated < $want or (.status.replicas // 0) > $want) | {message: "old pods remain"});

def Deployment:
  (condition("Progressing") | select(.reason == "ProgressDeadlineExceeded") | {message: words, failed: true}),
  pod_count(.spec.replicas // 1; .status.availableReplicas; .status.updatedReplicas),
  (select(condition("Available") != {}) | holds("Available")),
  (select(.spec.paused | not) | condition("Progressing")
    | select(. != {} and .reason != "NewReplicaSetAvailable") | saying("is rolling out"));

def StatefulSet:
  (.spec.replicas // 1) as $want | .spec.updateStrategy as $strategy
  | pod_count($want; .status.availableReplicas;
      if $strategy.type == "OnDelete" then $want
      elif $strategy.rollingUpdate.partition then .status.updatedReplicas + $strategy.rollingUpdate.partition
      elif .status.currentRevision == .status.updateRevision then $want
      else -1 end);

def DaemonSet:
  (.status.desiredNumberScheduled // 0) as $want
  | pod_count($want; .status.numberAvailable;
      if .spec.updateStrategy.type == "OnDelete" then $want else .status.updatedNumberScheduled end);

def ReplicaSet: pod_count(.spec.replicas // 1; .status.availableReplicas; .status.replicas);

def Job:
  select(is("Complete") or is("SuccessCriteriaMet") or .spec.suspend | not)
  | (condition("Failed", "FailureTarget") | select(.status == "True") | {message: words, failed: true}),
    {message: "has not completed"};

def finished:
  select(.status.phase != "Succeeded")
  | {message: "is \(.status.phase // "Pending")", failed: (.status.phase == "Failed")};

def Pod:
  if .status.phase == "Running" then any_object, (select(is("Ready") | not) | {message: "is running but not ready"})
  else finished end;

def CustomResourceDefinition:
  (condition("NamesAccepted") | select(.status == "False") | saying("its names are refused") + {failed: true}),
  holds("Established");

def ClusterServiceVersion:
  .status | select(.phase != "Succeeded") | saying("is \(.phase // "Pending")");

def LoadBalancer:
  select(.spec.type == "LoadBalancer" and (.status.loadBalancer.ingress // []) == []) | {message: "has no address"};

# kubeadm's last steps on a node mark it as they marked the first one.
def joined($first):
  def marks: [.metadata.annotations["kubeadm.alpha.kubernetes.io/cri-socket"],
    (select(.spec.providerID // .metadata.name | test("-control-plane[0-9]*$"))
      | .metadata.labels["node-role.kubernetes.io/control-plane"])];
  select([marks, ($first | marks)] | .[0] as $own | .[1] as $wanted
    | any(range($own | length); $own[.] == null and $wanted[.] != null))
  | {message: "is still joining"};

# The NoExecute form of the taint lingers for seconds, while pods already run.
def schedulable:
  holds("Ready"),
  (.spec.taints[]? | select(.key == "node.kubernetes.io/not-ready" and .effect != "NoExecute")
    | {message: "is still tainted \(.key)"});

def is_workload: . as $check
  | any("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Pod"; . == $check);

# Any other $check is the type of a condition that must be true.
def fault($check):
  first(
    if $check == "exists" then empty
    elif $check == "Job" then Job
    elif $check == "Pod" then Pod
    elif $check == "finished" then finished
    elif $check == "schedulable" then schedulable
    else any_object,
      if $check == "Deployment" then Deployment
      elif $check == "StatefulSet" then StatefulSet
      elif $check == "DaemonSet" then DaemonSet
      elif $check | is_workload then ReplicaSet
      elif $check == "CustomResourceDefinition" then CustomResourceDefinition
      elif $check == "ClusterServiceVersion" then ClusterServiceVersion
      elif $check == "APIService" then holds("Available")
      elif $check == "LoadBalancer" then LoadBalancer
      elif $check == "conditions" then select(condition("Ready") != {}) | holds("Ready")
      else holds($check) end
    end);

def label_of($kind): "\($kind) \([.namespace // empty, .name | select(. != "")] | join("/"))";

# How a cause names an object. `pods` is where explain.sh finds the object's pods.
def subject($kind):
  {object: (.metadata | label_of($kind))} + ((
    "/api/v1/namespaces/\(.metadata.namespace)/pods?" as $list
    | if $kind == "Pod" then $list + "fieldSelector=" + ("metadata.name=\(.metadata.name)" | @uri)
      else .spec?.template?.metadata?.labels? | objects | select(. != {})
        | $list + "labelSelector=" + (to_entries | map("\(.key)=\(.value)") | join(",") | @uri) end
    | {pods: .}) // {});
