"""JSON for the API server, helm and kustomize, which all read it as YAML."""

from __future__ import annotations

import re

import orjson

# YAML refuses or folds these characters, unless they are escaped.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def dump_json(value: object, *, indent: bool = False) -> bytes:
    options = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    data = orjson.dumps(value, option=options)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()
