"""Reads a recipe's TOML, finds the line of a value, and gives a fix for each common slip."""

import re
from pathlib import Path
from typing import Any

import tomli
from msgspec import Struct
from msgspec.structs import replace

from ortbuild.errors import InputError, input_errors
from ortbuild.support.formats import decode_text

Trail = tuple[str | int, ...]  # keys as they were typed, and positions in arrays

SMALLEST = 'The smallest recipe is two lines: ort.version = "1.21.0" and target.platform = "x64".'

FILE_BYTES = 1 << 20
_DEEPEST = 32
_STRAY = "\ufffd"  # what decoding makes of a byte that is not text
# What is still open at the end of a text, by tomli's complaint. Otherwise it is an array.
_CLOSERS = {"Unterminated string": '"""', "'''": "'''", "inline table": "}", "key part": "}"}
# What the line that tomli stopped at looks like, and what to do about it.
_SLIPS = (
    (r"[“”‘’„]", 'Replace the typographic quotes with plain ones: ".'),  # noqa: RUF001
    (r"[\xa0\u2000-\u200b\ufeff]", "Replace the no-break or invisible space on this line with a plain one."),
    (r"^\s*```", "Remove the ``` lines that were copied with the recipe."),
    (r"^\s*(;|//)", "Start a comment with #."),
    (r'"[^"]*\\', r"Put text with backslashes in single quotes: 'C:\CUDA\v11.8'."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"^\s*([\w.-]+)\s*=\s*([^\s\"'\[{#][^\"'#]*?)\s*(#.*)?$", r'Put the value in quotes: \1 = "\2".'),
    (r"^\s*([\w.-]+)\s*=\s*(#.*)?$", r"Give \1 a value, or remove the line."),
    (r"^\s*([\w.-]+)\s*=\s*\[", r'Quote each text in the list and put commas between them: \1 = ["a", "b"].'),
)


class Origin(Struct, frozen=True):
    """Where a value was written, so that an error can point at its line."""

    source: str  # a file's path, or the `--set` argument
    folder: Path  # what relative paths start from
    text: str = ""  # the file's TOML; empty on the command line
    trail: Trail = ()

    def inside(self, step: str | int) -> "Origin":
        return replace(self, trail=(*self.trail, step))

    def error(self, message: str, fix: str) -> InputError:
        return InputError(f"{self}: {message}", fix)

    def __str__(self) -> str:
        """tomli keeps no line numbers, so this looks for the fewest lines that hold the value."""
        from bisect import bisect_left  # Only a mistake should wait for it.

        lines = self.text.split("\n")

        def steps_in(count: int) -> int:
            return _steps_found(_parse_start("\n".join(lines[:count]) + "\n"), self.trail)

        line = bisect_left(range(len(lines)), steps_in(len(lines)), key=steps_in)
        return f"{self.source}:{line}" if line else self.source


def _parse_start(text: str) -> dict[str, Any]:
    """Reads the first lines of valid TOML, by closing whatever they leave open."""
    for _ in range(_DEEPEST):
        try:
            return parse(text)
        except tomli.TOMLDecodeError as error:
            text += next((closer for words, closer in _CLOSERS.items() if words in error.msg), "]")
    return {}


def _steps_found(value: Any, trail: Trail) -> int:
    for count, step in enumerate(trail):
        steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        if step not in steps:
            return count
        value = value[step]
    return len(trail)


class Decimal(str):
    """A bare number with a point, kept as it was typed: 3.10 must never become 3.1."""


def parse(text: str) -> dict[str, Any]:
    return tomli.loads(text, parse_float=Decimal)


def read_document(path: Path) -> tuple[dict[str, Any], Origin]:
    # Old editors end lines with CR alone, and files with Ctrl-Z.
    text = re.sub(r"\r+\n|\r+", "\n", decode_text(_read(path)).lstrip("\ufeff")).removesuffix("\x1a")
    origin = Origin(str(path), path.absolute().parent, text)
    try:
        document = parse(text)
        if _STRAY in text:
            _refuse_stray_bytes(document, origin)
    except tomli.TOMLDecodeError as error:
        raise _explain(error, text, path) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{path}: holds a number too long, or nesting too deep, to read", "Check that this is a recipe."
        ) from None
    if not document:
        raise InputError(f"{path}:1: the recipe is empty", f"{SMALLEST} `ortbuild init` writes one.")
    return document, origin


def _read(path: Path) -> bytes:
    with input_errors(str(path), "Make the file readable to this user."), path.open("rb") as file:
        data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise InputError(
            f"{path}: is larger than the limit for a recipe, {FILE_BYTES >> 20} MiB",
            "Check that this is a recipe: a short TOML file.",
        )
    return data


def _stray_bytes(where: object) -> InputError:
    return InputError(f"{where}: is not UTF-8 or UTF-16 text", "A recipe is a TOML file: save it as UTF-8.")


def _refuse_stray_bytes(value: Any, origin: Origin) -> None:
    """Bytes of an old code page are harmless in a comment; in a key or a value they would be a guess."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_stray_bytes(inner, origin.inside(step))
    elif _STRAY in f"{origin.trail}{value}":
        raise _stray_bytes(origin)


def _explain(error: tomli.TOMLDecodeError, text: str, path: Path) -> InputError:
    line = text.split("\n")[error.lineno - 1][:200]
    where = f"{path}:{error.lineno}"
    if _STRAY in line.partition("#")[0]:
        return _stray_bytes(where)
    in_toml = 'Recipes are TOML: write `[ort]` and `version = "1.21.0"`, not `ort:` and `version: 1.21.0`.'
    if text.lstrip().startswith("{"):
        return InputError(f"{where}: this is JSON, not TOML", in_toml)
    if re.match(r"\s*(---|%YAML|- |[\w.\"'-]+\s*:(\s|$))", line):
        return InputError(f"{where}: this is YAML, not TOML: {line.strip()!r}", in_toml)
    message = f"{where}:{error.colno}: not valid TOML ({error.msg}): {line.strip()!r}"
    if re.search("twice|overwrite|Duplicate|redefine|mutate", error.msg):
        return InputError(message, "State each key and each [table] once.")
    for pattern, fix in _SLIPS:
        if found := re.search(pattern, line):
            return InputError(message, found.expand(fix) if r"\1" in fix else fix)
    return InputError(message, 'Write key = "value"; look for an unclosed quote or bracket here or above.')
