import random

import pytest

from nodeimg.image.base_images import BaseImages
from nodeimg.image.snapshots import IMAGES, WORTH_A_SNAPSHOT
from nodeimg.oci.flatten import chain_id
from tests.support.images import image_of, index_of, sha256, tar_of
from tests.support.layers import BIND_SERVICE, CAPABILITY, file, folder, hardlink, layer_of, tree_in
from tests.support.preloader import Builder, files_in

STORE = "var/lib/containerd"
BLOBS = f"{STORE}/io.containerd.content.v1.content/blobs/sha256"
COMMON, PROGRAM = tar_of({"common": b"1"}), random.Random(0).randbytes(WORTH_A_SNAPSHOT)
TARS = [COMMON, tar_of({"program": PROGRAM})]
LARGE, PAUSE = image_of(TARS), image_of([COMMON, tar_of({"pause": b"2"})])
FOREIGN = image_of([tar_of({"arm": b"3"})], arch="arm64")
# As `ctr content fetch` leaves it: every platform's manifest, and one platform's blobs.
HELD = [*LARGE.blobs, *PAUSE.blobs, LARGE.data, PAUSE.data, FOREIGN.data, index_of([LARGE]).data]
OTHER_FILES = [
    folder("usr"),
    file("usr/ping", b"x", mode=0o755, mtime=7, xattrs={CAPABILITY: BIND_SERVICE}),
    hardlink("usr/pong", "usr/ping", mode=0o755, mtime=7),
    file(f"usr/{'long é ' * 30}", b"y", uid=3_000_000),
]


def path_of(data):
    return f"{BLOBS}/{sha256(data)[7:]}"


def store_layer(blobs=HELD):
    parents = [folder("/".join(BLOBS.split("/")[:n]), 0o711) for n in range(1, 7)]
    return layer_of([*OTHER_FILES, *parents, *(file(path_of(b), b) for b in dict.fromkeys(blobs))])


@pytest.fixture
def made(tmp_path):
    """The layer that is added to a base of these layers, and the lighter ones by index."""

    def made(*tars):
        builder = Builder(tmp_path)
        with builder.preloader() as work:
            own = BaseImages(builder.image("base:1", image_of(tars)), work)
            added = own.start().result().path.read_bytes()
            return added, {at: make().path.read_bytes() for at, make in own.lighter().items()}

    return made


def test_a_large_image_is_unpacked_and_only_the_blobs_that_nothing_else_needs_are_emptied(made):
    added, _ = made(tar_of({"debian": b""}), store_layer(), tar_of({"kind/version": b"v1"}))
    files = files_in(added)
    depth, snapshot, part = files.pop(f"{IMAGES}/base-snapshots").decode().split()
    assert (depth, snapshot) == ("0", chain_id(map(sha256, TARS)))
    assert files == {
        f"{IMAGES}/{part}/fs/common": b"1",
        f"{IMAGES}/{part}/fs/program": PROGRAM,
        f"{IMAGES}/base-blobs": f"{sha256(LARGE.blobs[2])}\n".encode(),
        path_of(LARGE.blobs[2]): b"",
    }
    assert tree_in(added, "var")["/lib/containerd"].mode == 0o711


def test_the_lighter_layer_lacks_those_blobs_and_nothing_else(made):
    _, lighter = made(tar_of({"debian": b""}), store_layer())
    assert list(lighter) == [1]
    expected = store_layer([blob for blob in HELD if blob != LARGE.blobs[2]])
    for top in ("usr", "var"):
        assert tree_in(lighter[1], top) == tree_in(expected, top)


@pytest.mark.parametrize(
    "tars",
    [
        [tar_of({"no/store": PROGRAM})],
        [store_layer([blob for blob in HELD if blob != LARGE.blobs[0]])],
        [store_layer([*LARGE.blobs, b"[]", b'{"layers": 1}', b'{"layers": [], "config": 2}'])],
        [store_layer(), tar_of({f"{STORE}/io.containerd.metadata.v1.bolt/meta.db": b""})],
        [store_layer(), tar_of({"var/lib/.wh.containerd": b""})],
    ],
    ids=["no store", "no config", "no manifest", "changed later", "removed later"],
)
def test_a_base_that_is_not_as_kind_makes_it_keeps_its_images(made, tars):
    added, _ = made(*tars)
    assert files_in(added) == {f"{IMAGES}/base-snapshots": b"", f"{IMAGES}/base-blobs": b""}
