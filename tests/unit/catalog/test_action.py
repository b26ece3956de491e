import re
import shutil

import yaml

from tests.support.action import ACTION, PATH, STEPS, run_step
from tests.support.cli import run

CI_DOCS = (PATH.parent / "docs" / "ci.md").read_text()


def actionlint(folder, workflows):
    """Lints them in a repository that has the action where the docs put it."""
    for name in (".git", ".github/workflows", "tools/nodeimg"):
        (folder / name).mkdir(parents=True)
    shutil.copy(PATH, folder / "tools/nodeimg")
    for number, text in enumerate(workflows):
        (folder / f".github/workflows/{number}.yml").write_text(text)
    assert shutil.which("shellcheck")
    result = run("actionlint", cwd=folder, check=False)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_steps_pass_actionlint_and_shellcheck(tools, tmp_path):
    # actionlint looks into the steps of workflows only, so the action is dressed as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": STEPS}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    actionlint(tmp_path, [yaml.safe_dump(workflow)])


def test_the_recipes_pass_actionlint(tools, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", CI_DOCS, re.DOTALL)
    workflows = [text for text in blocks if "jobs" in yaml.safe_load(text)]
    assert len(workflows) == 4
    actionlint(tmp_path, workflows)


def test_no_expression_is_spliced_into_a_script():
    assert [step["name"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_the_docs_give_each_input_and_its_default():
    documented = dict(re.findall(r"(?m)^\| `(\S+)` \| `?([^`| ]*)", CI_DOCS))
    assert documented == {name: spec["default"] for name, spec in ACTION["inputs"].items()}


def test_a_misspelt_switch_is_refused(tmp_path):
    result, _ = run_step("Check", tmp_path, {"locked": "yes"}, check=False)
    assert result.returncode == 2
    assert "The input locked must be true or false" in result.stdout


def test_the_cache_key_follows_the_lock_and_the_base(tmp_path):
    def key(**inputs):
        return run_step("Check", tmp_path, {"cluster": "false", **inputs})[1]["cache-key"]

    first = key()
    assert key() == first
    assert key(base="kindest/node:v1.30") != first
    (tmp_path / "addons.lock").write_text("changed")
    assert key() != first
