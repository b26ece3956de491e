"""Checking against addons.schema.json, in messages for people."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, reduce
from typing import TYPE_CHECKING, Any

from nodeimg.config.located import Findings, Located, too_late_for_build
from nodeimg.config.vars import Variables, overlap, used_in
from nodeimg.kube.fields import spell
from nodeimg.support.cache import Cache
from nodeimg.support.errors import InvalidInput, Location, Problem
from nodeimg.support.memo import memo_key
from nodeimg.support.net import redact
from nodeimg.support.placeholders import as_text
from nodeimg.support.resources import ADDONS_SCHEMA
from nodeimg.support.spelling import did_you_mean
from nodeimg.support.yaml.documents import NO_BREAK_SPACES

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
_FORMS = ("pattern", "enum")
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
    sound = {key: copy(value) for key, value in root.value.items()}
    for key, *rest in (error.absolute_path for error in errors if error.absolute_path):
        if key in ("addons", "files") and rest:
            sound[str(key)][int(rest[0])] = None
        elif key != "vars" or not isinstance(sound["vars"], dict):
            sound[str(key)] = None
    return sound


def fill_checked(located: Located, vars: Variables, pointer: str) -> Located:
    """Fills in variables, whose values must then suit the part of the schema at `pointer`."""
    filled = located.filled(vars)
    if filled.value == located.value:
        return filled
    errors = _errors(filled.value, pointer)
    # A variable that holds 8080 serves where text is wanted: quotes could not make it text.
    if numbers := [list(error.absolute_path) for error in errors if _would_do_as_text(error)]:
        filled = replace(filled, value=reduce(_with_text_at, numbers, filled.value))
        errors = _errors(filled.value, pointer)
    if errors:
        raise InvalidInput(
            _blaming_set(problem, _written_at(located, error.absolute_path), vars)
            for error in errors
            for problem in _explain(error, filled)
        )
    return filled


def _would_do_as_text(error: ValidationError) -> bool:
    takes_text = error.validator == "type" and "string" in str(error.validator_value)
    return takes_text and isinstance(error.instance, int | float)


def _with_text_at(value: Any, path: Sequence[Any]) -> Any:
    if not path:
        return as_text(value)
    value[path[0]] = _with_text_at(value[path[0]], path[1:])
    return value


def _written_at(located: Located, path: Iterable[str | int]) -> str:
    """The text with variables that gave the value at `path`, or one that holds it."""
    value = located.value
    for step in path:
        if isinstance(value, list | dict):
            value = value[int(step)] if isinstance(value, list) else value.get(step)
    return value if isinstance(value, str) else ""


def _blaming_set(problem: Problem, written: str, vars: Variables) -> Problem:
    """The file is right and the value is wrong, if the command line gave that value."""
    for name in vars.overridden:
        if any(overlap(name, used) for used in used_in(written)):
            message = f"{problem.message} (used at {problem.at})"
            return replace(problem, message=message, at=Location(f"--set {name}"))
    return problem


@cache
def _schema() -> Any:
    return json.loads(ADDONS_SCHEMA.read_bytes())


def _errors(value: Any, pointer: str) -> list[ValidationError]:
    """Importing jsonschema is slow, so a value that has passed before is not checked again."""
    passed, key = Cache(), memo_key("config-passed", pointer, value)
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
    located = reduce(Located.__getitem__, error.absolute_path, root)
    field = spell(located.path) or None
    rule: Any = error.schema
    if error.validator == "additionalProperties":
        known = list(rule["properties"])
        for key in located.value:
            if key not in known:
                instead = _instead_of(redact(key), known, located)
                yield Problem(f"unknown key `{redact(key)}`", located[key].at, instead, field=field)
    elif error.validator == "required":
        for key in rule["required"]:
            if key not in located.value:
                about = rule["properties"][key]["description"]
                yield Problem(f"`{key}` is missing", located.at, about, field=field)
    elif "propertyNames" in error.schema_path:
        message = "a name here has only letters, digits, `_` and `-`"
        yield Problem(message, located[str(error.instance)].at, field=field)
    else:
        message, remedy = _wrong_value(error, rule, located)
        yield Problem(message, located.at, remedy, field=field)


def _wrong_value(error: ValidationError, rule: Any, located: Located) -> tuple[str, str | None]:
    examples = " or ".join(f"`{as_text(example)}`" for example in rule.get("examples", ()))
    like = f"Write it like {examples}." if examples else None
    if error.validator == "type":
        like = NO_BREAK_SPACES if ":\xa0" in str(error.instance) else like
        types = [rule["type"]] if isinstance(rule["type"], str) else rule["type"]
        wanted = " or ".join(_TYPES[name] for name in types if name != "null")
        return f"must be {wanted}, not {_kind(error.instance)}", like or _retype(error, types)
    if late := too_late_for_build(as_text(error.instance) if error.validator in _FORMS else ""):
        return late
    value = "" if _may_be_secret(error, located) else f"{str(error.instance)[:60]!r} "
    if error.validator == "enum":
        remedy = did_you_mean(str(error.instance), rule["enum"])
        return f"{value}must be one of {', '.join(rule['enum'])}", remedy
    if error.validator in ("minLength", "minItems"):
        return "is empty", rule.get("description")
    if error.validator == "maxProperties":
        return "holds several inline manifests", "Start each with `- `."
    return f"{value}is not in the expected form", like or rule.get("description")


def _may_be_secret(error: ValidationError, located: Located) -> bool:
    """Only a word that fails its form is quoted, and never one that was meant as an address."""
    is_word = error.validator in _FORMS and isinstance(error.instance, str)
    return not is_word or located.path[-1] in ("url", "repo", "sha256")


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
