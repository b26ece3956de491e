"""`inputs`, `boot`, `images`, durations, and the values that the build itself needs."""

import random
from pathlib import Path

import pytest

from nodeimg.support.duration import parse_duration


def test_inputs_and_boot_are_inherited_and_overridden(work):
    assert (work.load("addons: []").inputs, work.load().boot) == ({}, "quick")
    work.write(
        "org.yaml", "boot: stock\ninputs: {token: {default: a}, port: {default: 080}, key: }"
    )
    config = work.load("""
        extends: org.yaml
        vars: {zone: test}
        inputs: {token: {}, domain: {default: "example.${vars.zone}"}, empty: {default: ""}}
    """)
    expected = {"token": None, "port": "080", "key": None, "domain": "example.test", "empty": ""}
    assert (config.inputs, config.boot) == (expected, "stock")
    assert work.load("extends: org.yaml\nboot: ${vars.b}", vars={"b": "quick"}).boot == "quick"


def test_local_images_are_names_patterns_and_archives(work):
    for name in ("org/out/b.tgz", "org/out/a.tgz"):
        work.write(name, "")
    work.write("org/addons.yaml", "images: {local: [dist/app.tar, ./layout, 'out/*.tgz']}")
    images = work.load("""
        extends: org/addons.yaml
        images: {local: ["myorg/*:dev", "app:1.tar", a/b], volumes: ["m/*"], copy: [c]}
    """).images
    assert (images.local, images.volumes, images.copy) == (
        ("myorg/*:dev", "app:1.tar", "a/b"),
        ("m/*",),
        ("c",),
    )
    names = ("dist/app.tar", "layout", "out/a.tgz", "out/b.tgz")
    assert images.archives == tuple(Path("org", name) for name in names)


def test_the_last_replacement_of_an_image_wins_however_it_is_spelled(work):
    work.write("org.yaml", "images: {replace: {controller: a/old, web: ':v2', db: a/db}}")
    text = "extends: org.yaml\nimages: {replace: {docker.io/library/controller: a/new}}"
    assert dict(work.load(text, replace={"db": "b/db:1"}).images.replace) == {
        "docker.io/library/controller": "a/new",
        "web": ":v2",
        "db": "b/db:1",
    }
    assert work.problems(replace={"db": "B"})[0].startswith("--image: 'B' is not an image")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("boot: fast", "boot: 'fast' must be one of quick, stock"),
        ("inputs: [token]", "inputs: must be a mapping, not a list"),
        ("inputs: {domain: a.test}", "domain: {default: example.test}"),
        ("inputs:\n  a:\n    default:\xa0b", "no-break spaces"),
        ("inputs: {../a: {}}", "only letters, digits"),
        ("images: {local: ['out/*.tar']}", "no archive matches out/*.tar"),
        ("images: {replace: {a: 'b c'}}", "'b c' is not an image reference"),
        ("addons: [{manifests: a/, start: manul}]", "Did you mean manual?"),
        ("addons: [{manifests: a/, namespace: My_App}]", "'My_App' is not in the expected form"),
        ("addons: [{manifests: a/, timeout: 0s}]", "the timeout '0s' is no length of time"),
        ("addons: [{manifests: a/, timeout: 99w}]", "between a second and a year"),
        ("addons: [{manifests: a/, wait: [{ignore: a/b, selector: c}]}]", "or a `selector`"),
        ("addons: [{manifests: a/, wait: [{ignore: a, condition: B}]}]", "unknown key `condition`"),
        ("addons: [{name: a, script: {file: a.sh}}]", "`path` is missing"),
    ],
)
def test_a_mistake_is_named(work, text, expected):
    assert expected in "\n".join(work.problems(text))


@pytest.mark.parametrize("late", ["${input.a}", "${cluster.name}"])
@pytest.mark.parametrize(
    "text",
    [
        "base: 'X'",
        "inputs: {b: {default: 'X'}}",
        "images: {extra: ['X']}",
        "images: {skip: ['X']}",
        "images: {replace: {a: 'X'}}",
        "files: [{from: 'X', to: /etc/a}]",
        "files: [{from: addons.yaml, to: '/etc/X'}]",
        "addons: ['m/X.yaml']",
        "addons: [{url: 'https://a.test/a.yaml', headers: {A: 'X'}}]",
        "addons: [{name: a, helm: {chart: a, version: 'X'}}]",
        "addons: [{name: a, helm: {chart: a, valuesFiles: ['X']}}]",
        "addons: [{name: a, script: {path: 'X'}}]",
        "addons: [{manifests: a/, namespace: 'X'}]",
        "addons: [{manifests: a/, enabled: 'X'}]",
        "addons: [{manifests: a/, timeout: 'X'}]",
        "addons: [{manifests: a/, needs: ['X']}]",
        "addons: [{manifests: a/, patches: [{target: {name: 'X'}, patch: {a: b}}]}]",
    ],
)
def test_a_value_of_the_boot_is_refused_where_the_build_needs_it(work, text, late):
    (problem,) = work.problems(text.replace("X", late))
    assert f"{late} is filled at boot, but this value is needed for the build" in problem


@pytest.mark.parametrize(
    "text",
    [
        "files: [{from: 'URL', to: /etc/a}]",
        "addons: [{name: a, helm: {chart: a, valuesFiles: ['URL']}}]",
        "addons: [{manifests: a/, patches: [{path: 'URL'}]}]",
        "addons: [{name: a, script: {path: 'URL'}}]",
    ],
)
def test_a_url_where_a_file_belongs_is_refused_and_not_printed(work, text):
    (problem,) = work.problems(text.replace("URL", "https://me:hunter2@a.test/a?t=hunter2"))
    assert problem.startswith("addons.yaml:1: this takes the path of a local file, not a URL")
    assert "hunter2" not in problem


def test_a_malformed_address_is_not_printed(work):
    assert "hunter2" not in work.problems("addons: [{helm: {chart: a, repo: hunter2}}]")[0]


def test_durations_add_up_their_units():
    rng = random.Random(4)
    units = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
    for _ in range(200):
        counts = {unit: rng.randrange(1000) for unit in units if rng.random() < 0.5} or {"s": 0}
        text = "".join(f"{count}{unit}" for unit, count in counts.items())
        assert parse_duration(text) == sum(count * units[unit] for unit, count in counts.items())
    assert [parse_duration(text) for text in ("90", "1m30", "1h30m")] == [90, 90, 5400]
    for text in ("", "m", "-1", "1m1h", "1.5h", "5 m", "٣", "²", "1s\n", "9" * 5000):
        assert parse_duration(text) is None
