"""Reads what a kernel's file includes, without running the preprocessor.

Every branch of a conditional counts, so the answer may hold too much but never too little of ORT's own code.
"""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Iterator, List, Tuple

from . import workspace
from .ninja_file import Step, words

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+)', re.MULTILINE)


@lru_cache(maxsize=None)
def code_of(file: str) -> str:
    """Its text without comments."""
    if not Path(file).is_file():
        return ""
    return _COMMENT_OR_STRING.sub(lambda found: found.group(1) or "", workspace.read(Path(file)))


@lru_cache(maxsize=None)
def included_by(file: str) -> List[str]:
    """The names as the file spells them."""
    return _INCLUDE.findall(code_of(file))


def is_switched_off(step: Step) -> bool:
    """Upstream compiles the attention kernels even where they are off: each file starts with its option."""
    option = re.match(r"\s*#if (USE_\w+)\s*\n", code_of(step.inputs[0]))
    return bool(option and not re.search(rf"-D{option.group(1)}\b", step.variables.get("DEFINES", "")))


def own_files(step: Step) -> Iterator[str]:
    """The step's source, and the files of ORT's tree that it reaches."""
    tree = f"{workspace.root()}/src/"
    options = (word.strip('"') for word in words(step.variables.get("INCLUDES", "")))
    folders = tuple(option[len("-I") :] for option in options if option.startswith(f"-I{tree}"))
    pending, seen = [step.inputs[0]], {step.inputs[0]}
    while pending:
        file = pending.pop()
        yield file
        pending += [header for header in _headers(file, folders) if header not in seen]
        seen.update(pending)


@lru_cache(maxsize=None)
def _headers(file: str, folders: Tuple[str, ...]) -> List[str]:
    places = (str(Path(file).parent), *folders)
    paths = {os.path.normpath(f"{place}/{name}") for name in included_by(file) for place in places}
    return sorted(path for path in paths if Path(path).is_file())
