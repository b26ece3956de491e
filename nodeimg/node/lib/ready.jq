# Reads a collection and then its changes. After each, prints a verdict on the named objects:
# "waiting CAUSE", or at last "ready" or "failed CAUSE".
#
# A check gives nothing for a ready object, else {message}, with `failed` if waiting cannot help.

def condition($type): first(.status.conditions[]? | select(.type == $type)) // {};
def words: [.reason, .message | select(. != null and . != "")] | join(": ");
def unseen: (.status.observedGeneration // 0) < .metadata.generation;

def count($have; $want):
  select(unseen or $have < $want) | {message: "\($have) of \($want) pods are ready"};

def replicas($have): count($have // 0; .spec.replicas) as $counted
  | condition("ReplicaFailure") | if .status == "True" then {message: words} else $counted end;

def Deployment:
  if (unseen | not) and condition("Progressing").reason == "ProgressDeadlineExceeded"
  then {message: (condition("Progressing") | words), failed: true}
  elif (.status.replicas // 0) > (.status.updatedReplicas // 0) then {message: "old pods remain"}
  else replicas([.status.availableReplicas, .status.updatedReplicas] | min) end;

def DaemonSet:
  count([.status.numberAvailable, .status.updatedNumberScheduled] | min // 0;
    .status.desiredNumberScheduled // 0);

def Job:
  if any(condition("Complete", "SuccessCriteriaMet"); .status == "True") or .spec.suspend then empty
  else first(condition("Failed", "FailureTarget") | select(.status == "True")
    | {message: words, failed: true}) // {message: "has not completed"} end;

def finished:
  select(.status.phase != "Succeeded")
  | {message: "is \(.status.phase)", failed: (.status.phase == "Failed")};

def Pod: select(condition("Ready").status != "True") | finished;

def holds($type):
  condition($type) | select(.status != "True") | words as $words
  | {message: ("is not \($type)" + if $words == "" then "" else ": \($words)" end)};

# kubeadm's last steps on a node mark it as they marked the first one.
def joined($first):
  def marks: [.metadata.annotations["kubeadm.alpha.kubernetes.io/cri-socket"],
    (select(.metadata.name | test("-control-plane[0-9]*$"))
      | .metadata.labels["node-role.kubernetes.io/control-plane"])];
  select([marks, ($first | marks)] | .[0] as $own | .[1] as $wanted
    | any(range($own | length); $own[.] == null and $wanted[.] != null))
  | {message: "is still joining"};

def schedulable:
  first(holds("Ready"), (.spec.taints[]? | select(.key == "node.kubernetes.io/not-ready")
    | {message: "is still tainted \(.key)"}));

def check($all):
  if $check == "Deployment" then Deployment
  elif $check == "DaemonSet" then DaemonSet
  elif $check == "StatefulSet" or ($check | startswith("Replica")) then replicas(.status.readyReplicas)
  elif $check == "Job" then Job
  elif $check == "Pod" then Pod
  elif $check == "finished" then finished
  elif $check == "joined" then joined($all[$host] // .)
  elif $check == "schedulable" then schedulable
  elif $check == "exists" then empty
  else holds($check) end;

# Where explain.sh finds the object's pods.
def pods:
  "/api/v1/namespaces/\(.metadata.namespace)/pods?" + (
    if $kind == "Pod" then "fieldSelector=" + ("metadata.name=\(.metadata.name)" | @uri)
    else "labelSelector=" + (.spec.template.metadata.labels | to_entries
      | map("\(.key)=\(.value)") | join(",") | @uri) end);

def cause($name; $all):
  if $check == "endpoints" then
    select(any($all[].endpoints[]?; .conditions.ready) | not)
    | {object: "\($kind) \($name)", message: "has no ready endpoint"}
  elif $all[$name] == null then {object: "\($kind) \($name)", message: "does not exist yet"}
  else $all[$name]
    | {object: "\($kind) \([.metadata.namespace // empty, $name] | join("/"))"}
      + if $kind == "Pod" or (.spec.template.metadata.labels? // false) then {pods: pods} else {} end
      + check($all)
  end;

def verdict:
  [cause($ARGS.positional[]; .)] | (first(.[] | select(.failed)) // .[0])
  | if . == null then "ready"
    else (if .failed then "failed " else "waiting " end)
      + (del(.failed) | .message |= .[:600] | tojson) end;

foreach inputs as $event ({};
  if $event | has("items") then [$event.items[]? | {key: .metadata.name, value: .}] | from_entries
  elif $event.type == "DELETED" then del(.[$event.object.metadata.name])
  elif $event.type == "ERROR" then .
  else .[$event.object.metadata.name] = $event.object end;
  verdict)
