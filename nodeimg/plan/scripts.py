"""Gives a script its inputs as variables, so that no value is ever read as code."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from nodeimg.support.placeholders import AT_BOOT

QUOTED_DOCUMENT = "<<'"
_TOKEN = re.compile(
    rf"{AT_BOOT.pattern}|\\.|<<<|<<-?[ \t]*(?P<quote>['\"\\]?)(?P<end>[A-Za-z_][\w.-]*)['\"]?"
    r"|\$\(|\$'|(?P<comment>(?<![^\s;&|(])#)|.",
    re.DOTALL,
)
_CLOSERS = {"'": "'", "$'": "'", '"': '"', "#": "\n", "(": ")", "$(": ")", "`": "`"}


def uses(script: str, inputs: Collection[str]) -> Iterator[tuple[re.Match[str], str]]:
    """Each placeholder of an input, and what opened the quotes or brackets that it is in."""
    opened = [""]
    documents: list[tuple[str, str]] = []
    position = 0
    while token := _TOKEN.match(script, position):
        text, inside, position = token[0], opened[-1], token.end()
        if token["scope"]:
            if _is_input(token, inputs):
                yield token, inside
        elif text == _CLOSERS.get(inside):
            opened.pop()
            position -= inside == "#"
        elif inside in ("'", "$'", "#"):
            # Nothing else is special here, but for a backslash in $'…'.
            position = position if inside == "$'" and text[0] == "\\" else token.start() + 1
        elif inside == '"' and text not in ("$(", "`"):
            position = position if text[0] == "\\" else token.start() + 1
        elif token["comment"] or (text in _CLOSERS and text != "#"):
            opened.append(text)
        elif token["end"]:
            documents.append((token["end"], QUOTED_DOCUMENT if token["quote"] else "<<"))
        elif text == "\n":
            for end, opener in documents:
                last = re.compile(rf"^\t*{re.escape(end)}$|\Z", re.MULTILINE).search(
                    script, position
                )
                assert last
                found = AT_BOOT.finditer(script, position, last.start())
                yield from ((match, opener) for match in found if _is_input(match, inputs))
                position = last.end()
            documents.clear()


def with_variables(script: str, inputs: Collection[str]) -> tuple[str, set[str]]:
    """The script as the node runs it, and the inputs that it uses."""
    parts, names, position = [], set(), 0
    for match, inside in uses(script, inputs):
        if inside == "#":
            continue
        item = f"nodeimg_input[{match['name']}]"
        # This form is one whole word both inside and outside double quotes.
        word = f'${{{item}+"${{{item}}}"}}'
        parts += [
            script[position : match.start()],
            f"'{word}{inside}" if inside in ("'", "$'") else word,
        ]
        names.add(match["name"])
        position = match.end()
    return "".join([*parts, script[position:]]), names


def _is_input(match: re.Match[str], inputs: Collection[str]) -> bool:
    return match["scope"] == "input" and not match["escape"] and match["name"] in inputs
