from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.support.errors import NodeimgError
from nodeimg.support.lock import Change, Lock

OLD, NEW = (f"sha256:{digit * 64}" for digit in "12")
BASE = ("bases", "docker.io/kindest/node:v1.30.0")
APP = ("images", "docker.io/library/app:1")
URL = ("urls", "https://example.test/v1/app.yaml")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "addons.lock"


def build(path, slots, value=OLD, config="addons.yaml", prune=False, **options):
    lock = Lock(path, config=config, **options)
    pins = [lock.pin(*slot, lambda: value, addons=["shop"] * (slot == URL)) for slot in slots]
    lock.save(prune=prune)
    return lock, pins


def test_the_file_is_sorted_and_written_only_when_it_changes(path):
    build(path, [APP, URL, ("images", "docker.io/library/0:1"), BASE])
    assert path.read_text().splitlines()[1:] == [
        "format: 1",
        "configs:",
        "- addons.yaml",
        "bases:",
        f"  {BASE[1]}: {OLD}",
        "urls:",
        f"  {URL[1]}: {OLD}",
        "images:",
        f"  docker.io/library/0:1: {OLD}",
        f"  {APP[1]}: {OLD}",
    ]
    build(path, [BASE, APP])
    inode = path.stat().st_ino
    assert build(path, [APP, BASE], NEW)[1] == [OLD, OLD]
    assert path.stat().st_ino == inode
    assert [found.name for found in path.parent.iterdir()] == ["addons.lock"]


def test_locked_changes_nothing(path):
    with pytest.raises(NodeimgError, match=r"there is no addons\.lock"):
        build(path, [BASE], locked=True)
    build(path, [BASE, APP])
    before = path.read_bytes()
    assert build(path, [BASE], NEW, locked=True)[1] == [OLD]
    with pytest.raises(NodeimgError, match=f"has no pin for {URL[1]}"):
        build(path, [URL], locked=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("update", "moved"),
    [
        (True, [BASE, APP, URL]),
        (["app"], [APP]),
        (["app:1", "base"], [BASE, APP]),
        (["kindest/*"], [BASE]),
        (["shop"], [URL]),
        (["urls"], [URL]),
        ([URL[1]], [URL]),
    ],
)
def test_update_moves_what_it_names(path, update, moved):
    build(path, [BASE, APP, URL])
    lock, _ = build(path, [BASE, APP, URL], NEW, update=update)
    assert lock.changes == tuple(Change(*slot, OLD, NEW) for slot in moved)
    assert build(path, moved, locked=True)[1] == [NEW] * len(moved)


def test_a_name_that_matches_nothing_is_an_error(path):
    with pytest.raises(NodeimgError, match="Did you mean shop"):
        build(path, [URL], update=["shopp"])
    assert not path.exists()


def test_the_only_user_of_a_lock_drops_what_it_no_longer_needs(path):
    build(path, [BASE, APP])
    assert build(path, [BASE])[0].changes == (Change(*APP, OLD, None),)


@pytest.mark.parametrize(
    ("slots", "config"),
    [([("bases", "docker.io/a/b:1"), URL], "addons.yaml"), ([URL], "ci.yaml"), ([URL], None)],
    ids=["matrix", "another-config", "set"],
)
def test_builds_that_share_a_lock_keep_each_others_pins(path, slots, config):
    build(path, [BASE, APP])
    build(path, slots, config=config)
    build(path, [BASE, APP])
    assert build(path, [BASE, APP, *slots], locked=True)[0].unused() == []
    assert build(path, [BASE, APP], prune=True)[0].keys("urls") == []


def test_concurrent_saves_lose_no_pin(path):
    locks = [Lock(path, config="addons.yaml") for _ in range(12)]
    for number, lock in enumerate(locks):
        lock.pin("bases", f"docker.io/a/b:{number}", lambda: OLD)
        lock.pin(*APP, lambda: OLD)
    with ThreadPoolExecutor(len(locks)) as pool:
        assert all(pool.map(Lock.save, locks))
    assert len(Lock(path).keys("bases")) == len(locks)


def test_a_pin_that_another_run_has_just_written_stays(path):
    slow = Lock(path)
    slow.pin(*APP, lambda: NEW)
    build(path, [APP])
    with pytest.raises(NodeimgError, match="another run has just pinned"):
        slow.save()
    assert build(path, [APP], locked=True)[1] == [OLD]


def test_threads_resolve_a_pin_once():
    lock, calls = Lock(None), []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: lock.pin(*APP, lambda: calls.append(1) or OLD), range(50)))
    assert calls == [1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("format: 1\n<<<<<<< HEAD\nurls: {}\n", "merge conflict"),
        ("format: 2\n", "Upgrade nodeimg"),
        ("[1]", "no lock of nodeimg's"),
        ("format: 1\nimages: [a]", "not a section of pins"),
        ("format: 1\ngit: {a: --upload-pack=x}", "the pin of a is damaged"),
    ],
)
def test_a_damaged_lock_is_never_overwritten(path, text, expected):
    path.write_text(text)
    with pytest.raises(NodeimgError, match=expected):
        build(path, [APP], update=True)
    assert path.read_text() == text


def test_a_lock_survives_windows_line_ends(path):
    build(path, [APP])
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert build(path, [APP], locked=True)[1] == [OLD]


def test_an_incomplete_run_adds_pins_and_drops_none(tmp_path):
    path, digest = tmp_path / "addons.lock", f"sha256:{'a' * 64}"
    for name in ("a.test/one:1", "a.test/two:1"):
        lock = Lock(path, config="addons.yaml")
        assert lock.pinned("images", name) is None
        assert lock.pin("images", name, lambda: digest) == lock.pinned("images", name)
        lock.save(complete=False)
    assert Lock(path).keys("images") == ["a.test/one:1", "a.test/two:1"]
    assert list(tmp_path.iterdir()) == [path]
