"""The kinds of value that a key can hold: how each is read, and how an editor should check it."""

import math
import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct

from ortbuild.errors import InputError
from ortbuild.recipe import spelling
from ortbuild.recipe.document import Decimal, Origin
from ortbuild.recipe.named_files import anchored
from ortbuild.recipe.spelling import parse_architectures, quote
from ortbuild.support import locations

_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_STRING = {"type": "string"}
_STRING_OR_NUMBER = {"type": ["string", "number"]}

exists = os.path.exists  # Path's raises for a name too long or a closed folder


class Kind(Struct, frozen=True):
    label: str  # for the manual
    schema: Mapping[str, Any]
    read: Callable[[Any, Origin], Any]


class LocalPath(str):
    """An absolute path that must exist, unless a later recipe replaces it."""

    origin: Origin  # its own, since a list gathers paths from several files


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        found = "a list" if isinstance(value, list) else "a table" if isinstance(value, dict) else None
        raise InputError(
            f"expected text or a number, not {found or str(value).lower()}", "Give one value, in quotes."
        )
    if "\0" in str(value):
        raise InputError("holds a NUL character", "Remove it.")
    return str(value)


def word(value: Any) -> str:
    if stripped := text(value).strip():
        return stripped
    raise InputError("is empty", 'Give it a value. To remove an inherited key, use unset = ["table.key"].')


def spelled(label: str, spell: Callable[[str], Any], schema: Mapping[str, Any] = _STRING) -> Kind:
    return Kind(label, schema, lambda value, _: spell(word(value)))


def version(product: str, example: str, fewest: int = 1, most: int = 3) -> Kind:
    schema = {**_STRING_OR_NUMBER, "examples": [example]}
    return spelled("version", lambda typed: spelling.version(typed, product, example, fewest, most), schema)


def matching(label: str, pattern: str, fix: str) -> Kind:
    def spell(typed: str) -> str:
        if not re.fullmatch(pattern, typed):
            raise InputError(f"{quote(typed)} is not a valid {label}", fix)
        return typed

    return spelled(label, spell, _STRING_OR_NUMBER)


def digest(label: str, digits: int, fix: str) -> Kind:
    def spell(typed: str) -> str:
        bare = re.sub(r"^sha(1|256)[:=]", "", typed.lower())
        if not re.fullmatch(f"[0-9a-f]{{{digits}}}", bare):
            raise InputError(f"{quote(typed)} is not a {label}, which has {digits} hexadecimal digits", fix)
        return bare

    return spelled(label, spell, {**_STRING, "pattern": f"^(sha(1|256)[:=])?[0-9a-fA-F]{{{digits}}}$"})


