"""What `wait` and the final pass make of a cluster, in states that the test holds still."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest

from nodeimg.cluster.follow import follow
from nodeimg.plan.checks import unwatched
from nodeimg.support import node_paths
from nodeimg.support.duration import parse_duration
from tests.support.cli import run
from tests.support.controllers import Controllers, ago, conditions
from tests.support.custom_resources import crd, custom
from tests.support.kind import eventually
from tests.support.stacks import STACKS, config_map, inline, workload

POD = {"containers": [{"name": "app", "image": "app"}]}


@pytest.fixture
def world(node, namespace):
    return Controllers(node, namespace)


@pytest.fixture
def start(node, plan, namespace):
    """Starts an addon named `a`, and gives the plan's files."""

    def with_objects(*objects, **fields):
        files = plan(inline("a", *objects, namespace=namespace, **fields))
        node.bake(files)
        node.start()
        return files

    return with_objects


@pytest.fixture
def web(node, world, start):
    start(workload("Deployment", "web", POD))
    world.roll_out("web")
    assert node.finish()["state"] == "ready"


def look(node):
    """The exit code and the report of one look."""
    code, status = node.wait("--timeout", "0")
    return code, status["report"]


def until_applied(node):
    eventually(lambda: "the final pass" in node.log() or "all addons" in node.log())


def crashed(ran, since):
    ended = {
        "exitCode": 9,
        "reason": "Error",
        "startedAt": ago(since + ran),
        "finishedAt": ago(since),
    }
    return {"age": since, "restartCount": 2, "lastState": {"terminated": ended}}


def test_each_wait_looks_at_the_cluster(node, world, web):
    assert look(node) == (0, "All addons are ready.")

    world.end_containers()
    code, report = look(node)
    assert (code, "container app of the pod web is not running" in report) == (7, True)
    world.run_container("web")
    assert look(node)[0] == 0

    world.patch(world.deployment("web"), spec={"replicas": 0})
    assert look(node)[0] == 7
    counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
    world.set_status(world.deployment("web"), observedGeneration=2, **dict.fromkeys(counts, 0))
    code, report = look(node)
    assert (code, "web: is scaled to 0" in report) == (0, True)

    node.server.http.delete(world.deployment("web"))
    code, report = look(node)
    assert (code, "addon a failed" in report, "web: was deleted" in report) == (6, True, True)


def test_a_container_that_crashed_counts_once_it_has_held(node, world, web):
    world.run_container("web", **crashed(ran=20, since=10))
    code, report = look(node)
    assert (code, "has restarted 2 times, and last exited with status 9" in report) == (7, True)

    world.run_container("web", **crashed(ran=2, since=10))
    code, status = node.wait("--timeout", "0")
    assert (code, [note["addon"] for note in status["notes"]]) == (0, ["a"])
    assert "note: Deployment" in status["report"]


def test_an_end_that_the_nodes_restart_caused_is_no_crash(node, world, web):
    node.path("/etc/machine-id").touch()
    world.run_container("web", **crashed(ran=20, since=2))
    assert look(node) == (0, "All addons are ready.")


def test_a_restarted_pod_must_be_in_its_services_endpoints(node, world, web):
    http, pod = node.server.http, world.path("pods", "web")
    world.run_container("web", restartCount=1)
    world.set_status(pod, podIP="10.244.0.9", podIPs=[{"ip": "10.244.0.9"}])
    target = {"kind": "Pod", "uid": http.get(pod).json()["metadata"]["uid"]}
    slices = world.path("endpointslices", api="/apis/discovery.k8s.io/v1")
    http.post(slices, json={"metadata": {"name": "web"}, "addressType": "IPv4", "endpoints": []})
    for address, code in (("10.244.0.5", 7), ("10.244.0.9", 0)):
        world.patch(f"{slices}/web", endpoints=[{"addresses": [address], "targetRef": target}])
        assert look(node)[0] == code


def test_a_look_takes_as_many_requests_for_many_addons_as_for_few(node, plan, namespace):
    names = [f"{namespace}-{number}" for number in range(8)]
    web = workload("Deployment", "web", POD)
    node.bake(plan(*(inline(name, web, namespace=name, needs=[]) for name in names)))
    node.start()
    for name in names:
        Controllers(node, name).roll_out("web")
    assert (node.finish()["state"], look(node)[0]) == ("ready", 0)
    wanted = node.path("/run/nodeimg/addons/wanted").read_text()
    assert wanted == "/api/v1/pods /apis/apps/v1/deployments"


