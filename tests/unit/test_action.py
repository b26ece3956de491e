import re
import shutil
import sys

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
    assert key(image="myorg/node:sha-0a1b2c") == first
    assert key(image="myorg/node:v1.30") != first
    assert key(base="kindest/node:v1.30") != first
    (tmp_path / "addons.lock").write_text("changed")
    assert key() != first


def test_the_cache_key_follows_nodeimgs_own_code(tmp_path):
    (tmp_path / "nodeimg").mkdir()
    keys = set()
    for version in ("1", "2"):
        (tmp_path / "nodeimg/__init__.py").write_text(f"__version__ = '{version}'")
        env = {"GITHUB_ACTION_PATH": str(tmp_path)}
        keys.add(run_step("Check", tmp_path, {"cluster": "false"}, env=env)[1]["cache-key"])
    assert len(keys) == 2


def test_other_actions_are_pinned_by_commit():
    used = [step["uses"] for step in STEPS if "uses" in step]
    assert len(used) == 3
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", name) for name in used)


def test_nodeimg_keeps_the_library_path_of_its_python(tmp_path):
    # Stands in for a Python that cannot start without its library, and for pip's download.
    python = tmp_path / "my python/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f"""#!/bin/sh
        [ "${{LD_LIBRARY_PATH%%:*}}" = '{tmp_path}/my python/lib' ] || exit 127
        [ "$2" = venv ] || exec {sys.executable} -m nodeimg "$@"
        mkdir -p "$3/bin" && cp "$0" "$3/bin/nodeimg" && ln -s /bin/true "$3/bin/pip"
    """)
    python.chmod(0o755)
    context = {"steps.python.outputs.python-path": str(python)}
    run_step("Install", tmp_path, {}, env={"GITHUB_PATH": str(tmp_path / "path")}, context=context)
    folder = (tmp_path / "path").read_text().strip()
    assert run(f"{folder}/nodeimg", "--version").stdout.startswith("nodeimg")
