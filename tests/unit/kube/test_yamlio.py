import json
import random

import pytest
import yaml

from nodeimg.kube.fields import walk
from nodeimg.support.errors import Location, NodeimgError
from nodeimg.support.yaml.documents import load_documents
from tests.support.cli import run

AT = Location("a.yaml")


def load(text):
    (document,) = load_documents(text.encode(), AT)
    return document


def refusal(data):
    with pytest.raises(NodeimgError) as caught:
        load_documents(data, AT)
    return str(caught.value)


def test_reads_and_bakes_each_case_as_kubectl_read_it(corpus, check):
    cases = json.loads((corpus / "yaml-cases.json").read_text())
    assert len(cases) == 55
    for case in cases:
        checked = check(case["yaml"].encode())
        spec = None if checked.errors else checked.baked()[0]["spec"]
        expected = case["kubectl_spec"]
        if expected is not None:
            assert json.dumps(load(case["yaml"]).value["spec"]) == json.dumps(expected), case[
                "case"
            ]
            # A null field is one that is not set, and is not baked.
            expected = {key: value for key, value in expected.items() if value is not None}
        assert json.dumps(spec) == json.dumps(expected), case["case"]


def test_seeded_scalars_mean_what_they_mean_to_kubectl(tools):
    rng = random.Random(1)
    words = {"".join(rng.choices("00112789_.eExXob+-", k=rng.randint(1, 6))) for _ in range(4000)}
    words |= {"9223372036854775807", "9223372036854775808", "-9223372036854775809", "1" * 30}
    words |= {"0x" + "f" * 17, "TRUE", "tRUE", "Null", "!!str 1", "!!float 1", '!!int "1"', "! 1"}
    words |= {"!!binary YQ==", "!other 1", "{1.5: a, 0x10: b, no: c}", "{<<: [{a: 1}, {a: 2}]}"}
    words = sorted(words - {"-"})
    text = "apiVersion: x.io/v1\nkind: T\nmetadata: {name: a}\nspec:\n"
    text += "".join(f"- {word}\n" for word in words)
    printed = run("kubectl", "label", "--local", "-f-", "a=b", "-ojson", input=text).stdout
    theirs, ours = json.loads(printed)["spec"], load(text).value["spec"]
    for word, their, our in zip(words, theirs, ours, strict=True):
        assert (float(their) if isinstance(our, float) else their) == our, word


def random_value(rng, depth=0):
    if depth > 3 or rng.random() < 0.4:
        return rng.choice([None, True, 7, -1.5, "", "text", "two\nlines", "é😀", "a: b", "010"])
    if rng.random() < 0.5:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {f"k{rng.random()}": random_value(rng, depth + 1) for _ in range(rng.randrange(4))}


def test_any_value_survives_yaml_and_json_and_each_key_has_its_line():
    rng = random.Random(2)
    for _ in range(150):
        value = {"top": random_value(rng)}
        for text in (yaml.safe_dump(value), json.dumps(value, indent=1, ensure_ascii=False)):
            document = load(text)
            assert document.value == value
            for path, _ in walk(value):
                if path and isinstance(path[-1], str):
                    assert path[-1] in text.split("\n")[document.line_of(path) - 1]


def test_damaged_text_gives_a_message_and_never_another_exception():
    rng = random.Random(3)
    clean = b'a: &x {b: [1, "c"], <<: {d: !!int 2}}\ne: *x\nf: |\n  g\n---\n{"h": 1e3}\n'
    refused = 0
    for _ in range(3000):
        data = bytearray(clean[rng.choice([0, clean.index(b'{"h')]) :])
        for _ in range(2):
            data[rng.randrange(len(data))] = rng.choice(b"\0\t\n \"'*&!{}[]:,-?%\\\xff")
        try:
            for document in load_documents(bytes(data), AT):
                assert document.line_of(("a", "b", 0)) >= 1
        except NodeimgError:
            refused += 1
    assert 0 < refused < 3000


def test_keeps_the_text_of_a_scalar_and_counts_lines_from_the_start_given():
    (document,) = load_documents(b"# note\nv: &v 1.30\nw: [*v]\n", Location("a.yaml", 10))
    assert (document.value["v"], document.text_of(["v"])) == (1.3, "1.30")
    assert (document.text_of(["w", 0]), document.text_of(["w", 1])) == ("1.30", None)
    assert (document.line, document.line_of(["w", 5, "x"])) == (11, 12)


def test_an_alias_is_a_copy():
    value = load("a: &a {k: [1]}\nb: *a\n").value
    value["a"]["k"].append(2)
    assert value["b"] == {"k": [1]}


def test_reads_a_stream_of_json_objects():
    documents = load_documents(b'{"a": 1}\n\n{"a": 2}', AT)
    assert [(d.value, d.line) for d in documents] == [({"a": 1}, 1), ({"a": 2}, 3)]


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"a:\n\tb: 1\n", 2, "spaces, not tabs"),
        (b"a: 1\nb: 'open\nc: 2\n", 2, "end of stream"),
        (b"a: 1\nb: caf\xe9 au lait\n", 2, "Save it as UTF-8"),
        (b"a: 1\n<<<<<<< HEAD\nb: 1\n", 2, "merge conflict"),
        (b"a: 1\nb: {{ .Values.b }}\n", 2, "unrendered"),
        (b"a: .inf\n", 1, "no infinity"),
        (b'{"a": "\\ud83d"}', 1, "invalid Unicode"),
        (b"a: &a [*a]\n", 1, "no anchor"),
    ],
)
def test_a_fault_has_its_line_and_its_cause(data, line, cause):
    assert refusal(data).startswith(f"a.yaml:{line}: ")
    assert cause in refusal(data)
