"""The files that `build.args` and `build.cmake` name. Their values are free text, so each word may be one."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ortbuild.errors import InputError
from ortbuild.recipe.schema import Build, Recipe

is_file = os.path.isfile  # Path's raises for a name too long or a closed folder

_ASSIGNMENT = re.compile(r"([\w.:+-]+=)?(.*)", re.DOTALL)
# Few recipes name a file, and every command would wait for these to be compiled.
_WORD = r"""[^\s;,='"]+"""
_TAKES_A_FILE = r"--include_ops_by_config|\w+_(FILE|INCLUDE|INCLUDE_BEFORE)(:\w+)?"
_FILE_NAME = r"[^\s;,=]+\.(cmake|config|txt|json|h|hpp)"
# These are another machine's paths, or are filled in later.
_NOT_HERE = r"[@$<]|://|^[A-Za-z]:|\\"
# build.sh runs at the top of ORT's tree, and CMake reads from its cmake/ folder.
_IN_THE_TREE = r"(\.\.?/)*(cmake|csharp|external|include|onnxruntime|orttraining|src|tools)/"
_SYSTEM = r"/(usr(?!/src/)|bin|sbin|lib\d*|etc|dev|proc|sys)/"


def with_files(text: str, change: Callable[[str], str | None]) -> str:
    """Replaces each path in a value, for which `change` gives another. A whole value may hold spaces."""
    match = _ASSIGNMENT.fullmatch(text)
    assert match
    if whole := change(text):
        return whole
    return (match[1] or "") + (
        change(match[2]) or re.sub(_WORD, lambda word: change(word[0]) or word[0], match[2])
    )


def anchored(text: str, folder: Path) -> str:
    """Makes absolute each path to a file, as seen from `folder`. A bare word such as ON is no path."""

    def absolute(word: str) -> str | None:
        path = os.path.normpath(folder / os.path.expanduser(word))  # noqa: PTH111 (Path's raises for ~nobody)
        return path if re.search(r"[./]", word) and is_file(path) else None

    return with_files(text, absolute)


def named_files(build: Build) -> list[str]:
    """All that this machine has, each once."""
    found: list[str] = []

    def note(word: str) -> str | None:
        if not (word.startswith("/") and is_file(word)):
            return None
        found.append(word)
        return word

    for _, value in _values(build):
        with_files(value, note)
    return list(dict.fromkeys(found))


def is_installed(path: str) -> bool:
    """A compiler or a library works only where it is installed, so it belongs to the toolchain."""
    return bool(re.match(_SYSTEM, path)) or Path(path).parent.name in ("bin", "sbin", "lib", "lib64")


def check_named_files(recipe: Recipe) -> None:
    """Refuses a value that is clearly a file's path, where neither the user, ORT nor an image can have it."""
    for setting, value in _values(recipe.build):
        takes_one = re.fullmatch(_TAKES_A_FILE, setting) and re.fullmatch(r"[^;]*[./][^;]*", value)
        is_output = re.search(r"(?i)out|log", setting)
        if (takes_one or re.fullmatch(_FILE_NAME, value)) and not is_output and not _may_exist(value, recipe):
            key = "build.args" if setting not in recipe.build.cmake else "build.cmake"
            raise InputError(
                f"{recipe.name}: {key}: {setting} names {value}, which is not a file.",
                "A path is relative to the file that states it, or to the working folder for --set. "
                "For a file in ORT's own tree, write @WORKSPACE@/src/PATH.",
            )


def _may_exist(path: str, recipe: Recipe) -> bool:
    if re.search(_NOT_HERE, path):
        return True
    if path.startswith("/"):
        in_an_image = recipe.target.image or is_installed(path) or path.startswith(("/opt/", "/ortbuild/"))
        return bool(in_an_image) or os.path.exists(path)  # noqa: PTH110 (as for is_file)
    name = os.fsencode(Path(path).name)
    trees = [recipe.ort.path, f"{recipe.ort.path}/cmake"] if recipe.ort.path else []
    return (
        bool(re.match(_IN_THE_TREE, path))
        or any(is_file(f"{tree}/{path}") for tree in trees)
        or any("://" in patch or name in Path(patch).read_bytes() for patch in recipe.build.patches)
    )


def _values(build: Build) -> Iterator[tuple[str, str]]:
    """Each value, after the flag or the CMake variable that it is for."""
    yield from ((name, value) for name, value in build.cmake.items() if isinstance(value, str))
    flag = ""
    for argument in build.args:
        name, equals, value = argument.partition("=")
        if name.startswith("--"):
            flag = name
        if equals and not name.startswith("/"):
            yield name.removeprefix("-D"), value
        elif argument != flag:
            yield flag, argument
