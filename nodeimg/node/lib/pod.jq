# From a list of pods, the one that best explains $cause: its name, the kubelet's words, and where
# its log and warnings are.

def words: [.reason, .message | select(. != null and . != "")] | join(": ");
def ending: "exited with status \(.exitCode) (\(words))";
def warnings($name): "events?fieldSelector=" + ("type=Warning,involvedObject.name=\($name)" | @uri);

def troubled_container:
  first(.status.initContainerStatuses[]?, (.status.containerStatuses // [] | sort_by(-.restartCount)[])
    | select(((.ready | not) or .restartCount > 0) and .state.terminated.exitCode != 0)) // null;

def container_words:
  "container \(.name) " + ([
    (.state.terminated // empty | ending),
    (.lastState.terminated.message as $told | .state.waiting // empty
      | "is waiting (\(if .message == $told then .reason else words end))"),
    (select(.state.running) | if .ready then "is running again" else "is running but not ready" end),
    (select(.state.terminated | not) | .lastState.terminated // empty | "last \(ending)")
  ] | join(", and "));

[.items[]? | select(.status.phase != "Succeeded")
  | select(troubled_container or all(.status.conditions[]?; .type != "Ready" or .status != "True"))]
| max_by(.metadata.creationTimestamp)
| if . == null then {events: warnings($cause.object | split("/")[-1])}
  else .metadata.name as $name | troubled_container as $container
    | {name: $name, events: warnings($name)}
      + if $container == null
        then {message: (first(.status.conditions[]? | select(.status == "False")) // .status | words)}
        else {
          message: ($container | container_words),
          log: ("pods/\($name)/log?container=\($container.name)&tailLines=15&limitBytes=8000"
            + "&previous=\($container.state.running != null and $container.restartCount > 0)")
        } end
  end
