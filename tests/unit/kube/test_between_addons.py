from tests.support.charts import chart
from tests.support.validation import crd, obj, pod, widget


def namespaces(bodies):
    return {body["kind"]: body["metadata"].get("namespace") for body in bodies}


def test_an_addons_namespace_goes_to_namespaced_objects_only_and_is_created(check):
    objects = [
        obj(),
        obj("ServiceAccount", metadata={"namespace": "kube-system"}),
        obj("ClusterRole", "a", "rbac.authorization.k8s.io/v1", metadata={"namespace": "shop"}),
        crd({}, scope="Cluster"),
        widget(),
    ]
    checked = check(objects, {"namespace": "shop"})
    assert namespaces(checked.baked()) == {
        "Namespace": None,
        "ConfigMap": "shop",
        "ServiceAccount": "kube-system",
        "ClusterRole": None,
        "CustomResourceDefinition": None,
        "Widget": None,
    }
    assert checked.bundle.addons[0].objects == 5


def test_a_namespace_that_a_manifest_defines_is_not_made_again(project):
    files = {"a.yaml": obj(), "b.yaml": obj("Namespace", "shop", metadata={"labels": {"a": "b"}})}
    first = {"name": "a", "manifests": ["a.yaml"], "namespace": "shop"}
    assert namespaces(project(files, [first, "b.yaml"]).baked("a")) == {"ConfigMap": "shop"}
    early = project(files, [{**first, "phase": "pre-network"}, "b.yaml"])
    assert "Namespace" in namespaces(early.baked("a"))


def test_a_namespace_that_nothing_creates_is_one_warning(check):
    objects = [obj(name=name, metadata={"namespace": "shop"}) for name in "ab"]
    assert "no addon creates the namespace shop" in check(objects).warning


def test_identical_repeats_go_to_the_addon_that_is_applied_first(project):
    files = {"a.yaml": obj(), "b.yaml": obj(metadata={"namespace": "default"})}
    checked = project(files, [{"name": "a", "manifests": ["a.yaml"], "needs": ["b"]}, "b.yaml"])
    assert (len(checked.baked("a")), len(checked.baked("b"))) == (0, 1)


def test_different_repeats_name_both_places_and_the_field(project):
    said = project({"a.yaml": obj(data={"k": "1"}), "b.yaml": obj(data={"k": "2"})}).warning
    assert "b.yaml:1: ConfigMap default/a: is also defined at a.yaml:1, with another data.k" in said


def test_the_later_form_of_a_repeat_counts_even_if_the_addons_run_side_by_side(project):
    files = {"a.yaml": obj(data={"k": "1"}), "b.yaml": obj(data={"k": "2"})}
    side_by_side = ["a.yaml", {"name": "b", "manifests": ["b.yaml"], "needs": []}]
    assert [body["data"]["k"] for body in project(files).baked()] == ["1", "2"]
    assert [body["data"]["k"] for body in project(files, side_by_side).baked()] == ["2"]


def charts(*names):
    return [{"name": name, "helm": {"chart": f"./{name}"}} for name in names]


def test_the_first_crd_in_a_crds_folder_counts_and_judges_the_resources(project, tools):
    old, new = (crd({"properties": {"size": {"type": kind}}}) for kind in ("integer", "string"))
    files = chart("one", crds=[old]) | chart("two", widget(size=1), crds=[new])
    checked = project(files, charts("one", "two"))
    assert "That one counts: Helm skips a CRD in crds/" in checked.warning
    assert [body["spec"] for body in checked.baked()] == [old["spec"], {"size": 1}]
    assert "spec.size: must be a string" in project({}, charts("two", "one")).error


def test_a_chart_cannot_bring_another_form_of_an_object_that_is_there(project, tools):
    files = chart("one", obj(data={"k": "1"})) | chart("two", obj(data={"k": "2"}))
    assert (
        "Helm refuses an object that is already there" in project(files, charts("one", "two")).error
    )


def test_a_manifest_may_hold_only_what_it_changes_in_a_charts_object(project, tools):
    change = obj("Pod", spec={"containers": [{"name": "c0", "args": ["a"]}]})
    files = chart("one", pod()) | {"b.yaml": change}
    assert "This one counts" in project(files, [*charts("one"), "b.yaml"]).warning
    side_by_side = [*charts("one"), {"name": "b", "manifests": ["b.yaml"], "needs": []}]
    (merged,) = project(files, side_by_side).baked()
    assert merged["spec"] == pod({"args": ["a"]})["spec"]


def test_a_manual_addon_keeps_nothing_that_another_needs(project):
    files = {"a.yaml": obj(), "b.yaml": obj()}
    addons = [
        {"name": n, "manifests": [f"{n}.yaml"], "namespace": "shop", "needs": []} for n in "ab"
    ]
    addons[0]["start"] = "manual"
    assert len(project(files, addons).baked("b")) == 2
    addons[1]["start"] = "manual"
    checked = project(files, addons)
    assert [len(checked.baked(name)) for name in "ab"] == [2, 2]


def test_objects_with_generated_names_are_not_repeats(check):
    unnamed = obj(name=None, metadata={"generateName": "a-"})
    assert len(check([unnamed, unnamed]).baked()) == 2


def test_faults_of_every_stage_come_in_one_run(project):
    files = {"a.yaml": "a: [", "b.yaml": obj(dta={}), "c.yaml": obj(name="c")}
    addons = [
        "a.yaml",
        {"name": "b", "manifests": ["b.yaml"], "needs": ["c", "nothing"]},
        {"name": "c", "manifests": ["c.yaml"], "needs": ["b"]},
        "gone.yaml",
    ]
    checked = project(files, addons)
    for cause in ("not valid YAML", "Did you mean data?", "cycle", "'nothing'", "does not exist"):
        assert sum(cause in error for error in checked.errors) == 1, cause
    assert checked.bundle.files == {}
