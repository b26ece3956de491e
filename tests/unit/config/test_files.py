import pytest


@pytest.fixture(autouse=True)
def _sources(work):
    work.write("a.txt", "a").chmod(0o600)
    work.write("tree/.hidden", "")
    work.write("tree/bin/run", "").chmod(0o700)


def files(work, *entries):
    return [(f.to, f.mode) for f in work.load(f"files: [{', '.join(entries)}]").files]


@pytest.mark.parametrize("mode", ["0640", "640", '"0640"', '"640"', "0o640"])
def test_a_mode_is_octal_however_it_is_typed(work, mode):
    assert files(work, f"{{from: a.txt, to: /etc/a, mode: {mode}}}") == [("/etc/a", 0o640)]


def test_folders_and_defaults(work):
    entries = ("{from: tree, to: //opt/./x/}", "{from: a.txt, to: /lib/x/../}")
    assert files(work, *entries) == [
        ("/opt/x/.hidden", 0o644),
        ("/opt/x/bin/run", 0o755),
        ("/lib/a.txt", 0o644),
    ]
    assert files(work, "{from: a.txt, to: /kinder, mode: 4755}") == [("/kinder", 0o4755)]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("{from: a.txt, to: /kind/a}", "/kind belongs to kind"),
        ("{from: a.txt, to: /etc/../run/a}", "/run is emptied"),
        ("{from: a.txt, to: //tmp/a}", "/tmp is emptied"),
        ("{from: a.txt, to: /var/run/a}", "is emptied"),
        ("{from: a.txt, to: /user/addons/plan.json}", "belongs to nodeimg"),
        ("{from: a.txt, to: /etc/hosts}", "is mounted over"),
        ("{from: a.txt, to: etc/a}", "absolute path"),
        ("{from: a.txt, to: /etc/.wh.passwd}", "cannot hold"),
        ("{from: a.txt, to: /a, mode: 420}", "does not look octal"),
        ("{from: a.txt, to: /a, mode: 493}", "does not look octal"),
        ("{from: a.txt, to: /a, mode: rw-r--r--}", "`0644`"),
        ("{from: a.txt, to: /a}, {from: a.txt, to: /a}", "also written by line 1"),
        ("{from: a.txt, to: /a}, {from: tree, to: /a}", "/a cannot be a folder"),
        ("{from: /dev/null, to: /a}", "not a regular file"),
    ],
)
def test_what_cannot_work_is_refused(work, entries, expected):
    assert expected in work.problems(f"files: [{entries}]")[0]
