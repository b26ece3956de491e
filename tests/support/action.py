"""Runs the shell steps of action.yml as a GitHub runner would."""

import re
from pathlib import Path

import yaml

from tests.support.cli import run

PATH = Path(__file__).parents[2] / "action.yml"
ACTION = yaml.safe_load(PATH.read_text())
STEPS = ACTION["runs"]["steps"]


def run_step(name, folder, inputs, *, env=None, context=None, check=True):
    """Gives the result and the step's outputs. `folder` is the workspace."""
    [step] = [step for step in STEPS if step["name"].startswith(name)]
    given = {key: spec["default"] for key, spec in ACTION["inputs"].items()} | inputs
    values = {f"inputs.{key}": value for key, value in given.items()} | (context or {})
    values["runner.temp"] = str(folder / "temp")
    outputs = folder / "outputs"
    outputs.write_text("")
    variables = {
        key: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values[found[1]], text)
        for key, text in step["env"].items()
    }
    (folder / "temp").mkdir(exist_ok=True)
    variables |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(PATH.parent),
        "GITHUB_OUTPUT": str(outputs),
        "RUNNER_TEMP": str(folder / "temp"),
        **(env or {}),
    }
    bash = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")
    result = run(*bash, step["run"], cwd=folder, env=variables, check=check)
    return result, dict(line.split("=", 1) for line in outputs.read_text().splitlines())
