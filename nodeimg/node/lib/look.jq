# Judges the checks that plan/checks.py wrote. Reads each look as one line from look.sh, and prints
# bash assignments: the paths that it wants, the probes to make, and its verdict.
#
# Each rule gives findings: {want}, {probe}, {note}, {unwatched}, or a cause, which has a `message`.

include "ready";
include "containers";
include "report";

def indexed:
  if (.items | type) != "array" then . else
    .named = ([.items[] | {key: "\(.metadata.namespace // "")/\(.metadata.name)", value: .}] | from_entries)
    | if .kind != "PodList" then . else
        .owned = ([.items[] | {key: owners, pod: .}] | group_by(.key)
          | map({key: .[0].key, value: map(.pod)}) | from_entries) end
  end;

# See `ask` in look.sh. An answer that was cut short counts as none.
def answers:
  [.[] | select(. != "") | split("\u001e") as $parts | ($parts[0] | split(" ")) as $paths
    | range($paths | length) as $i | ($parts[2 * $i + 1] // "") as $text | ($parts[2 * $i + 2] // "000") as $code
    | {key: $paths[$i], value: (
        ($text | try (fromjson | objects) catch null) as $body
        | if $code == "200" and $body then {code: $code, body: ($body | indexed)}
          else {code: (if $code == "200" then "000" else $code end), said: ($body.message // $text | rtrimstr("\r"))[:300]} end)}]
  | from_entries;

def look:
  split("\u001d")
| (.[0] | fromjson) as {$host, $status, $elapsed, $failed_probes, $images}
| [.[1] | split("\r")[] | select(. != "") | fromjson] as $addons
| (.[2:] | answers) as $answers
| ([$addons[].checks.provides[]?]) as $provided
| ([$addons[].checks.objects[]?.namespace | select(. != "")] | unique | length > 3) as $many_namespaces

# Gives the body to `found`, or the answer to `refused`. What another server answers is asked `apart`.
| def fetch($path; $apart; found; refused):
    {want: $path, apart: $apart},
    ($answers[$path] // empty
      | if .body then .body | found
        elif $apart or .code == "404" then refused
        else {cluster: true, object: "the API server",
          message: (if .code == "000" then "does not answer" else "answers \(.code): \(.said)" end)} end);

  def list_path($api; $plural; $namespace):
    if $namespace == "" or $many_namespaces then "\($api)/\($plural)"
    else "\($api)/namespaces/\($namespace)/\($plural)" end;

  def unserved: {message: "the API server does not serve this kind"};
  def list($api; $plural; $namespace; found): fetch(list_path($api; $plural; $namespace); false; found; unserved);
  # Gives null to `found` if there is no such object.
  def get($api; $plural; $namespace; $name; found):
    list($api; $plural; $namespace; .named["\($namespace)/\($name)"] | found);

  def container($pod):
    . as $container | "container \(.name) of the pod \($pod.metadata.name)" as $it | $pod.spec.nodeName as $node
    | (crash($booted) as $crash
        | if has_held($crash) then {note: "\($it) \(restarts($crash))"} else {message: "\($it) \(restarts($crash))"} end),
      if $node == $host then
        .containerID // "" | select(startswith("containerd://")) | {probe: ["process", ltrimstr("containerd://"), $it]}
      elif $node then
        fetch("/api/v1/nodes/\($node)/proxy/stats/summary?only_cpu_and_memory=true"; true;
          . as $summary | select($container | is_listed($summary; $pod.metadata.uid) | not) | {message: "\($it) is not running"};
          # With serverTLSBootstrap, a kubelet has no certificate until someone approves its request.
          if .said | contains("tls: internal error") then {note: "the kubelet of \($node) has no certificate, so its word is taken"}
          else {message: "the kubelet of \($node) does not answer: \(.said)"} end)
      else empty end;

  # A pod comes back from a restart with a new address, sooner than the controller that tells its Services.
  def routes:
    select(any(running_containers; .restartCount > 0)) | . as $pod
    | list("/apis/discovery.k8s.io/v1"; "endpointslices"; .metadata.namespace;
        first(.items[].endpoints[]? | select(.targetRef.uid == $pod.metadata.uid)
          | select(.conditions.ready == false or .addresses - [$pod.status.podIPs[]?.ip] != []))
        | {message: "a Service does not route to the pod \($pod.metadata.name) yet"});

  def workload($kind):
    (.metadata | label_of($kind)) as $it
    | (if $kind == "Pod" then 0 else .status.desiredNumberScheduled // .spec.replicas // 0 end) as $want
    | (select(.spec.replicas == 0) | {note: "is scaled to 0"}),
      list("/api/v1"; "pods"; .metadata.namespace; .owned[$it] // empty
        | map(select(is_live))
        | (select(length < $want) | {message: "\(length) of \($want) pods are ready"}),
          (.[] | . as $pod
            | if is("Ready") and all(.status.containerStatuses[]?; .state.terminated == null and .state.waiting == null)
              then (running_containers | container($pod)), routes
              else {message: "the pod \(.metadata.name) is not ready"} end));

  def aggregated_api:
    select(.spec.service) | "/apis/\(.spec.group)/\(.spec.version)" as $api
    | def silent: {message: "does not answer: \(.said)"};
      if .spec.group != "metrics.k8s.io" then fetch($api; true; empty; silent)
      else list("/api/v1"; "nodes"; ""; [.items[] | select(is("Ready")).metadata.name] as $nodes
        | fetch("\($api)/nodes"; true;
            $nodes - [.items[]?.metadata.name] | select(. != []) | {message: "has no metrics yet for \(join(", "))"};
            silent)) end;

  def webhook($name):
    .webhooks[]? | select(.name == $name) | . as $hook | .clientConfig.service // empty | . as $to
    | get("/api/v1"; "services"; .namespace; .name;
        ($hook.clientConfig.caBundle // "" | try @base64d catch "") as $ca
        | if . == null then
            select($hook.failurePolicy != "Ignore") | {message: "the webhook \($name) has no Service \($to.namespace)/\($to.name)"}
          elif .spec.type == "ExternalName" then empty
          elif $ca | contains("BEGIN CERTIFICATE") | not then {message: "the webhook \($name) has no caBundle yet"}
          else {probe: ["webhook", $name, "\($to.name).\($to.namespace).svc:\($to.port // 443)", .spec.clusterIP, $ca]} end);

  def claim:
    select(.status.phase != "Bound") | . as $claim | (.spec.storageClassName // "") as $class
    | if .status.phase == "Lost" then {message: "has lost its volume", failed: true}
      elif $class == "" or .spec.volumeName then {message: "is not bound"}
      else get("/apis/storage.k8s.io/v1"; "storageclasses"; ""; $class;
        if . == null then {message: "its StorageClass \($class) does not exist"}
        elif .volumeBindingMode == "WaitForFirstConsumer"
          and $claim.metadata.annotations["volume.kubernetes.io/selected-node"] == null then empty
        else {message: "is not bound"} end) end;

  def gateway:
    if current("Programmed").reason == "AddressNotAssigned" and all($provided[]; . != "load balancers")
    then {unwatched: "no addon gives it an address"} else fault("Programmed") end;

  def subscription($api):
    if .status.installedCSV then .status.installedCSV as $name
      | get($api; "clusterserviceversions"; .metadata.namespace; $name;
          fault("ClusterServiceVersion") | .message |= "its ClusterServiceVersion \($name) \(.)")
    elif .spec.installPlanApproval == "Manual" then {unwatched: "its install plan needs approval"}
    else condition("ResolutionFailed") | saying("has installed nothing yet") end;

  # A controller that has only just started may not have written the first status yet.
  def is_fresh:
    now - ([.metadata.creationTimestamp,
      ($answers[].body | select(.kind == "DeploymentList").items[] | condition("Available").lastTransitionTime)
      | seconds] | max) < 5;

  def judge($check):
    (if $check.requires == null or any($provided[]; . == $check.requires) then $check.check else null end) as $rule
    | if $rule == null or $rule == "conditions" then
        fault("conditions") // (select(condition("Ready") == {})
          | if $rule and $check.requires and .status == null and is_fresh then {message: "has no status yet"}
            else {unwatched: $check.otherwise} end)
      elif $rule == "webhook" then webhook($check.webhook)
      elif $rule == "dns" then {probe: ["dns", .spec.clusterIP]}
      elif $rule == "PersistentVolumeClaim" then first(any_object) // claim
      elif $rule == "Gateway" then gateway
      elif $rule == "Subscription" then subscription($check.api)
      elif $rule == "APIService" then fault($rule) // aggregated_api
      elif $rule | is_workload then fault($rule) // workload($rule)
      else fault($rule) end;

  # Helm may drop an object in an upgrade. Whatever else removes one breaks its addon.
  def missing($release):
    if $release == null then {message: "was deleted", failed: true, gone: true}
    else fetch("/api/v1/namespaces/\($release.namespace)/secrets?labelSelector="
        + ("owner=helm,name=\($release.name),status in (deployed,pending-upgrade,pending-rollback)" | @uri); false;
      if .items == [] then {message: "is gone with its Helm release \($release.name)", failed: true, gone: true}
      elif any(.items[].metadata.managedFields[]?; .manager != "nodeimg") then {note: "is gone since Helm changed its release"}
      else {message: "was deleted", failed: true, gone: true} end; unserved) end;

  def object($check; $plural; $namespace):
    ($check | select(.check | is_workload) | {want: list_path("/api/v1"; "pods"; $namespace), apart: false}),
    get($check.api; $plural; $namespace; $check.name;
      if . then . as $object | judge($check) | if .message then ($object | subject($check.kind)) + . else . end
      elif $check.optional then empty
      else missing($check.release) end);

  def findings_on_object:
    . as $check
    | {object: label_of(.kind)} + (
        if .plural then object($check; .plural; .namespace)
        else fetch(.api; false;
          first(.resources[] | select(.kind == $check.kind and (.name | contains("/") | not))) // null
          | if . == null then unserved
            else object($check; .name; if .namespaced | not then "" elif $check.namespace == "" then "default" else $check.namespace end) end;
          unserved) end);

  # The workloads that a later `helm upgrade` added.
  def findings_on_release:
    . as $release | ("Deployment", "StatefulSet", "DaemonSet") as $kind | "\($kind | ascii_downcase)s" as $plural
    | list("/apis/apps/v1"; $plural; .namespace; .items[].metadata
        | select(.annotations["meta.helm.sh/release-name"] == $release.name
            and .annotations["meta.helm.sh/release-namespace"] == $release.namespace
            and .ownerReferences == null and .deletionTimestamp == null
            and (label_of($kind) as $it | all($release.workloads[]; . != $it)))
        | {kind: $kind, api: "/apis/apps/v1", plural: $plural, namespace, name, check: $kind} | findings_on_object);

  def findings:
    .name as $addon | .checks
    | (.objects[]? | findings_on_object), (.releases[]? | findings_on_release),
      (.waits[]? | {object: .resource, probe: ["kubectl", .resource, .namespace, .selector, .goal]}),
      .unwatched[]?, ($failed_probes[] | select(.addon == $addon))
    | .addon = $addon;

  [$addons[] | findings] as $found
| [$found[] | select(.message) | .message |= .[:600]] as $causes
| ([$causes[] | select(.cluster) | {object, message}] | unique[:1]) as $cluster
| ([$addons[] | . as $addon | [$causes[] | select(.addon == $addon.name and (.cluster | not))] | select(. != [])
    | {key: $addon.name, value: {
        state: (if any(.failed) then "failed" elif $elapsed >= $addon.timeout then "timeout" else "running" end),
        causes: (unique_by(.object) | sort_by(.failed | not)[:5] | map(del(.addon, .failed)))}}]
    | from_entries) as $amiss
| ([$found[] | select(.want)] | unique_by(.want)) as $wants
| all($wants[]; $answers[.want]) as $complete
| (if any($amiss[]; .state == "failed") then "failed"
   elif any($amiss[]; .state == "timeout") or ($cluster != [] and $elapsed >= $allowance) then "timeout"
   elif $amiss != {} or $cluster != [] or ($complete | not) then "running"
   else "ready" end) as $state
| ($status + {state: $state, causes: $cluster} | .addons |= map(. + $amiss[.name])
    | if $state == "running" then . else
        .notes = ([$found[] | select(.note) | {addon, object, message: .note}] | unique)
        | .unwatched = [$found[] | select(.unwatched) | {addon, object, reason: .unwatched}] end
    | if $state == "ready" then concluded($images) else . end) as $judged
| @sh "verdict=\($state) complete=\($complete) judged=\($judged | tojson)",
  @sh "wanted=\([([$wants[] | select(.apart | not).want] | select(. != []) | join(" ")), ($wants[] | select(.apart).want)] | join("\n"))",
  @sh "first_cause=\(first($amiss[].causes[0], $cluster[]) // "" | if . == "" then . else tojson end)",
  ($found[] | select(.probe) | @sh "add_probe \(.probe[0]) \(.addon) \(.object) \(.probe[1:])");

inputs | (try (look + "\n") catch @sh "cannot_look \(tostring)\n"), "\u0000"
