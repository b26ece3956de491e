import random
from pathlib import Path

import pytest

from nodeimg.config.stray_variables import refuse_unused
from nodeimg.config.vars import parse_sets
from nodeimg.support.errors import InvalidInput, Location, NodeimgError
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
    return work.load(f"vars: {declared}\naddons: [a.yaml]", vars=parse_sets(sets)).addons[0].vars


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
        vars=parse_sets(["c=set"]),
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
    config = work.load(vars=parse_sets(["extra=true", "k8s=1.34"]))
    assert (config.addons[0].namespace, config.base.kubernetes[:4]) == ("shop", "1.34")
    (problem,) = work.problems(vars=parse_sets(["extra=maybe"]))
    assert problem.startswith("--set extra: addons[0].enabled: 'maybe' is not in the expected form")
    assert "(used at addons.yaml:4)" in problem
    (problem,) = work.problems(vars=parse_sets(["extra=true", "ns=A B"]))
    assert problem.startswith("--set ns: addons[0].namespace: 'A B' is not")


def test_a_callers_values_keep_their_types(work):
    given = {"s": 2, "c": "3", "m.k": [Path("a/b"), None], "b": "true"}
    config = work.load("vars: {s: x, c: 1, m: {j: 1}}\naddons: [a.yaml]", vars=given)
    assert config.addons[0].vars == {
        "s": 2,
        "c": "3",
        "m": {"j": 1, "k": ["a/b", None]},
        "b": "true",
    }
    for bad in ({"a": object()}, {"a": float("nan")}, {"a b": 1}, {1: 1}):
        assert "variable" in work.problems(vars=bad)[0]


def test_a_number_serves_where_text_is_wanted(work):
    (addon,) = work.load("""
        vars: {c: 2024}
        addons: [{manifests: a.yaml, namespace: "${vars.c}", needs: ["${vars.c}"]}]
    """).addons
    assert (addon.namespace, addon.needs, addon.vars["c"]) == ("2024", ("2024",), 2024)


def test_circles_and_doubling_are_refused(work):
    assert "in a circle" in work.problems({"vars": {"a": "${vars.b}", "b": "x${vars.a}"}})[0]
    doubling = {f"v{n + 1}": f"${{vars.v{n}}}" * 2 for n in range(60)}
    assert "1 MiB" in work.problems({"vars": {"v0": "x", **doubling}})[0]


def test_a_faulty_set_is_refused(work):
    with pytest.raises(NodeimgError, match=r"^--set takes NAME=VALUE$"):
        parse_sets(["secret"])
    (problem,) = work.problems("vars: {db: {port: 1}}", vars=parse_sets(["db=x"]))
    assert problem.startswith("--set db: db is a mapping")


def judge(work, text, *names, manifests=()):
    config = work.load(text, vars=dict.fromkeys(names, "x"))
    refuse_unused(config.stray_variables, manifests, work.progress)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("domian", "Did you mean domain?"),
        ("db.prot", "Did you mean db.port?"),
        ("image_tga", "Did you mean image_tag?"),
        ("escaped", "Leave it out."),
    ],
)
def test_a_name_that_is_neither_declared_nor_used_is_refused(work, name, remedy):
    work.write("off/a.yaml", "a: ${vars.other}")
    text = "vars: {domain: a, db: {port: 1}}\naddons: [a.yaml, {manifests: off/, enabled: false}]"
    with pytest.raises(NodeimgError) as caught:
        judge(work, text, name, manifests=[b"${vars.image_tag} $${vars.escaped} ${vars.db.port}"])
    assert str(caught.value).startswith(f"--set {name}: this variable is neither declared nor used")
    assert remedy in str(caught.value)


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    "addon",
    [
        {"manifests": "m/", "vars": {"v": 1}},
        {"manifests": "m/"},
        {"manifests": ["m/*.yaml"]},
        {"manifests": [{"a.yaml": "a: ${vars.v}"}]},
        {"manifests": "plain.yaml", "patches": [{"path": "m/uses.yaml"}]},
        {"helm": {"chart": "c/c", "valuesFiles": ["m/uses.yaml"]}},
        {"script": {"path": "m/uses.yaml"}},
        {"manifests": "https://example.test/a.yaml"},
        {"kustomize": "k"},
    ],
)
def test_a_use_counts_wherever_it_is_and_even_in_an_addon_that_is_off(work, addon, enabled):
    uses = work.write("m/uses.yaml", "a: ${vars.v}").read_bytes()
    work.write("plain.yaml", "a: b")
    work.write("k/kustomization.yaml", "resources: [../m]")
    fetched = [uses] if enabled and set(addon) in ({"manifests"}, {"kustomize"}) else []
    judge(work, {"addons": [{"name": "a", "enabled": enabled, **addon}]}, "v", manifests=fetched)
    assert work.progress.said == []


def test_a_near_miss_warns_where_an_addon_that_is_off_cannot_be_read(work):
    text = "vars: {domain: a}\naddons: [{manifests: 'https://a.test/b.yaml', enabled: false}]"
    judge(work, text, "domian")
    assert work.progress.said == ["--set domian is unused, unless by b. Did you mean domain?"]
