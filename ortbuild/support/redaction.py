"""Keeps passwords, tokens, control characters and this machine's paths out of what is shown or written."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

TRACKER = "https://github.com/microsoft/onnxruntime/issues"  # The query of a search there is no secret.
_HIDDEN = "***"
_USER = re.compile(r"(?<=://)[^/\s]*@")
# ssh has no tokens, and its user is needed to repeat a command.
_CREDENTIALS = re.compile(r"(?<=://)(?:(?<!ssh://)|[^/\s:]*:)[^/\s]*@")
# Any part of a query may be a token or a signature, whatever its name. Some errors quote only a URL's path.
_QUERY = re.compile(r"(?<![^\s'\"])([^\s'\"?]*)\?([^\s'\"]+?)(?=[.,:;)]{0,3}\s|['\"]|\Z)")
_PARAMETER = re.compile(r"[^=]{1,19}=")  # A longer name may be a bare token in Base64, which ends in `=`.
_SECRET_WORD = re.compile(
    r"(?:token|passw(?:or)?d|passphrase|secret|credentials?|(?:api|access|private|license)[_-]?key)(?![a-z])",
    re.IGNORECASE,
)
# Models have inputs such as token_type_ids.
_ABOUT_LANGUAGE = re.compile(r"token[_-][a-z]")
_NO_SECRET = re.compile(r"|on|off|true|false|yes|no|\d{1,3}[,;]?|\*\*\*|=.*", re.IGNORECASE)
_SETTING = re.compile(
    r"""(?<![\w.:-])(?:(?P<name>[\w.:-]+)=|(?P<flag>--[\w-]+)\ +(?!-))
    (?=(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s'"]*))""",
    re.VERBOSE,
)
_ARGUMENT = re.compile(r"([\w.:-]+)=(.*?)( -.*)?", re.DOTALL)  # Its value may hold spaces.
_CODE = re.compile(r"[a-z_.][\w.]*=.*[;(){}]")
_SHORTEST_KNOWN = 6  # A shorter value would be found in text that has nothing to do with it.


def without_user(text: str) -> str:
    return _USER.sub("", text)


def redact(text: str, known: Collection[str] = ()) -> str:
    """Hides the user, password and query of every URL, and what is assigned to a secret's name.

    The values in `known` are hidden wherever they stand, as a tool may print one without its name.
    """
    for value in sorted(known, key=len, reverse=True):
        if len(value) >= _SHORTEST_KNOWN:
            text = text.replace(value, _HIDDEN)
    text = _redact_urls(text)
    for _, start, end in reversed(list(_assigned_secrets(text))):
        text = text[:start] + _HIDDEN + text[end:]
    return text


def redact_data(value: Any) -> Any:
    """A copy of JSON-like data, in which a secret's key or flag also hides its value."""
    return _replacing_secrets(value, lambda name, secret: _HIDDEN, redact)


def secrets_in(value: Any) -> dict[str, str]:
    """The secrets that JSON-like data holds, by their names."""
    found: dict[str, str] = {}

    def search(text: str) -> str:
        found.update({name: text[start:end] for name, start, end in _assigned_secrets(text)})
        return text

    _replacing_secrets(value, found.setdefault, search)
    return found


def local_path(location: str) -> Path | None:
    """The path that a `file:` URL or an absolute path names; None for anything else."""
    if location.startswith("file:"):
        from urllib.request import url2pathname  # It is slow to import.

        return Path(url2pathname(urlsplit(location).path))
    return Path(location) if Path(location).is_absolute() else None


def public(location: str) -> str:
    """A URL or path as it may stand in a lock or manifest: a local one keeps only its last name."""
    path = local_path(location)
    return path.name if path else _redact_urls(without_user(location))


def printable(text: str) -> str:
    """Text from a log, a wheel or a model must not steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def _redact_urls(text: str) -> str:
    def hide_query(found: re.Match[str]) -> str:
        path, query = found.groups()
        if path == TRACKER:
            return found[0]
        if "://" not in path and not (path.startswith("/") and "=" in query):
            return found[0]  # This is more likely C's conditional operator.
        names = map(_PARAMETER.match, query.split("&"))
        return f"{path}?" + "&".join((name[0] if name else "") + _HIDDEN for name in names)

    text = _CREDENTIALS.sub("", text)
    return _QUERY.sub(hide_query, text) if "?" in text else text


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_WORD.search(_ABOUT_LANGUAGE.sub("", name))) and not _NO_SECRET.fullmatch(value)


def _assigned_secrets(text: str) -> Iterator[tuple[str, int, int]]:
    """The name of each secret that `text` sets, and where its value starts and ends."""
    end = 0
    for found in _SETTING.finditer(text) if _SECRET_WORD.search(text) else ():
        name, value, start = found["name"] or found["flag"], found["value"], found.end()
        if start < end or not _is_secret(name, value.strip("'\"")) or _CODE.match(found[0] + value):
            continue
        end, before = start + len(value), text[found.start() - 1 : found.start()]
        if value.startswith(("'", '"')):
            start, end = start + 1, end - 1
        elif before in ("'", '"') and before in (rest := text[start:].partition("\n")[0]):
            end = start + rest.index(before)  # A shell quotes the whole of NAME=two words.
        yield name, start, end


def _replacing_secrets(
    value: Any, on_secret: Callable[[str, str], str], on_text: Callable[[str], str]
) -> Any:
    def visit(item: Any, name: str = "") -> Any:
        if isinstance(item, dict):
            return {key: visit(inner, str(key)) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            flags = [each if re.fullmatch(r"--[\w-]+", str(each)) else "" for each in ("", *item)]
            return [visit(inner, flag) for flag, inner in zip(flags, item, strict=False)]
        if isinstance(item, str | int) and _is_secret(name, str(item)) and not str(item).startswith("--"):
            return on_secret(name, str(item))
        if not isinstance(item, str):
            return item
        if (argument := _ARGUMENT.fullmatch(item)) and _is_secret(argument[1], argument[2]):
            return f"{argument[1]}={on_secret(argument[1], argument[2])}{on_text(argument[3] or '')}"
        return on_text(item)

    return visit(value)
