"""What `learn` does to addons.yaml."""

import random

import pytest
import yaml

from nodeimg.config.extra_images import add_extra_images
from nodeimg.config.load import load_config
from nodeimg.support.errors import NodeimgError
from nodeimg.support.progress import Progress

# What is added stands between « and ».
EDITS = [
    "«images:\n  extra:\n    - new:1\n»",
    "# Ours.\n---\n«images:\n  extra:\n    - new:1\n»",
    "kubernetes:   1.30  # pinned\n\n# The end.\n«images:\n  extra:\n    - new:1\n»",
    "vars:\n    a: 'b'«\nimages:\n    extra:\n        - new:1»",
    "---\nvars: {}\n«images:\n  extra:\n    - new:1\n»...\n",
    "# Top.\n«images:\n  extra:\n    - new:1\n»addons:\n  - name: a\n    script: |\n      true",
    "images:  # later\n«  extra:\n    - new:1\n»vars: {}\n",
    "images:\n  skip: [big/*]\n«  extra:\n    - new:1\n»\n# Variables\nvars: {}\n",
    "images:\n  extra:\n«    - new:1\n»  skip: []\n",
    "images:\n  extra:\n  -   old:1  # why\n«  -   new:1\n»  # Large\n  skip: []\n",
    "images:\n  extra:\n    - 'old:1'«\n    - 'new:1'»",
    'images:\n  extra: ["old:1"«, "new:1"»]  # why\n',
    "images:\n  extra: [«new:1»]\n",
    "images:\n  extra: [\n    old:1«,\n    new:1»,\n  ]\n",
    "images: {skip: [a]«, extra: [new:1]»}\n",
    "images: {«extra: [new:1]»}\n",
    '{\n  "kubernetes": "1.30"«,\n  "images": {"extra": ["new:1"]}»\n}\n',
    "vars: {a: &a old:1, b: ü😀}\nimages:\n  extra: &all\n    - *a\n«    - new:1\n»",
    "vars: {a: &a old:1}\nimages:\n  extra: [*a«, new:1»]\n",
    "vars: {a: &a {extra: [old:1]}}\nimages:\n  <<: *a\n«  extra:\n    - old:1\n    - new:1\n»",
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "addons.yaml"


def options(path):
    return load_config(str(path), progress=Progress()).images


def learn(path, *images):
    return add_extra_images(path, images, options(path))


@pytest.mark.parametrize("edit", EDITS)
def test_only_the_new_name_is_added_however_the_file_was_saved(path, edit):
    for ending, mark, encoding in [
        ("\n", "", "utf-8"),
        ("\r", "", "utf-8"),
        ("\r\n", "\ufeff", "utf-8"),
        ("\r\n", "\ufeff", "utf-16-le"),
    ]:
        head, added, tail = edit.replace("»", "«").split("«")
        ending = ending if "\n" in head + tail else "\n"
        path.write_bytes((mark + head + tail).replace("\n", ending).encode(encoding))

        assert learn(path, "new:1") == ["new:1"]

        expected = (mark + head + added + tail).replace("\n", ending)
        assert path.read_bytes().decode(encoding) == expected
        assert learn(path, "docker.io/library/new:1") == []


@pytest.mark.parametrize("text", ["images: ~\n", "images:\n  extra: null # none\n"])
def test_a_null_gives_way(path, text):
    path.write_text(text)
    learn(path, "a:1", "1:20", "no")
    assert options(path).extra == ("a:1", "1:20", "no")


def test_what_an_extended_file_covers_is_not_added_and_that_file_stays(path):
    base = "images: {extra: [a], local: [mine/*], skip: [big/*]}\n"
    path.with_name("base.yaml").write_text(base)
    path.write_text("extends: base.yaml\n")
    assert learn(path, "a:latest", "mine/b:1", "big/c:1", "d:1", "docker.io/d:1") == ["d:1"]
    assert options(path).extra == ("a", "d:1")
    assert path.with_name("base.yaml").read_text() == base


@pytest.mark.parametrize(
    "text",
    [
        "images: false\n",
        "images:\n  local: &all [a]\n  extra: *all\n",
        "images:\n  extra: &all [a]\n  local: *all\n",
    ],
)
def test_a_file_that_cannot_take_the_name_stays_as_it_is(path, text):
    path.write_text(text)
    with pytest.raises(NodeimgError, match=r"add these to `images.extra`:\s+- new:1"):
        learn(path, "new:1")
    assert path.read_text() == text


def test_a_link_stays_a_link_and_the_file_keeps_its_mode(path):
    (real := path.with_name("real.yaml")).write_text("")
    real.chmod(0o640)
    path.symlink_to(real)
    learn(path, "new:1")
    assert path.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_no_character_is_lost_in_any_layout(path):
    pick = random.Random(1).choice
    for _ in range(60):
        images = pick([{}, {"skip": ["a"]}, {"extra": []}, {"extra": ["a", "b:1"], "local": ["c"]}])
        config = {"vars": {"a": "b\n# c\n"}, **pick([{}, {"images": images}]), "addons": []}
        before = yaml.safe_dump(
            config,
            default_flow_style=pick([True, False, None]),
            default_style=pick([None, '"', "'"]),
            indent=pick([2, 4]),
            width=pick([20, 80]),
            sort_keys=pick([True, False]),
            explicit_start=pick([True, False]),
        )
        path.write_text(before)
        old = options(path).extra

        learn(path, "x:1", "y")

        after = iter(path.read_text())
        assert all(letter in after for letter in before)
        assert options(path).extra == (*old, "x:1", "y")
