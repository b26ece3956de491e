from tests.support.validation import crd, obj, widget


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
    error = project({"a.yaml": obj(data={"k": "1"}), "b.yaml": obj(data={"k": "2"})}).warning
    assert (
        "b.yaml:1: ConfigMap default/a: is also defined at a.yaml:1, with another data.k" in error
    )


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