def test_a_kubelet_that_does_not_answer_keeps_its_addon_waiting(node, world, start):
    start(workload("Deployment", "web", POD))
    world.roll_out("web", node="elsewhere")
    eventually(lambda: "the kubelet of elsewhere does not answer" in node.log())
    assert look(node)[0] == 7


def test_an_addon_that_breaks_while_later_ones_run_fails_the_final_pass(
    node, plan, world, namespace
):
    later = {"name": "later", "script": f"kubectl -n {namespace} delete deployment web"}
    node.bake(plan(inline("a", workload("Deployment", "web", POD), namespace=namespace), later))
    node.start()
    world.roll_out("web")
    assert node.finish()["state"] != "ready"
    code, status = node.wait()
    assert (code, [addon["state"] for addon in status["addons"]]) == (6, ["failed", "ready"])


def test_a_job_that_succeeded_and_was_removed_stays_done(node, world, start):
    spec = {"template": {"spec": {**POD, "restartPolicy": "Never"}}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": spec}
    start(job, wait=[{"resource": "job/once", "condition": "SuccessCriteriaMet"}])
    path = world.path("jobs", "once", "/apis/batch/v1")
    world.set_status(path, startTime=ago(1), **conditions(SuccessCriteriaMet=True))
    assert node.finish()["state"] == "ready"
    node.server.http.delete(f"{path}?propagationPolicy=Background")
    assert look(node)[0] == 0


def test_an_entry_of_wait_is_checked_each_time(node, world, start):
    start(
        config_map("flag", up="yes"), wait=[{"resource": "cm/flag", "jsonpath": "{.data.up}=yes"}]
    )
    assert node.finish()["state"] == "ready"
    assert look(node)[0] == 0
    world.patch(world.path("configmaps", "flag"), data={"up": "no"})
    code, report = look(node)
    assert (code, "cm/flag: has not reached jsonpath={.data.up}=yes" in report) == (7, True)


def test_only_the_pods_that_mount_a_changed_secret_are_annotated(node, world, start):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}}
    start(secret, *(workload("Deployment", name, POD) for name in ("mounts", "other", "stuck")))
    projected = {"name": "v", "projected": {"sources": [{"secret": {"name": "tls"}}]}}
    world.roll_out("mounts", volumes=[projected])
    world.roll_out("other", volumes=[{"name": "v", "configMap": {"name": "tls"}}])
    world.patch(world.path("secrets", "tls"), stringData={"key": "filled"})

    def annotations(pod):
        return node.server.http.get(world.path("pods", pod)).json()["metadata"].get("annotations")

    assert list(eventually(lambda: annotations("mounts"))) == ["nodeimg/refreshed"]
    assert annotations("other") is None


def test_what_a_helm_upgrade_adds_is_waited_for(node, plan, world, namespace):
    chart = STACKS / "verdicts/chart"
    helm = {"chart": str(chart), "values": {"image": "app"}}
    node.bake(plan({"name": "a", "namespace": namespace, "helm": helm}))
    node.start()
    world.roll_out("first")
    assert node.finish()["state"] == "ready"

    where = ("--namespace", namespace, "--kubeconfig", node.server.kubeconfig)
    run("helm", "upgrade", "a", chart, "--reuse-values", "--set=name=second", *where)
    code, report = look(node)
    assert (code, "second: 0 of 1 pods are ready" in report) == (7, True)
    world.roll_out("second")
    code, report = look(node)
    assert (code, "first: is gone since Helm changed its release" in report) == (0, True)


def controller(group):
    rule = {"apiGroups": [group], "resources": ["*"], "verbs": ["update"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": [rule]}
    return {**role, "metadata": {"name": "controller"}}, workload("Deployment", "controller", POD)


GATEWAYS, OLM = "gateway.networking.k8s.io", "operators.coreos.com"
BALANCED = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "front"},
    "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
}
NEED_A_PROVIDER = [
    crd(GATEWAYS, "Gateway"),
    custom(GATEWAYS, "Gateway", "edge"),
    crd(OLM, "ClusterServiceVersion"),
    custom(OLM, "ClusterServiceVersion", "operator"),
    crd("quiet.example.com", "Thing", conditions="Known types are Ready and Synced."),
    custom("quiet.example.com", "Thing", "plain"),
    BALANCED,
]


def test_what_no_addon_can_make_ready_is_listed_and_not_waited_for(node, start):
    files = start(*NEED_A_PROVIDER)
    code, status = node.wait("--timeout", "30")
    assert code == 0
    assert [(e["addon"], e["object"], e["reason"]) for e in status["unwatched"]] == unwatched(files)
    assert {entry["object"].split()[0]: entry["reason"] for entry in status["unwatched"]} == {
        "Gateway": "no addon brings its controller",
        "ClusterServiceVersion": "no addon brings its controller",
        "Thing": "no addon brings its controller",
        "Service": "no addon gives it an address",
    }


