import gzip
import io
import os
import random
import tarfile
import tracemalloc
from dataclasses import replace
from tarfile import CHRTYPE, DIRTYPE, REGTYPE, SYMTYPE

import pytest
import zstandard

from nodeimg.oci.flatten import chain_id, flatten
from nodeimg.oci.tar import END
from nodeimg.oci.untar import BadLayer
from tests.support.images import sha256
from tests.support.layers import (
    BIND_SERVICE,
    CAPABILITY,
    XATTR,
    Item,
    file,
    folder,
    hardlink,
    layer_of,
    random_layers,
    symlink,
    tree_in,
    unpacked,
)
from tests.support.preloader import files_in


@pytest.fixture
def flat(tmp_path):
    """The archive that these layers, each a tar or a list of items, flatten to under `fs`."""

    def flat(*layers, pack=bytes, below=0):
        files = []
        for number, layer in enumerate(layers):
            tar = layer if isinstance(layer, bytes) else layer_of(layer)
            (tmp_path / str(number)).write_bytes(pack(tar))
            files.append((tmp_path / str(number), sha256(tar)))
        return b"".join(flatten(files, b"fs", tmp_path / "spool", below=below)) + END

    return flat


@pytest.fixture
def tree(flat):
    return lambda *layers, **options: tree_in(flat(*layers, **options), "fs")


def members(archive):
    return tarfile.open(fileobj=io.BytesIO(archive)).getmembers()


@pytest.mark.parametrize("seed", range(8))
def test_random_layers_flatten_as_the_model_says(flat, seed):
    rng = random.Random(seed)
    for _ in range(20):
        layers = random_layers(rng, rng.randint(1, 4))
        archive = flat(*layers)
        assert tree_in(archive, "fs") == unpacked(layers)
        assert all(m.name == "fs" or m.name.startswith("fs/") for m in members(archive))


def test_whiteouts_and_opaque_folders_hide_lower_layers_only(tree):
    lower = [file("gone/x"), file("kept"), file("opaque/old"), file("opaque/sub/old")]
    upper = [file(".wh.gone"), file("opaque/sub/new"), file("opaque/.wh..wh..opq")]
    assert sorted(tree(lower, upper)) == ["/kept", "/opaque", "/opaque/sub", "/opaque/sub/new"]


def test_overlayfs_markers_never_reach_the_output(tree):
    xattrs = {"trusted.overlay.opaque": "y", "user.overlay.opaque": "y", "user.kept": "1"}
    result = tree(
        [file("gone")],
        [Item("gone", CHRTYPE), folder("d", xattrs=xattrs), file(".wh..wh.plnk/1", b"aufs")],
    )
    assert result == {"/d": folder("/d", xattrs={"user.kept": "1"})}


def test_xattrs_that_an_engine_would_refuse_are_dropped(tree):
    foreign = {"com.apple.provenance": "1", "security.selinux": "label"}
    result = tree([file("f", xattrs=foreign), symlink("s", "f", xattrs={"user.x": "1"})])
    assert [item.xattrs for item in result.values()] == [{}, {}]


@pytest.mark.parametrize("later", [file("a", b"new"), file(".wh.a")])
def test_hard_links_outlive_their_target(tree, later):
    result = tree([file("a", b"old"), hardlink("b", "a"), hardlink("c", "b")], [later])
    assert (result["/b"].data, result["/b"].names) == (b"old", ("/b", "/c"))


def test_a_hard_link_may_name_a_file_of_a_lower_layer(tree):
    assert tree([file("a", b"old")], [hardlink("b", "/a")])["/b"].names == ("/a", "/b")


def test_a_hard_link_repeats_the_capabilities(flat):
    xattrs = {CAPABILITY: BIND_SERVICE}
    _, _, link = members(flat([file("a", xattrs=xattrs), hardlink("b", "a", xattrs=xattrs)]))
    assert (link.linkname, link.pax_headers) == ("fs/a", {XATTR + CAPABILITY: BIND_SERVICE})


def test_a_layer_writes_through_its_own_symlinks(tree):
    result = tree([folder("usr/lib"), symlink("lib", "usr/lib"), file("lib/x")])
    assert (result["/lib"].kind, result["/usr/lib/x"].kind) == (SYMTYPE, REGTYPE)


def test_a_folder_hides_a_lower_symlink_as_on_overlayfs(tree):
    result = tree([folder("usr/lib"), symlink("lib", "usr/lib")], [file("lib/x")])
    assert sorted(result) == ["/lib", "/lib/x", "/usr", "/usr/lib"]


def test_nothing_lands_outside_the_folder(flat):
    layer = [file("../../a"), symlink("up", "../../.."), file("up/b"), symlink("abs", "/etc")]
    archive = flat([*layer, file("abs/c"), hardlink("//d", "../../a")])
    names = ["fs", "fs/a", "fs/abs", "fs/b", "fs/d", "fs/etc", "fs/etc/c", "fs/up"]
    assert sorted(member.name for member in members(archive)) == names


def test_an_implicit_parent_keeps_what_a_lower_layer_gave_it(tree):
    result = tree([folder("tmp", 0o1777, uid=7)], [file("tmp/new/x")])
    assert result["/tmp"] == folder("/tmp", 0o1777, uid=7)
    assert result["/tmp/new"] == folder("/tmp/new")


def test_the_root_ignores_its_own_entry(flat):
    (root,) = members(flat([folder("./", 0o700, uid=5)]))
    assert (root.type, root.mode, root.uid) == (DIRTYPE, 0o755, 0)


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_and_large_numbers(tree, format):
    layer = [file("d/" * length + "f" * 99, b"x") for length in range(0, 140, 7)]
    layer += [file("\udcff" * 255, uid=2**32 - 2, mtime=8**11), symlink("s", "t" * 900)]
    assert tree(layer_of(layer, format)) == unpacked([layer])


