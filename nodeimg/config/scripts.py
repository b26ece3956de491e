"""An addon's `script`: its text, from addons.yaml or from a file."""

from __future__ import annotations

from typing import Any

from nodeimg.config.located import Located
from nodeimg.config.schema import fill_checked
from nodeimg.support.disk import read_file, shown
from nodeimg.support.errors import Location


def read_script(given: Located, vars: dict[str, Any]) -> str:
    script = fill_checked(given, vars, "/$defs/addon/properties/script")
    if isinstance(script.value, dict):
        file = script["path"].file
        text = read_file(file, script.at).decode("utf-8-sig").replace("\r\n", "\n")
        script = Located(text, Location(shown(file)), file.parent).filled(vars)
    return script.text
