"""Whatever breaks, a tag names the old image or the whole new one, and the next build is right."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from tests.support import proxy as faults
from tests.support.cli import run
from tests.support.images import seeded_image
from tests.support.proxy import answer, flipped, proxy
from tests.support.publishing import IMAGE_SIZE, Project, assert_valid, assert_whole, new_name
from tests.support.registry import docker_config

DOWNLOAD, UPLOAD = "^GET /v2/(web|db)/blobs/", "^PUT .*/blobs/uploads/"


@pytest.fixture(scope="module")
def healthy(plain, tmp_path_factory):
    """One proxy, since its port is in the images' names, and the digest of an untroubled build."""
    with proxy(plain.host) as front:
        yield front, Project(tmp_path_factory.mktemp("healthy"), front.host).publish(new_name())


@pytest.fixture
def front(healthy):
    healthy[0].log.clear()
    healthy[0].faults.clear()
    return healthy[0]


@pytest.fixture
def right(healthy):
    return healthy[1]


def test_passing_faults_change_nothing(plain, front, project, right):
    front.inject("^HEAD /v2/web/manifests", answer(429, {"Retry-After": "1"}))
    front.inject("^GET /v2/db/manifests", answer(502), times=2)
    front.inject("^GET /v2/web/manifests", faults.corrupt_download)
    front.inject("^GET /v2/web/blobs", faults.cut_download, times=8, after=1)
    front.inject("^GET /v2/db/blobs", faults.corrupt_download, after=1)
    front.inject("^POST .*mount=", answer(405))
    front.inject("^POST", answer(503))
    for fault in (faults.cut_upload, faults.corrupt_upload, answer(500), answer(404)):
        front.inject(UPLOAD, fault)
    front.inject("^PUT .*/manifests/1", answer(504))
    name = new_name()
    assert project.publish(name) == right
    assert front.all_injected
    assert len([get for get in front.seen(DOWNLOAD) if "Range" in get.headers]) == 8
    assert_valid(plain, name)


@pytest.mark.parametrize(
    ("pattern", "fault", "message"),
    [
        (DOWNLOAD, faults.corrupt_download, "has another digest"),
        (UPLOAD, faults.corrupt_upload, "digest did not match"),
        (UPLOAD, answer(429, {"Retry-After": "3600"}), "Try again in 3600 s"),
    ],
    ids=["corrupt download", "corrupt upload", "rate limit"],
)
def test_a_lasting_fault_fails_clearly(plain, front, project, pattern, fault, message):
    name = new_name()
    plain.push(name, old := seeded_image("old"))
    front.inject(pattern, fault, times=999, after=2)
    result = project.build(name, "--push", check=False)
    assert result.returncode == 3 and message in result.stderr
    assert "_state" not in result.stderr
    assert plain.digest(name) == old.digest


def test_expired_tokens_are_renewed_and_follow_no_redirect(plain, with_tokens, tmp_path):
    def expire(handler):
        handler.exchange.headers["Authorization"] = f"Bearer {with_tokens.tokens.sign([], -3600)}"
        handler.reply(*handler.forward())

    with proxy(with_tokens.host) as front, proxy(plain.host) as storage:
        with_tokens.tokens.expired = 1
        front.inject(DOWNLOAD, faults.redirect(storage.host), times=6)
        front.inject(UPLOAD, expire, times=2)
        name = new_name()
        digest = Project(tmp_path, front.host, docker_config(tmp_path, front.host)).publish(name)
    assert front.all_injected and digest == with_tokens.digest(name)
    assert all("Authorization" in get.headers for get in front.seen(DOWNLOAD))
    assert len(storage.log) == 6 and not any("Authorization" in e.headers for e in storage.log)
    assert_whole(with_tokens, name)


def test_twenty_kills(plain, front, project, right):
    rng, old, kills = random.Random(5), seeded_image("old"), 0

    def kill_soon(handler):
        threading.Timer(rng.uniform(0, 0.01), build.kill).start()
        handler.reply(*handler.forward())

    while kills < 20:
        plain.push(name := new_name(), old)
        shutil.rmtree(project.cache, ignore_errors=True)
        # Each build inherits the wreck of the one before, and so gets further, until one ends.
        while True:
            front.faults.clear()
            if kills < 20:
                front.inject("", kill_soon, after=rng.randrange(25))
            argv = ["build", "--push", "--platform=linux/amd64", f"--tag={front.host}/{name}"]
            build = subprocess.Popen(
                [sys.executable, "-m", "nodeimg", *argv],
                cwd=project.folder,
                env={**os.environ, **project.env},
            )
            if build.wait() != -signal.SIGKILL:
                break
            kills += 1
            assert plain.digest(name) in (old.digest, right)
            if plain.digest(name) == right:
                assert_valid(plain, name)
        assert build.returncode == 0 and plain.digest(name) == right
        assert_valid(plain, name)
    assert not list(project.cache.glob("*/tmp/*"))


def test_a_full_disk(plain, project, right):
    if not shutil.which("unshare") or run("unshare", "-rm", "true", check=False).returncode:
        pytest.skip("cannot mount a small disk here")
    name = new_name()
    project.cache.mkdir()
    script = f"""
        mount -t tmpfs -o size=4k none cache
        for size in {IMAGE_SIZE} {IMAGE_SIZE * 5} 100m; do
            mount -o remount,size=$size cache
            "$@" 2>&1; echo "exit $?"
            crane digest {plain.host}/{name} 2>/dev/null || echo untagged
        done
    """
    argv = ["build", "--push", "--platform=linux/amd64", f"--tag={project.host}/{name}"]
    shell = ["unshare", "-rm", "sh", "-c", script, "sh", sys.executable, "-m", "nodeimg"]
    output = run(*shell, *argv, cwd=project.folder, env=project.env).stdout
    assert output.count("exit 3\nuntagged") == 2, output
    assert output.count("error:") == output.count("No space left on device") == 2, output
    assert output.endswith(f"exit 0\n{right}\n")


def test_an_archive_that_cannot_be_written_fails_clearly(project):
    result = project.build(new_name(), "-o", "/dev/full", check=False)
    assert result.returncode == 3 and "cannot write /dev/full: No space left" in result.stderr


def test_damaged_cache_files(plain, project, right):
    project.publish(new_name())
    rng = random.Random(1)
    harms = (flipped, lambda data: data[: len(data) // 2], lambda _: b"")
    for folder in ("blobs", "[rs]*"):
        for path in project.cache.glob(f"*/{folder}/*"):
            before = path.stat()
            path.write_bytes(rng.choice(harms)(path.read_bytes()))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        name = new_name()
        assert project.publish(name) == right
        assert_valid(plain, name)
