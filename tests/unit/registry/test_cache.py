import gzip
import io
import json
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeimg.oci.compress import compress_layer, compression_of, open_layer
from nodeimg.support.cache import Cache, atomic_write
from nodeimg.support.errors import NodeimgError
from tests.support.cli import nodeimg
from tests.support.images import sha256


def test_a_blob_is_made_once_and_its_key_stays_private(tmp_path):
    made = []

    def ask(_):
        key = ("url", "https://me:s3cret@a.test")
        return Cache(tmp_path / "c").memo(key, lambda writer: made.append(writer.write(b"data")))

    with ThreadPoolExecutor(8) as pool:
        (blob,) = set(pool.map(ask, range(16)))
    assert made == [4] and blob.digest == sha256(b"data")
    assert (tmp_path / "c").stat().st_mode & 0o777 == 0o700
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        assert b"s3cret" not in path.read_bytes() + path.name.encode()


def test_damage_that_leaves_no_trace_is_found_before_use(tmp_path):
    blob = Cache(tmp_path).put(b"data")
    blob.path.write_bytes(b"dada")
    Cache(tmp_path)._seal(blob.path)
    assert Cache(tmp_path).get(blob.digest) == blob
    assert Cache(tmp_path).verify(blob.digest) is None and not blob.path.exists()


def test_a_cache_restored_with_new_times_is_still_good(tmp_path):
    blob = Cache(tmp_path).put(b"data")
    os.utime(blob.path, (1, 1))
    assert Cache(tmp_path).get(blob.digest) == blob


def test_an_unusable_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NodeimgError, match=r"(?s)cannot write to the cache.*NODEIMG_CACHE_DIR"):
        Cache(tmp_path / "file").put(b"")


def test_prune_waits_for_a_running_build(tmp_path):
    build, waiting = Cache(tmp_path), threading.Event()
    blob = build.put(b"data")
    with ThreadPoolExecutor() as pool:
        pruned = pool.submit(
            Cache(tmp_path).prune, unused_for=None, max_bytes=0, waiting=waiting.set
        )
        assert waiting.wait(30) and blob.path.exists()
        del build
    assert pruned.result().bytes == 4 and not blob.path.exists()


def test_the_command_trims_by_age_and_size_and_spares_other_files(tmp_path):
    def cache(*argv):
        return json.loads(nodeimg("cache", *argv, env={"NODEIMG_CACHE_DIR": str(tmp_path)}).stdout)

    (mine := tmp_path / "tmp/mine").parent.mkdir()
    mine.touch()
    blobs = [Cache(tmp_path).put(bytes([days]) * 1000) for days in range(4)]
    for days, blob in enumerate(blobs):
        used = time.time() - days * 86_400
        os.utime(blob.path.parent.parent / "seals" / blob.path.name, (used, used))
    assert cache("--json") == {"path": str(tmp_path), "files": 4, "bytes": 4000}
    assert cache("prune", "--older-than", "60h", "--json")["removedFiles"] == 1
    assert cache("--json", "prune", "--max-size", "2.5kB")["bytes"] == 2000
    assert [blob.path.exists() for blob in blobs] == [True, True, False, False]
    assert cache("prune", "--json")["bytes"] == 0 and mine.exists()
    assert nodeimg("cache", "prune", "--older-than", "30", check=False).returncode == 2


def test_atomic_write_keeps_the_old_file_its_mode_and_its_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    with pytest.raises(KeyError), atomic_write(link) as file:
        file.write(b"half")
        raise KeyError
    assert target.read_bytes() == b"old" and len(os.listdir(tmp_path)) == 2
    with atomic_write(link) as file:
        file.write(b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o640)


def compressed(path, threads, compression="gzip"):
    with ThreadPoolExecutor(threads) as pool:
        return b"".join(compress_layer(path, compression, pool, lambda _: None))


@pytest.mark.parametrize("size", [0, 1, (1 << 20) - 1, 1 << 20, (2 << 20) + 1])
@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_compression_round_trips(tmp_path, size, compression):
    (tmp_path / "layer").write_bytes(data := random.Random(size).randbytes(size))
    (tmp_path / "packed").write_bytes(packed := compressed(tmp_path / "layer", 2, compression))
    assert compression_of(tmp_path / "packed") == compression
    with (
        gzip.open(io.BytesIO(packed))
        if compression == "gzip"
        else open_layer(tmp_path / "packed") as unpacked
    ):
        assert unpacked.read() == data


@pytest.mark.parametrize(
    ("lines", "digest"), [(50_000, "4558e78342758f0d"), (500_000, "9fff33bfd125532e")]
)
def test_compression_gives_these_bytes_on_every_machine(tmp_path, lines, digest):
    text = b"".join(b"%d squared is %d, or in hex %x\n" % (n, n * n, n * n) for n in range(lines))
    (tmp_path / "layer").write_bytes(text)
    assert {sha256(compressed(tmp_path / "layer", threads))[7:23] for threads in (1, 5)} == {digest}


def test_a_killed_writers_draft_goes_and_a_running_ones_stays(tmp_path):
    path = tmp_path / "node[1].tar"
    script = (
        "import os, pathlib, sys; from nodeimg.support.cache import atomic_write\n"
        "with atomic_write(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    for _ in range(3):
        subprocess.run([sys.executable, "-c", script, path])
        assert len(list(tmp_path.iterdir())) == 1
    with atomic_write(path) as slow:
        with atomic_write(path) as quick:
            quick.write(b"quick")
        slow.write(b"slow")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"slow")
