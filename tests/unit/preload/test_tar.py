import io
import tarfile

from nodeimg.oci.tar import File, Folder, Inode, Symlink, header, make_layer
from nodeimg.support.cache import Cache
from tests.support.images import sha256
from tests.support.layers import XATTR


def test_a_layer_depends_on_its_entries_but_not_their_order(tmp_path):
    entries = [Symlink("/a/s", "f"), File("/a/f", b"text", 0o600), Folder("/a")]
    layer = make_layer(Cache(tmp_path), "small", entries)
    assert layer == make_layer(Cache(tmp_path), "small", reversed(entries))
    assert layer.diff_id == sha256(layer.path.read_bytes())
    with tarfile.open(layer.path) as tar:
        assert [(m.name, m.mode, m.uid, m.mtime, m.linkname) for m in tar] == [
            ("a", 0o755, 0, 0, ""),
            ("a/f", 0o600, 0, 0, ""),
            ("a/s", 0o777, 0, 0, "f"),
        ]
        assert tar.extractfile("a/f").read() == b"text"


def read(block):
    return tarfile.open(fileobj=io.BytesIO(block)).next()


def test_pax_records_of_every_length():
    for length in range(1100):
        inode = Inode(tarfile.REGTYPE, 0o644, xattrs=((b"user.a", b"v" * length),))
        assert read(header(b"f", inode)).pax_headers == {f"{XATTR}user.a": "v" * length}


def test_a_file_past_ustars_eight_gigabytes():
    member = read(header(b"f", Inode(tarfile.REGTYPE, 0o644, size=9 << 30, mtime=5)))
    assert (member.size, member.mtime) == (9 << 30, 5)
