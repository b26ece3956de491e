import resource

import pytest

from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml.documents import load_documents
from tests.support.cli import nodeimg
from tests.support.validation import write

HEAD = b"apiVersion: example.com/v1\nkind: T\nmetadata: {name: a}\n"
CAP = 512 << 20


def aliases(leaf, levels):
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels)]
    return HEAD + "\n".join([f"a0: &a0 {leaf}", *lines]).encode()


EXCESS = {
    "size": (lambda: HEAD + b"#" * (64 << 20), "64 MiB"),
    "nesting": (lambda: HEAD + b"a: " + b"[" * 1_000_000, "200 levels"),
    "nesting in JSON": (lambda: b'{"a":' * 1_000_000, "200 levels"),
    "objects": (lambda: b"---\na: 1\n" * 2_000_000, "20,000"),
    "objects in a List": (lambda: b"kind: List\nitems:\n" + b"- {}\n" * 20_001, "20,000"),
    "empty documents": (lambda: b"---\n" * 10_000_000, "200,000 YAML documents"),
    "a flow list": (lambda: HEAD + b"a: [" + b"1," * 25_000_000 + b"]", "keys and values"),
    "aliases": (lambda: aliases("text", 12), "aliases expand beyond 64 MiB"),
    "aliases of nothing": (lambda: aliases("[]", 12), "aliases expand beyond 64 MiB"),
    "aliases in many documents": (lambda: b"\n---\n".join([aliases("[]", 6)] * 50), "aliases"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


@pytest.mark.parametrize("case", EXCESS)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path, case):
    make, limit = EXCESS[case]
    write(tmp_path, {"addons.yaml": "addons: [big.yaml]", "big.yaml": make()})
    result = nodeimg("validate", cwd=tmp_path, check=False, preexec_fn=cap_memory)
    (tmp_path / "big.yaml").unlink()
    assert result.returncode == 1
    assert limit in result.stderr


@pytest.mark.parametrize("start", [b"a: ", b'{"a": '])
def test_nesting_is_taken_up_to_the_limit(start):
    def nested(levels):
        end = b"}" if start.startswith(b"{") else b""
        return load_documents(
            start + b"[" * (levels - 1) + b"]" * (levels - 1) + end, Location("a")
        )

    assert nested(200)
    with pytest.raises(NodeimgError, match="200 levels"):
        nested(201)


def test_the_deepest_object_goes_through_variables_patches_and_the_plan(check):
    deep = b"a: " + b"{a: " * 199 + b"'${vars.a}'" + b"}" * 199
    operations = [{"op": "copy", "from": "/a", "path": "/b"}]
    addon = {"vars": {"a": "x"}, "patches": [{"target": {"kind": "T"}, "patch": operations}]}
    (body,) = check(HEAD + deep, addon).baked()
    assert body["a"] == body["b"]


def test_aliases_cannot_nest_past_the_limit():
    lines = [f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(300)]
    with pytest.raises(NodeimgError, match="200 levels"):
        load_documents("\n".join(["a0: &a0 x", *lines]).encode(), Location("a"))


def test_objects_are_counted_over_all_addons(project, monkeypatch):
    monkeypatch.setattr("nodeimg.support.limits.MAX_OBJECTS", 3)
    two = b"---\n".join([HEAD, HEAD])
    with pytest.raises(NodeimgError, match=r"addons\.yaml:3: brings the number of objects above 3"):
        project({"one.yaml": two, "two.yaml": two})