def test_ustar_prefixes_and_times_before_1970(tree):
    layer = [file("d" * 150 + "/" + "f" * 100)]
    assert tree(layer_of(layer, tarfile.USTAR_FORMAT)) == unpacked([layer])
    assert tree(layer_of([file("f", mtime=-5)], tarfile.GNU_FORMAT))["/f"].mtime == 0


def test_sparse_files_are_filled_in(tree):
    info = tarfile.TarInfo("GNUSparseFile.0/f")
    content = b"1\n2000\n2\n".ljust(512, b"\0") + b"hi"
    info.size = len(content)
    details = {"major": "1", "minor": "0", "name": "holes", "realsize": "3000"}
    info.pax_headers = {f"GNU.sparse.{key}": value for key, value in details.items()}
    layer = info.tobuf() + content.ljust(1024, b"\0") + layer_of([file("after", b"1")])
    result = tree(layer, [file("later", b"2")])
    expected = {"/holes": bytes(2000) + b"hi" + bytes(998), "/after": b"1", "/later": b"2"}
    assert {path: item.data for path, item in result.items()} == expected


def test_empty_and_unterminated_archives(tree):
    assert tree(b"", END, layer_of([file("f", b"abc")])[:515])["/f"].data == b"abc"


def test_a_tree_deeper_than_pythons_stack(flat):
    layer = [file("d/" * 1500 + "f")]
    assert len(members(flat(layer, layer))) == 1502


def test_compression_does_not_change_the_output(flat):
    layers = random_layers(random.Random(0))
    packers = (bytes, gzip.compress, zstandard.compress)
    assert len({flat(*layers, pack=pack) for pack in packers}) == 1


def test_memory_does_not_grow_with_content(tmp_path):
    tar = layer_of([file("big", bytes(48 << 20))])
    (tmp_path / "layer").write_bytes(zstandard.compress(tar))
    chunks = flatten([(tmp_path / "layer", sha256(tar))], b"fs", tmp_path / "spool")
    tracemalloc.start()
    try:
        assert sum(map(len, chunks)) == (48 << 20) + 1024
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (b"<html>" * 200, "no valid tar header at byte 0"),
        (layer_of([file("f", bytes(2000))])[:1024], "cut short"),
        ([file("f", uid=2**32)], "no valid tar header"),
        ([file("f"), file("f/x")], "'/f', which is not a folder"),
        ([symlink("a", "b"), symlink("b", "a"), file("a/x")], "form a loop"),
        ([hardlink("a", "missing")], "hard link to 'missing'"),
        ([folder("d"), hardlink("a", "d")], "hard link to 'd'"),
        ([file("d/" * 3000 + "f")], "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_layers_that_no_runtime_accepts(flat, layer, message):
    with pytest.raises(BadLayer, match=message):
        flat(layer)


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        (lambda tar: gzip.compress(tar)[:-20], "does not decompress"),
        (lambda tar: gzip.compress(tar)[:10] + b"\xff" * 50, "does not decompress"),
        (lambda tar: zstandard.compress(tar)[:4] + b"\xff" * 50, "does not decompress"),
        (lambda tar: tar + END, "but its config says"),
    ],
)
def test_content_must_match_its_diff_id(flat, pack, message):
    with pytest.raises(BadLayer, match=message):
        flat([file("f", b"x")], pack=pack)


def test_damaged_headers_are_refused_or_read_but_never_crash(flat):
    rng = random.Random(0)
    good = layer_of(random_layers(rng, 1, 8)[0])
    refused = 0
    for _ in range(400):
        damaged = bytearray(good)
        for _ in range(12):
            damaged[rng.randrange(len(good) // 2)] = rng.choice(b"\0\xff\x80-19 x/")
        try:
            members(flat(bytes(damaged)))
        except BadLayer:
            refused += 1
    assert 0 < refused < 400


def test_chain_ids():
    first, second = sha256(b"1"), sha256(b"2")
    assert chain_id([first]) == first
    assert chain_id([first, second]) == sha256(f"{first} {second}".encode())


@pytest.mark.parametrize("seed", range(4))
def test_what_upper_layers_add_and_remove_completes_the_lower_ones(flat, seed):
    rng = random.Random(seed)
    for _ in range(20):
        layers = random_layers(rng, rng.randint(2, 4))
        below = rng.randrange(1, len(layers))
        archive = flat(*layers, below=below)
        removed = os.fsdecode(files_in(archive).get("fs.removed", b"")).split("\0")[:-1]
        kept = {
            path: item
            for path, item in tree_in(flat(*layers[:below]), "fs").items()
            if not any(f"{path}/".startswith(f"/{gone}/") for gone in removed)
        }
        added, whole = tree_in(archive, "fs"), unpacked(layers)
        assert all(
            (kept[p].kind == DIRTYPE) == (added[p].kind == DIRTYPE) for p in kept.keys() & added
        )
        assert added == {path: whole[path] for path in added}
        # A lower file whose twin was replaced still counts that name, as under overlayfs.
        assert {p: replace(i, names=()) for p, i in (kept | added).items()} == {
            p: replace(i, names=()) for p, i in whole.items()
        }


def test_upper_layers_repeat_no_file_that_they_leave_alone(tree):
    lower = [folder("a"), file("a/same", b"1"), file("a/old"), folder("b"), file("b/same")]
    assert list(tree(lower, [file("a/.wh.old"), file("new")], below=1)) == ["/a", "/new"]
