"""The command line of tests/lab/run."""

import argparse
import os

from . import host
from .steps import assemble
from .tools import TOOLS


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tests/lab/run")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--check", action="store_true", help="say if this host can run the lab")
    action.add_argument("--tools", action="store_true", help="print the tools' folder")
    options = parser.parse_args(arguments)
    if reason := host.obstacle():
        print(reason)
        return 1
    if options.tools:
        os.umask(0o022)
        try:
            assemble([TOOLS])
        except host.LabError as error:
            host.say(str(error))
            return 1
        print(TOOLS.path / "bin")
    return 0
