"""Takes the credentials out of the URLs in any text. Every Problem and Location goes through it."""

from __future__ import annotations

import re

_WORD = re.compile(r"\S+")
# One slash is what remains of two when a URL is taken for a path.
_SCHEME = re.compile(r"(?<=[a-zA-Z0-9])://|(?:(?<=http)|(?<=https)|(?<=ftp)|(?<=oci)|(?<=ssh)):/")
_HOST_AND_PORT = re.compile(r"(\[[\w:.]*\]|[^/?#@:]*)(:\d*)?([/?#]|$)")
# With no scheme, only what follows the @ tells a login from name:tag@digest or name@version.
_HOST_AFTER_LOGIN = re.compile(
    r"@(?!sha\d+:)(?=(?:[\w-]+\.)+[a-zA-Z]{2,}(?![\w-])|\d+(?:\.\d+){3}|localhost|\[|[\w-]+(?::\d|/))"
)
_OPENING = "`'\"(<["
_CLOSING = "`'\")>].,:;"
# What selects a revision of a git URL, which messages have to show.
_HARMLESS_QUERY = re.compile(r"\?((ref|version|timeout|submodules)=[\w./+-]*(&|$))+")
_PATTERN_SYNTAX = re.compile(r"[{^$\\]")


def redact_text(text: str) -> str:
    """`text` less the user info and the query of each URL in it, with or without a scheme."""
    if not any(mark in text for mark in "@?#"):
        return text
    return _WORD.sub(lambda word: _redact_word(word[0]), text)


def _redact_word(word: str) -> str:
    body = word.rstrip(_CLOSING)
    start, *urls = _SCHEME.split(body)
    if not urls:
        return _without_query(_without_bare_login(body), is_url=False) + word[len(body) :]
    pairs = zip(_SCHEME.findall(body), urls, strict=True)
    rest = "".join(slashes + without_login(url) for slashes, url in pairs)
    return _without_query(start + rest, is_url=True) + word[len(body) :]


def without_login(url: str) -> str:
    """What follows the scheme of a URL, less the user info."""
    if not _HOST_AND_PORT.match(url):
        # A password typed with a bare / ? or # ends the authority early, leaving no valid port.
        url = url.split("@", 1)[-1]
    return re.sub(r"^[^/?#]*@", "", url)


def _without_bare_login(word: str) -> str:
    if not (found := _HOST_AFTER_LOGIN.search(word)):
        return word
    before, host = word[: found.start()], word[found.end() :]
    opening = len(before) - len(before.lstrip(_OPENING))
    if ":" in before:
        folder = before[: before.index(":")].rfind("/") + 1
        return before[: max(opening, folder)] + host
    # A token alone, but neither git@host, an email address nor a folder with an @ in its name.
    is_token = "/" not in before and before[opening:] not in ("", "git") and "/" in host
    return before[:opening] + host if is_token else word


def _without_query(word: str, *, is_url: bool) -> str:
    place, mark, fragment = word.partition("#")
    address, _, query = place.partition("?")
    if not is_url and ("=" not in query or "/" not in address or _PATTERN_SYNTAX.search(address)):
        return word
    if query and not _HARMLESS_QUERY.fullmatch(f"?{query}"):
        return address
    return place if "=" in fragment else place + mark + fragment
