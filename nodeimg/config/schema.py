"""Checking against addons.schema.json, in messages for people. None quotes a value."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING, Any

from nodeimg.config.located import Findings, Located
from nodeimg.kube.fields import spell
from nodeimg.support.cache import Cache
from nodeimg.support.errors import InvalidInput, Problem
from nodeimg.support.net import redact
from nodeimg.support.placeholders import as_text
from nodeimg.support.resources import ADDONS_SCHEMA
from nodeimg.support.spelling import did_you_mean

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}
_OTHER_WORDS = {
    "dependsOn": "needs",
    "after": "needs",
    "repository": "repo",
    "url": "repo",
    "path": "manifests",
    "file": "manifests",
    "source": "from",
    "src": "from",
    "dest": "to",
    "destination": "to",
    "checksum": "sha256",
    "image": "base",
    "k8s": "kubernetes",
    "set": "values",
}


def sound_part(root: Located, findings: Findings) -> dict[str, Any]:
    """Reports where a file breaks the schema, and gives the rest, so that checking can go on."""
    errors = [error for error in _errors(root.value, "") if not _awaits_variable(error)]
    findings.problems += (problem for error in errors for problem in _explain(error, root))
    if not isinstance(root.value, dict):
        return {}
    sound = dict(root.value)
    for key, *rest in (error.absolute_path for error in errors if error.absolute_path):
        if key in ("addons", "files") and rest:
            sound[str(key)] = [None if i == rest[0] else v for i, v in enumerate(sound[str(key)])]
        elif key != "vars" or not isinstance(sound["vars"], dict):
            sound[str(key)] = None
    return sound


def fill_checked(node: Located, vars: dict[str, Any], pointer: str) -> Located:
    """Fills in variables, whose values must then suit the part of the schema at `pointer`."""
    filled = node.filled(vars)
    if filled.value != node.value and (errors := _errors(filled.value, pointer)):
        raise InvalidInput(problem for error in errors for problem in _explain(error, filled))
    return filled


@cache
def _schema() -> Any:
    return json.loads(ADDONS_SCHEMA.read_bytes())


def _errors(value: Any, pointer: str) -> list[ValidationError]:
    """Importing jsonschema is slow, so a value that has passed before is not checked again."""
    passed, key = Cache(), ("config-passed", _schema(), pointer, value)
    if passed.recall(key):
        return []
    from jsonschema import Draft202012Validator

    part = reduce(lambda schema, step: schema[step], pointer.split("/")[1:], _schema())
    errors = list(Draft202012Validator(_schema()).evolve(schema=part).iter_errors(value))
    if all(map(_awaits_variable, errors)) and not (errors and pointer):
        passed.remember(key, True)
    return errors


def _awaits_variable(error: ValidationError) -> bool:
    """The value is checked once it is filled. What is merged before that cannot be a variable."""
    path = list(error.absolute_path)
    nested = len(path) > 2 and path[2:] not in (["vars"], ["patches"])
    fillable = nested or path in (["kubernetes"], ["boot"])
    is_value = isinstance(error.instance, str) and "propertyNames" not in error.schema_path
    return fillable and is_value and "${vars." in str(error.instance)


def _explain(error: ValidationError, root: Located) -> Iterator[Problem]:
    node = reduce(Located.__getitem__, error.absolute_path, root)
    field = spell(node.path) or None
    rule: Any = error.schema
    if error.validator == "additionalProperties":
        known = list(rule["properties"])
        for key in node.value:
            if key not in known:
                instead = _instead_of(redact(key), known, node)
                yield Problem(f"unknown key `{redact(key)}`", node[key].at, instead, field=field)
    elif error.validator == "required":
        for key in rule["required"]:
            if key not in node.value:
                about = rule["properties"][key]["description"]
                yield Problem(f"`{key}` is missing", node.at, about, field=field)
    elif "propertyNames" in error.schema_path:
        message = "a name here has only letters, digits, `_` and `-`"
        yield Problem(message, node[str(error.instance)].at, field=field)
    else:
        message, remedy = _wrong_value(error, rule)
        yield Problem(message, node.at, remedy, field=field)


def _wrong_value(error: ValidationError, rule: Any) -> tuple[str, str | None]:
    examples = " or ".join(f"`{as_text(example)}`" for example in rule.get("examples", ()))
    like = f"Write it like {examples}." if examples else None
    if error.validator == "type":
        types = [rule["type"]] if isinstance(rule["type"], str) else rule["type"]
        wanted = " or ".join(_TYPES[name] for name in types if name != "null")
        return f"must be {wanted}, not {_kind(error.instance)}", like or _retype(error, types)
    if error.validator == "enum":
        remedy = did_you_mean(str(error.instance), rule["enum"])
        return f"must be one of {', '.join(rule['enum'])}", remedy
    if error.validator in ("minLength", "minItems"):
        return "is empty", rule.get("description")
    if error.validator == "maxProperties":
        return "holds several inline manifests", "Start each with `- `."
    return "is not in the expected form", like or rule.get("description")


def _retype(error: ValidationError, types: Sequence[str]) -> str | None:
    if not error.absolute_path and isinstance(error.instance, list):
        return "Put the list under `addons:`."
    if "array" in types and error.instance is not None:
        return "Start each item with `- `, or put them in [brackets]."
    return "Quote it." if "string" in types and isinstance(error.instance, int | float) else None


def _kind(value: Any) -> str:
    kinds = {str: "text", bool: "true or false", list: "a list", dict: "a mapping"}
    return "empty" if value is None else kinds.get(type(value), "a number")


def _instead_of(key: str, known: list[str], mapping: Located) -> str:
    if key in ("apiVersion", "kind") and "manifests" in known:
        return "An inline manifest goes under a file name, as in `- hello.yaml: |`."
    if "helm" in known and key in _schema()["$defs"]["addon"]["properties"]["helm"]["properties"]:
        pick = " A catalog addon takes it as name@version." if key == "version" else ""
        return f"`{key}` belongs under `helm:`.{pick}"
    if "helm" in known and key in ("url", "sha256", "headers"):
        return "Put it in the list of manifests, as in `manifests: [{url: …, sha256: …}]`."
    if "chart" in known and key in _schema()["$defs"]["addon"]["properties"]:
        return f"`{key}` belongs beside `helm:`, not under it."
    other_word = _OTHER_WORDS.get(key, "")
    if close := did_you_mean(other_word if other_word in known else key, known):
        return close
    if "helm" in known and len(mapping.value) == 1:
        return f"For a catalog addon with settings, write `- catalog: {key}`, and them beside it."
    return f"The keys here are {', '.join(known)}."
