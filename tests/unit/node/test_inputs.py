"""Inputs reach objects and scripts whole, and show nowhere else."""

import base64
import json
import random

import pytest

from nodeimg.cluster.apply import give_inputs
from nodeimg.plan.scripts import with_variables
from nodeimg.support.node_paths import INPUTS
from tests.support.cli import run
from tests.support.stacks import config_map, inline

AWKWARD = "a \"b\" 'c' \\n $HOME `id` $(id) * & ${input.plain} ${cluster.name}"
AWKWARD += "\né \U0001f600 \x85\u2028\x02\n\n"


def mount(node, **values):
    node.path(INPUTS).mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        node.path(f"{INPUTS}/{name}").write_bytes(value if type(value) is bytes else value.encode())


def test_any_text_arrives_whole(node, plan, namespace, tmp_path):
    data = {"bare": "${input.token}", "packed": base64.b64encode(b"<${input.token}>").decode()}
    secret = {**config_map("s", **data), "kind": "Secret", "stringData": {"text": "${input.token}"}}
    settings = config_map("c", host="www.${input.plain}", kept="$${input.token}")
    script = f"printf %s ${{input.token}} > {tmp_path}/seen"
    addon = inline("a", secret, settings, namespace=namespace, bakeSecrets=True)
    mount(node, token=AWKWARD)
    status = node.run(
        plan(
            addon,
            {"name": "b", "script": script},
            inputs={"token": {}, "plain": {"default": "example.test"}},
        )
    )
    assert status["state"] == "ready"
    home = f"/api/v1/namespaces/{namespace}"
    stored = node.server.http.get(f"{home}/secrets/s").json()["data"]
    assert {key: base64.b64decode(value).decode() for key, value in stored.items()} == {
        "bare": AWKWARD,
        "packed": f"<{AWKWARD}>",
        "text": AWKWARD,
    }
    assert node.server.http.get(f"{home}/configmaps/c").json()["data"] == {
        "host": "www.example.test",
        "kept": "${input.token}",
    }
    assert (tmp_path / "seen").read_bytes().decode() == AWKWARD


def test_a_value_shows_in_no_log_or_status(node, plan, namespace):
    refused = config_map("c")
    refused["metadata"]["labels"] = {"a": "${cluster.name}-${input.token}"}
    addons = [
        inline("refused", refused, namespace=namespace),
        {"name": "loud", "needs": [], "script": 'set -x; echo "${input.token}"; exit 1'},
    ]
    mount(node, token='hunter2 "x"\nswordfish')
    status = node.run(plan(*addons, inputs={"token": {}}))
    said = json.dumps([status, node.wait()]) + node.log()
    assert [addon["state"] for addon in status["addons"]] == ["failed", "failed"]
    assert "metadata.labels" in said and "[input]" in said
    assert "hunter2" not in said and "swordfish" not in said


def test_a_missing_or_binary_input_fails_its_addon_ahead_of_its_turn(node, plan):
    addons = [
        {"name": "slow", "script": "sleep 20", "timeout": "2s"},
        {"name": "missing", "script": "echo ${input.token}"},
        {"name": "binary", "script": "echo ${input.key}"},
    ]
    mount(node, key=b"\xff\xfe")
    _, missing, binary = node.run(plan(*addons, inputs={"token": {}, "key": {}}))["addons"]
    assert "--input token=" in missing["causes"][0]["message"]
    assert "not UTF-8" in binary["causes"][0]["message"]


@pytest.mark.parametrize(
    ("addon", "words"),
    [
        (inline("a", config_map("c", v="${input.tokn}")), "Did you mean token?"),
        (inline("a", config_map("${input.token}")), "cannot be in a name"),
        ({"name": "a", "script": "cat <<'E'\n${input.token}\nE\n"}, "quoted here-document"),
    ],
)
def test_an_input_that_cannot_be_filled_is_refused(plan, addon, words):
    with pytest.raises(AssertionError, match=words):
        plan(addon, inputs={"token": {}})


LINES = [
    ("printf '%s\\n' @", "V\n"),
    ('echo "it\'s @"', "it's V\n"),
    ("echo 'say \"@\"'", 'say "V"\n'),
    ("echo $'a\\'@\\tb'", "a'V\tb\n"),
    ('echo "$(echo \'<@>\' "@")"', "<V> V\n"),
    ("# it's @", ""),
    ("echo a#'@' \\' $#", "a#V ' 0\n"),
    ('cat <<END\nit\'s "@"\nEND', 'it\'s "V"\n'),
    ("cat <<'END'\nit's\nEND", "it's\n"),
    ("cat <<< '@'", "V\n"),
    ("case @ in *) echo $((1 << 2)) '@' ;; esac", "4 V\n"),
]


@pytest.mark.parametrize("seed", range(20))
def test_a_script_gets_an_input_as_one_word_however_it_is_quoted(seed):
    lines, outputs = zip(*random.Random(seed).choices(LINES, k=8), strict=True)
    script, _ = with_variables("\n".join(lines).replace("@", "${input.a-b}") + "\n", ["a-b"])
    value = "1  * $(exit 1) `x` \"q\" 'r'"
    result = run("bash", "-ec", f"declare -A nodeimg_input=([a-b]=$1); shift\n{script}", "-", value)
    assert result.stdout == "".join(outputs).replace("V", value)


def test_a_running_script_has_a_value_in_no_argument_or_environment(node, plan, tmp_path):
    script = f"""
        printf %s "${{input.token}}" > {tmp_path}/seen
        cat /proc/{{$$,$PPID,self}}/{{cmdline,environ}} > {tmp_path}/visible
    """
    node.bake(plan({"name": "a", "script": script}, inputs={"token": {}}))
    give_inputs(node.node, {"token": "hunter2"})
    assert node.run()["state"] == "ready"
    assert (tmp_path / "seen").read_text() == "hunter2"
    assert b"hunter2" not in (tmp_path / "visible").read_bytes()