def choice(*values: str, **aliases: str) -> Kind:
    known = {spelling.fold(value): value for value in values} | aliases

    def spell(typed: str) -> str:
        if found := known.get(spelling.fold(typed).replace(" ", "_")):
            return found
        raise InputError(f"{quote(typed)} is not a choice here", spelling.suggest(typed, values))

    any_case = "|".join(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", name) for name in known)
    pattern = f"^({any_case.replace('_', '[-_ ]')})$"
    schema = {"anyOf": [{"enum": list(values)}, {**_STRING, "pattern": pattern}]}
    return spelled(", ".join(f'`"{value}"`' for value in values), spell, schema)


def refusing(kind: Kind, unsupported: Mapping[str, str]) -> Kind:
    """`unsupported` has, for each thing that people ask for in vain, a pattern of its spellings."""

    def read(value: Any, origin: Origin) -> Any:
        for name, pattern in unsupported.items():
            if re.fullmatch(pattern, word(value).lower()):
                raise InputError(f"{name} is not supported", f"Use one of: {kind.label.replace('`', '')}.")
        return kind.read(value, origin)

    return Kind(kind.label, kind.schema, read)


def whole(least: int, most: int) -> Kind:
    def spell(typed: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}(\.0+)?", typed) or not least <= int(typed.split(".")[0]) <= most:
            raise InputError(
                f"{quote(typed)} is not a whole number in range", f"Use a number from {least} to {most}."
            )
        return int(typed.split(".")[0])

    return spelled("number", spell, {"type": "integer", "minimum": least, "maximum": most})


def or_auto(kind: Kind) -> Kind:
    def read(value: Any, origin: Origin) -> Any:
        if isinstance(value, str) and value.strip().lower() == "auto":
            return "auto"
        try:
            return kind.read(value, origin)
        except InputError as error:
            raise InputError(error.message, f'{error.fix} Or use "auto".') from None

    return Kind(f'{kind.label} or `"auto"`', {"anyOf": [{"const": "auto"}, kind.schema]}, read)


def list_of(
    kind: Kind, split: Callable[[str], list[str]] = lambda typed: [typed], at_least_one: bool = False
) -> Kind:
    """A list without repeats. One value alone stands for a list, and `split` may find several in it."""

    def read(value: Any, origin: Origin) -> tuple[Any, ...]:
        items = [item for entry in as_list(value) for item in split(word(entry))]
        if at_least_one and not items:
            raise InputError("is empty", "List at least one, or remove the key.")
        return tuple(dict.fromkeys(kind.read(item, origin) for item in items))

    alone = _STRING_OR_NUMBER if kind.schema.get("type") == _STRING_OR_NUMBER["type"] else _STRING
    return Kind(f"list: {kind.label}", {"anyOf": [{"type": "array", "items": kind.schema}, alone]}, read)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def commas(typed: str) -> list[str]:
    return [item for item in re.split("[,;]", typed) if item.strip()]


def words(typed: str) -> list[str]:
    return re.findall(r"[^\s,;]+", typed)


def absolute(typed: str, folder: Path) -> str:
    # Not resolved: the link to a venv's Python must stay a link.
    return os.path.normpath(folder / os.path.expanduser(typed))  # noqa: PTH111 (Path's raises for ~nobody)


def _local(value: Any, origin: Origin, *elsewhere: Path) -> LocalPath:
    typed = word(value)
    spellings = (typed, typed.replace("\\", "/"))
    candidates = [absolute(name, start) for start in (origin.folder, *elsewhere) for name in spellings]
    path = LocalPath(next(filter(exists, candidates), candidates[0]))
    path.origin = origin
    return path


def _toolchain_path(value: Any, origin: Origin) -> str:
    typed = word(value)
    if not PureWindowsPath(typed).drive:
        return typed if typed.startswith("/") else absolute(typed, origin.folder)
    if re.search(r"[\x00-\x1f]", typed):
        raise InputError(
            f"{quote(typed)} has a backslash that TOML read as an escape", "Put the path in single quotes."
        )
    return typed


def _url(typed: str) -> str:
    # The value stays out of the message: it may hold a password.
    if not re.fullmatch(r"(?i)(https?://[^\s/]|file://).*", typed):
        raise InputError("is not an http, https or file URL", "For a file on this machine, use `path`.")
    return typed


def _patch(value: Any, origin: Origin) -> str:
    typed = word(value)
    if "://" not in typed:
        return _local(value, origin, locations.shipped("patches"))
    if "#sha256" in typed and not re.search(r"#sha256=[0-9a-fA-F]{64}$", typed):
        raise InputError(
            "has a #sha256= that is not 64 hexadecimal digits", "Copy the hash that a build shows."
        )
    return _url(typed)


def _repository(value: Any, origin: Origin) -> str:
    typed = word(value)
    return typed if re.match(r"\w[\w+.@-]*:(?!:)", typed) else _local(typed, origin)


def _switch(value: Any, _: Origin) -> bool:
    truth = value if isinstance(value, bool) else _TRUTH.get(word(value).lower())
    if truth is None:
        raise InputError(f"{quote(value)} is neither true nor false", "Write true or false.")
    return truth


def _unity(value: Any, origin: Origin) -> bool | int:
    if str(value).strip().lower() in _TRUTH.keys() - {"1"}:
        return _switch(value, origin)
    batch: int = whole(1, 1000).read(value, origin)
    return batch


def _amount(typed: str) -> float:
    try:
        amount = float(typed)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(f"{quote(typed)} is not a number of 0 or more", "Write it like 20 or 0.001.")
    return amount


def _define(value: Any, origin: Origin) -> bool | int | str:
    scalar = _scalar(value, origin)
    return anchored(scalar, origin.folder) if isinstance(scalar, str) else scalar


def _scalar(value: Any, _: Origin) -> bool | int | str:
    if isinstance(value, int):
        return value
    return str(value).replace("_", "") if isinstance(value, Decimal) else text(value)


def _arguments(value: Any, origin: Origin) -> tuple[str, ...]:
    try:
        arguments = map(text, value) if isinstance(value, list) else shlex.split(word(value))
        return tuple(anchored(argument, origin.folder) for argument in arguments)
    except ValueError as error:
        raise InputError(str(error).lower(), 'Write a list: ["--flag", "its value"].') from None


def _shape(value: Any, origin: Origin) -> tuple[int, ...]:
    sizes = value if isinstance(value, list) else words(word(value).lower().replace("x", " "))
    return tuple(whole(0, 1 << 40).read(size, origin) for size in sizes)


def _pythons(value: Any, origin: Origin) -> tuple[str, ...]:
    each = spelled("version", spelling.python)
    found = list_of(each, lambda typed: words(re.sub(r"(?i)python ", "", typed))).read(value, origin)
    return tuple(sorted(found, key=lambda python: (int(python[2:].rstrip("t")), python)))


_ONE_OR_MANY = {"anyOf": [_STRING_OR_NUMBER, {"type": "array", "items": _STRING_OR_NUMBER}]}

TEXT = Kind("text", _STRING, lambda value, _: text(value))
WORD = spelled("text", str)
SWITCH = Kind("true or false", {"type": "boolean"}, _switch)
AMOUNT = spelled("number", _amount, {"type": "number", "minimum": 0})
SCALAR = Kind("text, number or switch", {"type": ["string", "number", "boolean"]}, _scalar)
DEFINE = Kind(SCALAR.label, SCALAR.schema, _define)
MEMORY = spelled("size", spelling.memory, {"type": ["string", "integer"], "examples": ["8G"]})
UNITY = Kind("true, false, number", {"type": ["boolean", "integer"], "minimum": 0, "maximum": 1000}, _unity)
URL = spelled("URL", _url)
REPOSITORY = Kind("URL or path", _STRING, _repository)
PATH = Kind("path", _STRING, _local)
PATCH = Kind("path or URL", _STRING, _patch)
TOOLCHAIN_PATH = Kind("path in the toolchain", _STRING, _toolchain_path)
PATH_OR_URL = Kind(
    "path or URL",
    _STRING,
    lambda value, origin: _url(word(value)) if "://" in word(value) else _local(value, origin),
)
PROGRAM = Kind(
    "path or command",
    _STRING,
    lambda value, origin: absolute(word(value), origin.folder) if "/" in word(value) else word(value),
)
ARGUMENTS = Kind("list: text", _ONE_OR_MANY, _arguments)
SHAPE = Kind(
    "list: number", {"type": ["array", "string"], "items": {"type": "integer", "minimum": 0}}, _shape
)
PYTHONS = Kind("list: version", _ONE_OR_MANY, _pythons)
ARCHITECTURES = Kind(
    "list: architecture or GPU", _ONE_OR_MANY, lambda value, _: parse_architectures(map(word, as_list(value)))
)
