import socket

from tests.support.cli import nodeimg
from tests.support.validation import crd, obj, pod, validate, write

CONFIG = {"kubernetes": "1.34", "addons": ["app.yaml"]}


def test_prints_the_images_and_candidates_ready_to_paste_and_writes_nothing(tmp_path):
    write(tmp_path, {"addons.yaml": CONFIG, "app.yaml": pod({"args": ["--image=org/a:1"]})})
    printed = nodeimg("validate", cwd=tmp_path, env={"DOCKER_HOST": "unix:///nowhere"}).stdout
    assert "Images to preload:\n  app:1\n" in printed
    assert "  images:\n    extra:\n      - org/a:1\n" in printed
    assert printed.endswith(": 1 object in 1 addon.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["addons.yaml", "app.yaml"]


def test_json_gives_each_problem_in_parts(tmp_path):
    write(tmp_path, {"addons.yaml": CONFIG, "app.yaml": [obj(dta={}), pod()]})
    code, result = validate(cwd=tmp_path)
    assert (code, result["valid"], result["objects"], result["images"]) == (1, False, 2, ["app:1"])
    assert result["problems"] == [
        {
            "severity": "error",
            "file": "app.yaml",
            "line": 2,
            "object": "ConfigMap default/a",
            "field": "dta",
            "message": "is not a known field",
            "remedy": "Did you mean data?",
        }
    ]


def test_json_has_the_same_keys_when_the_config_is_at_fault(tmp_path):
    code, result = validate("--addons", "-", cwd=tmp_path, input="adons: []\n")
    assert (code, result["objects"], result["images"], result["imageCandidates"]) == (1, 0, [], [])
    assert [problem["line"] for problem in result["problems"]] == [1]


def test_a_server_that_is_down_has_its_own_exit_code_and_hides_no_other_fault(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        addons = ["app.yaml", f"http://127.0.0.1:{closed.getsockname()[1]}/a.yaml"]
        write(tmp_path, {"addons.yaml": {**CONFIG, "addons": addons}, "app.yaml": obj(dta={})})
        code, result = validate("--offline", cwd=tmp_path)
    assert code == 3
    assert sorted(problem["file"] for problem in result["problems"]) == ["addons.yaml", "app.yaml"]


def test_an_unchanged_run_recalls_its_result_and_any_change_is_seen(check, monkeypatch):
    def manifest(word):
        return [pod({"image": "app"}), obj(data={"a": word * 100_000}, metadata={"namespace": "x"})]

    first = check(manifest("a"), vars={"unused": 1})
    with monkeypatch.context() as patch:
        patch.delattr("nodeimg.bundle.assemble.assemble")
        assert check(manifest("a"), vars={"unused": 1}) == first
    assert check(manifest("a"), vars={"unused": 2}) == first
    assert check(manifest("b")).bundle.files != first.bundle.files
    assert check(manifest("a"), {"namespace": "x"}).warnings == [] != first.warnings
    assert check(manifest("a"), images=False).images == [] != first.images


def test_a_large_crd_that_passed_is_checked_again_once_it_changes(check):
    fields = {"description": "x" * 70_000}
    assert check(crd(fields)).errors == []
    for other in ("a", "b"):
        faulty = crd({**fields, "type": "objet"})
        assert "Did you mean object?" in check([faulty, obj(name=other)]).error


def test_a_variable_that_is_not_utf_8_is_refused(tmp_path):
    write(tmp_path, {"addons.yaml": CONFIG, "app.yaml": obj(data={"a": "${vars.a}"})})
    code, result = validate("--set", "a=\udcff", cwd=tmp_path)
    assert (code, result["problems"][0]["message"]) == (2, "the value of --set a is not UTF-8")


def test_it_says_which_objects_are_not_watched(tmp_path):
    addons = [{"manifests": ["app.yaml"], "wait": [{"ignore": "pod/a"}]}]
    write(tmp_path, {"addons.yaml": {**CONFIG, "addons": addons}, "app.yaml": pod()})
    (listed,) = validate(cwd=tmp_path)[1]["unwatched"]
    assert (listed["addon"], listed["object"]) == ("app", "Pod default/a")
    printed = nodeimg("validate", cwd=tmp_path).stdout
    assert f"not watched for readiness:\n  Pod default/a: {listed['reason']}\n" in printed