def test_what_an_addon_can_make_ready_is_waited_for(node, world, start):
    role, deployment = controller(GATEWAYS)
    role["rules"][0]["apiGroups"] += [OLM, "quiet.example.com"]
    pool = crd("metallb.io", "IPAddressPool"), custom("metallb.io", "IPAddressPool", "pool")
    start(*NEED_A_PROVIDER, role, deployment, *pool)
    world.roll_out("controller")
    until_applied(node)
    report = look(node)[1]
    for words in ("is not Programmed", "operator: is Pending", "is not Ready", "has no address"):
        assert words in report

    def path(group, plural, name):
        return world.path(plural, name, f"/apis/{group}/v1")

    world.set_status(path(GATEWAYS, "gateways", "edge"), **conditions(Programmed=True))
    world.set_status(path(OLM, "clusterserviceversions", "operator"), phase="Succeeded")
    world.set_status(path("quiet.example.com", "things", "plain"), **conditions(Ready=True))
    world.set_status(world.path("services", "front"), loadBalancer={"ingress": [{"hostname": "a"}]})
    assert node.wait("--timeout", "30")[0] == 0

    world.set_status(path("quiet.example.com", "things", "plain"), **conditions(Stalled=True))
    assert node.wait()[0] == 6


def test_a_gateway_need_not_have_an_address_that_nothing_gives(node, world, start):
    start(*NEED_A_PROVIDER[:2], *controller(GATEWAYS))
    world.roll_out("controller")
    path = world.path("gateways", "edge", f"/apis/{GATEWAYS}/v1")
    world.set_status(path, **conditions(Programmed="AddressNotAssigned"))
    code, status = node.wait("--timeout", "30")
    assert (code, status["unwatched"][0]["reason"]) == (0, "no addon gives it an address")


def test_a_claim_needs_its_class_but_no_consumer(node, start, namespace):
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {
            "storageClassName": namespace,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Mi"}},
        },
    }
    start(claim, timeout="1s")
    code, status = node.wait()
    assert (code, f"its StorageClass {namespace} does not exist" in status["report"]) == (7, True)
    lazy = {"provisioner": "example.com/a", "volumeBindingMode": "WaitForFirstConsumer"}
    classes = "/apis/storage.k8s.io/v1/storageclasses"
    node.server.http.post(classes, json={"metadata": {"name": namespace}, **lazy})
    assert look(node)[0] == 0


def test_wait_ends_when_its_client_goes(node, start):
    def waits():
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                found += [path] * (f"{node.path(node_paths.WAIT)}\0" in path.read_text())
            except OSError:
                continue
        return found

    start(workload("Deployment", "web", POD))
    with closing(follow(node.node, None)) as statuses:
        next(statuses)
        assert waits()
    eventually(lambda: not waits(), 10)


@pytest.mark.parametrize("text", ["0", "0s", "0w0d0h0m1", "", "s", "1s1m", "1.5", "-1", "1 m"])
def test_durations_have_one_grammar(node, plan, text):
    node.bake({})
    began = time.monotonic()
    result = node.exec(node_paths.WAIT, "--json", f"--timeout={text}", check=False)
    if (seconds := parse_duration(text)) is None:
        assert (result.returncode, "takes a duration" in result.stderr) == (2, True)
    else:
        assert json.loads(result.stdout)["state"] == "timeout"
        assert time.monotonic() - began >= seconds


@pytest.mark.parametrize("trusted", [True, False])
def test_a_webhook_is_called_at_its_address_with_its_bundle(node, plan, tmp_path, trusted):
    """The API server stands in for the webhook's pod, under a name that its certificate has."""
    node.run(plan(inline("a", config_map("a"))))
    bundle = node.path("/run/nodeimg/addons/certificate-authority").read_text()
    if not trusted:
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
        bundle = run(*make.split(), "-keyout", tmp_path / "key").stdout
    script = (
        'source "$1/common.sh"; load_libraries; probe_webhook hook "${@:2}" || echo "$complaint"'
    )
    where = "kubernetes.default.svc:" + node.server.url.rpartition(":")[2]
    lib = node.path(f"{node_paths.ADDONS}/lib")
    said = node.exec("bash", "-uc", script, "bash", lib, where, "127.0.0.1", bundle).stdout
    assert said == "" if trusted else "the webhook hook does not answer: curl: (60)" in said
