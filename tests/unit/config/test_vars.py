import random

import pytest

from nodeimg.support.errors import InvalidInput, Location
from nodeimg.support.placeholders import substitute

AT = Location("a.yaml", 1)
VARS = {"n": 3, "on": True, "s": "a: ${vars.n}", "map": {"k": [1]}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${vars.n}", 3),
        ("${vars.n}${vars.on}", "3true"),
        ("${vars.s}", "a: ${vars.n}"),
        ({"k${vars.n}": ["${vars.map.k}"]}, {"k3": [[1]]}),
        ("$${vars.n} $${vars.none}", "${vars.n} ${vars.none}"),
        *((same, same) for same in ("$HOME ${X} $${X} $$", "${cluster.name} $${cluster.other}")),
    ],
)
def test_only_vars_are_filled(value, expected):
    assert substitute(value, VARS, AT) == expected


def test_every_unknown_name_is_reported():
    with pytest.raises(InvalidInput) as caught:
        substitute(["${vars.mpa}", "${cluster.nodeIp}", "x${vars.map}"], VARS, AT)
    first, second, third = caught.value.problems
    assert "Did you mean ${vars.map}?" in first.remedy
    assert "Did you mean ${cluster.nodeIP}?" in second.remedy
    assert "cannot be part of a string" in third.message


def test_any_value_arrives_as_it_is():
    rng = random.Random(3)
    pieces = ["$", "{", "}", "${vars.v}", "\\1", "\n", ": ", '"', "é", "${cluster.x}"]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=6))
        assert substitute({"a": "<${vars.v}>"}, {"v": text}, AT) == {"a": f"<{text}>"}


def vars_of(work, declared, *sets):
    return work.load(f"vars: {declared}\naddons: [a.yaml]", sets=sets).addons[0].vars


def test_numbers_that_would_change_stay_text(work):
    found = vars_of(
        work, "{a: 1.30, b: 007, c: 1.5, d: 1e3}", "e=1.30", "f=2", "g=no", "h=", "i=a=b"
    )
    assert list(found.values()) == ["1.30", "007", 1.5, "1e3", "1.30", 2, "no", "", "a=b"]


def test_set_follows_the_declared_type_and_reaches_into_mappings(work):
    found = vars_of(work, "{s: x, b: true, m: {j: 1, k: 1}}", "s=2", "b=no", "m.k=true")
    assert found == {"s": "2", "b": False, "m": {"j": 1, "k": True}}


def test_set_wins_over_the_addon_which_wins_over_the_file(work):
    config = work.load(
        """
        vars: {a: file, b: file, c: file, all: "${vars.a} ${vars.b} ${vars.c} ${cluster.name}"}
        addons: [{name: s, script: "${vars.all}", vars: {b: addon, c: addon}}]
        """,
        sets=["c=set"],
    )
    assert config.addons[0].script == "file addon set ${cluster.name}"


def test_variables_switch_and_shape_addons(work):
    work.write(
        "addons.yaml",
        """
        kubernetes: ${vars.k8s}
        vars: {k8s: 1.30, extra: false, ns: shop}
        addons:
          - {manifests: a.yaml, enabled: "${vars.extra}", namespace: "${vars.ns}"}
        """,
    )
    assert work.load().addons == ()
    config = work.load(sets=["extra=true", "k8s=1.34"])
    assert (config.addons[0].namespace, config.base.kubernetes[:4]) == ("shop", "1.34")
    assert "addons.yaml:4: addons[0].enabled" in work.problems(sets=["extra=maybe"])[0]
    assert "addons.yaml:4: addons[0].namespace" in work.problems(sets=["extra=true", "ns=A B"])[0]


def test_circles_and_doubling_are_refused(work):
    assert "in a circle" in work.problems({"vars": {"a": "${vars.b}", "b": "x${vars.a}"}})[0]
    doubling = {f"v{n + 1}": f"${{vars.v{n}}}" * 2 for n in range(60)}
    assert "1 MiB" in work.problems({"vars": {"v0": "x", **doubling}})[0]


def test_a_faulty_set_is_refused_or_warned_of(work):
    assert work.problems("", sets=["secret"]) == ["--set takes NAME=VALUE | "]
    vars_of(work, "{domain: a}", "domian=b", "other=c")
    assert work.progress.said == ["--set domian is not under `vars`. Did you mean domain?"]
