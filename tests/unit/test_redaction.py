import random
import time

import pytest

from nodeimg.support.errors import Location, NodeimgError, Problem
from nodeimg.support.redaction import redact_text

MARKER = "m4rker"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://ci:pw@example.test/a.yaml?t=1: gone", "https://example.test/a.yaml: gone"),
        ("'https://token@example.test/a'.", "'https://example.test/a'."),
        ("ci/https:/ci:pw@example.test/a?sig=1 is missing", "ci/https:/example.test/a is missing"),
        ("`ci:p@ss@example.test/a.yaml`", "`example.test/a.yaml`"),
        ("/home/me/ci:p/w@example.test:8443/a", "/home/me/example.test:8443/a"),
        ("token@example.test/org/repo", "example.test/org/repo"),
        ("example.test/a.yaml?token=1 does not exist", "example.test/a.yaml does not exist"),
        ("git::ssh://ci:pw@host/a?ref=v1", "git::ssh://host/a?ref=v1"),
        ("http://[::1]:80/a#access_token=1", "http://[::1]:80/a"),
        ("a=http://u:p@one.test,b=http://u:p@two.test", "a=http://one.test,b=http://two.test"),
    ],
)
def test_a_url_loses_its_credentials_and_the_text_keeps_the_rest(text, shown):
    assert redact_text(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        f"localhost:5000/app:1@sha256:{'a' * 64}",
        f"oci://127.0.0.1:5000/charts/app:1@sha256:{'a' * 64}",
        "Write it as [registry/]name[:tag][@sha256:digest].",
        "Write it as https://host/owner/repo.git//folder?ref=TAG",
        "git@github.com:org/repo.git",
        "Did you mean metallb@0.13.9?",
        "Did you mean deploy/app.yaml?",
        "go/pkg/mod/example.com/operator@v1.2.3/config/crd.yaml:4",
        "/home/me@corp.example/node_modules/@scope/a.yaml",
        "https://cdn.example.test/npm/app@1.2/a.yaml",
        "me@example.test",
        "deploy/app-?.yaml",
        '{.status.conditions[?(@.type=="Ready")].status}',
        "https://kind.sigs.k8s.io/docs/user/quick-start/#installation",
    ],
)
def test_what_only_resembles_a_login_stays(text):
    assert redact_text(text) == text


def test_no_spelling_of_a_url_gets_its_secret_into_an_error():
    pick = random.Random(1).choice
    for _ in range(2000):
        password = pick(["{}", "{}%2F", "a/{}", "{}#a", "a?{}", "a@{}", "{}:a", "{}=="])
        login = pick(["", f"ci:{password}@", "{}@", "{}:x-oauth-basic@"])
        host = pick(["example.test", "example.test:8443", "127.0.0.1:80", "localhost", "[::1]"])
        query = pick(["", "?token={}", "?ref=v1&sig={}", "?a=1#{}"])
        url = pick(["https://", "https:/", "oci://", "git+ssh://", ""]) + f"{login}{host}/a{query}"
        text = pick(["{}", "'{}'", "({}).", "see {}: gone"]).format(url.replace("{}", MARKER))

        error = NodeimgError(text, text, at=Location(text))

        assert MARKER not in f"{error} {error!r} {Problem('', object=text, field=text)!r}", text
        assert host in (shown := error.problems[0].message)
        assert redact_text(shown) == shown


@pytest.mark.parametrize("piece", ["a", "@", "a@", "@a.", "a:", "://", "a/", "?a=", "."])
def test_a_long_word_takes_time_in_step_with_its_length(piece):
    started = time.process_time()
    redact_text(piece * 100_000 + "@?=")
    assert time.process_time() - started < 2
