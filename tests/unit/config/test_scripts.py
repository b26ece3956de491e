import pytest

SCRIPT = 'if true; then\n  echo "é ${vars.v} ${cluster.name}"\nfi\n'


def addon(script, **top):
    return {"vars": {"v": 3}, "addons": [{"name": "s", "script": script}], **top}


@pytest.mark.parametrize(
    "saved", [SCRIPT, "\ufeff" + SCRIPT, *(SCRIPT.replace("\n", end) for end in ("\r\n", "\r"))]
)
def test_a_script_file_reads_the_same_however_it_was_saved(work, saved):
    work.write("org/hack/seed.sh", saved.encode())
    work.write("org/addons.yaml", addon({"path": "hack/seed.sh"}))
    (spec,) = work.load("extends: org/addons.yaml").addons
    assert (spec.script, spec.script_as_written) == (SCRIPT.replace("${vars.v}", "3"), SCRIPT)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            b"echo\nfi\n",
            "s.sh:2: bash cannot read the script: syntax error near unexpected token `fi'",
        ),
        (b"if true; then\n  echo\n", "s.sh:2: bash cannot read the script: syntax error"),
        (b"echo\necho ${vars.w}\n", "s.sh:2: ${vars.w} is not defined"),
        (b"echo\necho \xe9\n", "s.sh:2: is not UTF-8 text"),
        ("echo".encode("utf-16"), "s.sh:1: is not UTF-8 text"),
        (b"echo \0", "holds a NUL"),
        (b"\n", "the script is empty"),
        (b"#!/usr/bin/env python3\nprint\n", "names another interpreter"),
    ],
)
def test_a_faulty_script_is_refused_with_its_line(work, content, expected):
    work.write("s.sh", content)
    (problem,) = work.problems(addon({"path": "s.sh"}))
    assert expected in problem


def test_a_syntax_error_quotes_none_of_the_users_words(work):
    (problem,) = work.problems("""
        addons:
          - name: s
            script: |
              echo
              (true) hunter2
    """)
    assert problem.startswith("addons.yaml:5: bash cannot read the script")
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    "text", ["hack/seed.sh", "./hack/seed.sh a\n", "bash hack/seed.sh", "seed.sh"]
)
def test_a_path_given_as_the_text_is_refused_with_the_remedy(work, text):
    (problem,) = work.problems(addon(text))
    assert "a script runs on the node" in problem
    assert "seed.sh}`" in problem


@pytest.mark.parametrize(
    "text",
    [
        "/opt/seed.sh",
        "baked.sh now",
        "kubectl apply -f https://example.test/a.yaml",
        "KUBECONFIG=a/b kubectl get pods",
        "#!/usr/bin/env bash\nshopt -s extglob\nls @(a|b)\ntouch ran",
        "#!/bin/sh -e\necho $(touch ran)",
    ],
)
def test_a_sound_script_is_taken_and_not_run(work, text):
    work.write("baked.sh", "true")
    files = [{"from": "baked.sh", "to": "/usr/local/bin/"}]
    assert work.load(addon(text, files=files)).addons[0].script == text
    assert not (work.path / "ran").exists()
