"""Recognises private keys and logins in text and in files. Nothing here returns what it found."""

from __future__ import annotations

import binascii
import mmap
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

# Larger files are programs or data, and are searched for private keys only.
MAX_TEXT_BYTES = 4 << 20

# A header alone is not a key: programs and manuals are full of them.
_PEM_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY( BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/\\]{60}"
)
_OTHER_KEY = re.compile(rb"AGE-SECRET-KEY-1[A-Z0-9]{58}|Private-Lines: \d+\s+[A-Za-z0-9+/]{40}")
# The start of any PEM block in base64, which is quick to find in a large file.
_ENCODED_PEM = re.compile(rb"LS0tLS1CRUdJTi[A-Za-z0-9+/]{42}")
_BASE64 = re.compile(rb"(?<![\w+/-])[\w+/-]{60,}(?:(?:\r?\n|\\n)[ \t]*[\w+/-]+)*")
_AS_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
_BASE64_AS_ONES = bytes(bool(re.match(rb"[\w+/-]", bytes([byte]))) for byte in range(256))
_BASE64_DEPTH = 3

_CREDENTIAL_NAME = re.compile(
    r"(password|[_.-]passwd|passphrase|[_.-]pass|token|authorization"
    r"|(client|app|api|jwt|session|cookie|webhook|shared|hmac)[_.-]?secret"
    r"|(api|access|secret|license|encryption|signing)[_.-]?key)$",
    re.IGNORECASE,
)
_SCHEME = r"(?:(?i:bearer|basic|token) +)?"
_WORD = rf"{_SCHEME}[^\s,;\"'`}}<]{{1,4000}}+"
# NAME=value, name: value, "name": "value", name = ["value"], <name>value</name>, --password value.
# After a colon, several words without quotes are prose.
_NAME = re.compile(r"(?<![\w.-])([\w.-]++)[\"']?[ \t]*+(?=[:=>]|(?<=-password ))")
_VALUE = re.compile(
    r"[:=][ \t]*+(?:\[\s*+)?(?:\"([^\"\n]{0,200})|'([^'\n]{0,200}))"
    rf"|=[ \t]*+({_WORD})|:[ \t]*+({_WORD})[ \t]*+(?:$|[\r,\"'}}#])|>({_WORD})</"
    rf"|(?<=-password )[\"']?((?!-){_WORD})",
    re.MULTILINE,
)
_STAND_IN = re.compile(
    r"(?i:bearer|basic|token|true|false|null|none|yes|no|~|[|>][+-]?|#)$|(~|\.{0,2})/[a-z0-9._/-]*$"
    rf"|{_SCHEME}(\\?\$([{{(]|[A-Za-z_]\w*$|\d$)|<.*>$|[{{\[`=]|%[s(])"
)
# Docker's and npm's way to write user:password.
_ENCODED_LOGIN = re.compile(r"(?<![a-zA-Z])auth[\"']?[ \t]*[:=][ \t]*[\"']?((?:[A-Za-z0-9+/]{4})+)")
_URL_PASSWORD = re.compile(r"://(?:[^\s/:@]*+:|(?=\w{20}))([^\s/@]++)@")
_NETRC = re.compile(r"^[ \t]*(?:machine\s+\S+|default)\s+(?:login\s+\S+\s+)?password\s+(\S+)", re.M)
_ENCRYPTION_KEY = re.compile(r"""secret["']?:[ \t]*["']?[A-Za-z0-9+/]{22}""")
SECRET_KIND = re.compile(r"""kind\\?["']?[ \t]*:[ \t]*\\?["']?Secret\b""")
_SECRET_DATA = re.compile(r"""\b(data|stringData)"?:\s*+\{?\s*+"?[\w.-]++"?: *["']?[\w|]""")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?\w+[ \t]*=[ \t]*["']?[^\s"'#]""", re.M)

# Files that hold nothing else, in a form that has no mark of its own.
_LOGIN_FILES = (
    *(".git-credentials", ".pgpass", ".vault-token", ".mylogin.cnf", "*htpasswd"),
    *("token", "*.token", "*token*.csv", "*.p12", "*.pfx", "*.keytab", "*.kdbx"),
)
_SAMPLES = ("*.example", "*.sample", "*.template", "*.dist")
# In these, `token = x` is code or prose.
_NOT_SETTINGS = (".md", ".rst", ".html", ".py", ".js", ".ts", ".go", ".rb", ".lua", ".c", ".rego")


def holds_private_key(data: bytes, depth: int = _BASE64_DEPTH) -> bool:
    """Also inside base64, as in a kubeconfig or a cloud's service account file."""
    if _PEM_KEY.search(data) or _OTHER_KEY.search(data):
        return True
    if not depth or b"\1" * 60 not in data.translate(_BASE64_AS_ONES):
        return False
    decodings = (decoded for run in _BASE64.findall(data) for decoded in _decodings(run))
    return any(holds_private_key(decoded, depth - 1) for decoded in decodings)


def _decodings(run: bytes) -> Iterator[bytes]:
    """The run may start with up to three letters of the text before it."""
    letters = b"".join(run.replace(b"\\n", b"").split()).translate(_AS_STANDARD_BASE64)
    for start in range(4):
        decoded = binascii.a2b_base64(letters[start : start + (len(letters) - start) // 4 * 4])
        if decoded[len(decoded) // 2 :][:16].isascii():
            yield decoded


def names_credential(name: str) -> bool:
    """Whether a setting of this name holds a password or the like, not the name of a Secret."""
    return bool(_CREDENTIAL_NAME.search(name))


def is_literal(value: str) -> bool:
    """Whether this is a value, and not a switch, a path or something to be filled in later."""
    return bool(value.strip()) and not _STAND_IN.match(value.strip())


def holds_url_password(text: str) -> bool:
    return any(map(is_literal, _URL_PASSWORD.findall(text)))


def _credentials_in(text: str) -> Iterator[str]:
    """The values of the settings that name a credential, whatever the file's format."""
    for name in _NAME.finditer(text):
        if names_credential(name[1]) and (value := _VALUE.match(text, name.end())):
            yield next(filter(None, value.groups()), "")


def holds_login(text: str) -> bool:
    text = re.sub(r"(?m)^[ \t]*[#;].*", "", text)
    return (
        any(map(is_literal, _credentials_in(text)))
        or any(map(_is_encoded_login, _ENCODED_LOGIN.findall(text)))
        or holds_url_password(text)
        or any(map(is_literal, _NETRC.findall(text)))
        or ("EncryptionConfiguration" in text and bool(_ENCRYPTION_KEY.search(text)))
    )


def spells_out_secret(text: str) -> bool:
    """Whether a file or a script holds the manifest of a Secret that has a value."""
    documents = re.split(r"(?m)^---", text)
    return any(SECRET_KIND.search(part) and _SECRET_DATA.search(part) for part in documents)


def _is_encoded_login(letters: str) -> bool:
    return bool(re.fullmatch(rb"[ -~]+:[ -~]*\n?", binascii.a2b_base64(letters)))


def credential_in_file(path: Path, names: Iterable[str]) -> str | None:
    """What a file with any of these names holds that is secret, as in "a login"."""
    if not (size := path.stat().st_size):
        return None
    if size > MAX_TEXT_BYTES:
        return "a private key" if _large_file_holds_key(path) else None
    data = path.read_bytes()
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", errors="replace").encode()
    if holds_private_key(data):
        return "a private key"
    names = [name.lower() for name in names]
    if _is_named(names, _LOGIN_FILES) and data.strip():
        return "a login"
    if b"\0" in data or all(PurePath(name).suffix in _NOT_SETTINGS for name in names):
        return None
    if all(_is_named([name], _SAMPLES) for name in names):
        return None
    text = data.decode("utf-8-sig", errors="replace")
    if _is_named(names, (".env", ".env.*", ".envrc")) and _ASSIGNMENT.search(text):
        return "the values of environment variables"
    if spells_out_secret(text):
        return "a Secret"
    return "a login" if holds_login(text) else None


def _is_named(names: Iterable[str], patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _large_file_holds_key(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        headers = map(binascii.a2b_base64, _ENCODED_PEM.findall(data))
        return bool(_PEM_KEY.search(data)) or any(b"PRIVATE KEY" in header for header in headers)
