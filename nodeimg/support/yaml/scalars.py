"""What kubectl takes a YAML scalar to mean: YAML 1.1 as go-yaml reads it, then JSON."""

from __future__ import annotations

import base64
import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: meaning
    for meaning, words in (
        (True, ("y", "yes", "true", "on")),
        (False, ("n", "no", "false", "off")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)", re.I)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_INT64 = 2**63
_LONGEST_INTEGER = 100
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}bool": (bool,),
    f"{_TAG}null": (type(None),),
}


class BadScalar(ValueError):
    """Its text never holds the scalar, which may be a secret."""


def plain(text: str) -> Scalar:
    """The value of a scalar with no quotes and no tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise BadScalar("JSON has no infinity and no NaN")
    digits = re.sub(r"(?<=\d)_(?=\d)", "", text) if text[0] == "." else text.replace("_", "")
    if len(digits) < _LONGEST_INTEGER and (match := _INTEGER.fullmatch(digits)):
        whole = int(digits, 8 if match["octal"] else 0)
        if -_INT64 <= whole < 2 * _INT64:
            return whole if whole < _INT64 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < _INT64 else number
    return text


def tagged(tag: str, text: str) -> Scalar:
    if tag == f"{_TAG}binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise BadScalar("a !!binary value is not base64") from None
    if tag not in _TAGGED_TYPES:
        return text
    value = plain(text)
    if type(value) not in _TAGGED_TYPES[tag]:
        raise BadScalar(f"the value does not fit its tag !!{tag.removeprefix(_TAG)}")
    return value


def as_key(value: object) -> str:
    """A mapping key that YAML did not read as a string, as it is spelled in JSON."""
    if value is None:
        raise BadScalar("a key is empty or null")
    if isinstance(value, dict | list):
        raise BadScalar("a key is itself a mapping or a list, as in an unrendered {{ template }}")
    return str(value).lower()
