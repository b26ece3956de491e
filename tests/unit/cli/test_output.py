import random
import unicodedata

import click
import pytest

from nodeimg.api.results import as_json
from nodeimg.cli.output import format_problem, human_size, printable
from nodeimg.support.errors import Location, Problem


@pytest.fixture
def on_github(monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")


def lines(problem):
    return click.unstyle(format_problem(problem)).split("\n")


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0 B"),
        (999, "999 B"),
        (1000, "1.0 kB"),
        (99_990, "100 kB"),
        (999_600, "1.0 MB"),
        (537_000_000, "537 MB"),
        (2_500_000_000_000, "2500 GB"),
    ],
)
def test_sizes(size, text):
    assert human_size(size) == text


def test_control_characters_are_spelled_out_and_other_text_is_kept():
    assert printable("a\x1b[2Jb\rc\x9b\u202e\udcff") == r"a\x1b[2Jb\rc\x9b\u202e\udcff"
    assert printable("café\t日本\r\n::1") == "café\t日本\n::1"


def test_no_control_character_survives():
    chance = random.Random(1)
    for _ in range(300):
        text = "".join(chr(chance.randrange(0x100)) for _ in range(30))
        assert {c for c in printable(text) if unicodedata.category(c) == "Cc"} <= {"\t", "\n"}


def test_a_problem_reads_where_what_and_remedy():
    problem = Problem("is not a number", Location("a.yaml", 3), "Fix it.", "Pod/a", "spec.x")
    assert lines(problem) == ["error: a.yaml:3: Pod/a: spec.x: is not a number", "  Fix it."]
    assert as_json(problem) == {
        "severity": "error",
        "file": "a.yaml",
        "line": 3,
        "object": "Pod/a",
        "field": "spec.x",
        "message": "is not a number",
        "remedy": "Fix it.",
    }


def test_an_annotation_is_escaped_and_names_the_file_from_the_workspace(on_github, tmp_path):
    (tmp_path / "sub" / "a,b:c.yaml").touch()
    problem = Problem("100%0A", Location("a,b:c.yaml", 7), "Mend it.", severity="warning")
    assert lines(problem)[-1] == (
        "::warning title=nodeimg,file=sub/a%2Cb%3Ac.yaml,line=7::a,b:c.yaml:7: 100%250A%0AMend it."
    )


def test_an_annotation_names_no_file_for_a_url(on_github):
    problem = Problem("bad", Location("https://example.com/a.yaml", 2))
    assert lines(problem)[-1] == "::error title=nodeimg::https://example.com/a.yaml:2: bad"


def test_input_text_is_no_command_to_the_runner(on_github):
    *plain, annotation = lines(Problem("x\n::add-mask::y\n  ::group::z ##[group]"))
    assert annotation.startswith("::error title=nodeimg::")
    assert not [line for line in plain if line.lstrip().startswith("::") or "##[" in line]


def test_a_note_is_no_annotation(on_github):
    assert lines(Problem("fine", severity="note")) == ["note: fine"]
