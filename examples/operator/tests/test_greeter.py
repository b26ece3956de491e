import json
import subprocess

import pytest

pytestmark = pytest.mark.usefixtures("nodeimg_cluster")


def kubectl(*argv, stdin=None):
    return subprocess.check_output(["kubectl", *argv], input=stdin, text=True)


def text_of(name):
    return kubectl("get", "greeting", name, "--output=jsonpath={.status.text}")


def test_the_sample_is_answered_before_the_tests_start():
    assert text_of("world") == "Hello, world. Yours, the tests"


def test_a_new_greeting_is_answered():
    greeting = {"apiVersion": "example.test/v1", "kind": "Greeting", "metadata": {"name": "new"}}
    text = json.dumps({**greeting, "spec": {"to": "you"}})
    kubectl("apply", "--server-side", "--filename=-", stdin=text)
    kubectl("wait", "--for=condition=Ready", "greeting/new")
    assert text_of("new") == "Hello, you. Yours, the tests"
