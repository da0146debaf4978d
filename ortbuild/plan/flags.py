"""Reading build.sh argument lists the way that build.py's argparse does."""

import re
from collections.abc import Collection, Iterable, Sequence

from ortbuild.recipe.schema import Build

EXTRA_DEFINES = "--cmake_extra_defines"
ANY_COMPILER = "-allow-unsupported-compiler"  # turns off nvcc's check of the host compiler

_DECLARED = r"""add_argument\(\s*((?:["']-[\w-]+["']\s*,?\s*)+)"""


def grouped(arguments: Iterable[str]) -> list[list[str]]:
    """Each flag with its values; "--flag=value" is taken apart."""
    groups: list[list[str]] = []
    for argument in arguments:
        if _is_flag(argument):
            groups.append(argument.split("=", 1))
        elif groups:
            groups[-1].append(argument)
        else:
            groups.append([argument])
    return groups


def _is_flag(argument: str) -> bool:
    return argument.startswith("--") and " " not in argument.partition("=")[0]


def value_of(arguments: Iterable[str], flag: str) -> str | None:
    """As in argparse, the last mention counts."""
    return {group[0]: group[1] for group in grouped(arguments) if len(group) > 1}.get(flag)


def mentions(build: Build, text: str) -> bool:
    """Whether any of the recipe's own arguments or CMake values holds this text."""
    return any(text in str(each) for each in (*build.args, *build.cmake.values()))


def extra_defines(arguments: Iterable[str]) -> dict[str, str]:
    values = [value for flag, *values in grouped(arguments) if flag == EXTRA_DEFINES for value in values]
    return {name: value for name, _, value in (each.removeprefix("-D").partition("=") for each in values)}


def accepted(flag: str, known: Collection[str]) -> bool:
    """argparse also takes the start of a flag, where only one starts so."""
    return flag in known or sum(each.startswith(flag) for each in known) == 1


def declared(build_py_text: str) -> frozenset[str]:
    """The flags of a tree's build.py and build_args.py, given as one text."""
    known = {flag for names in re.findall(_DECLARED, build_py_text) for flag in re.findall(r"-[\w-]+", names)}
    if "BooleanOptionalAction" in build_py_text:
        known |= {f"--no-{flag[2:]}" for flag in known}
    return frozenset(known)


def unknown_flags(command: Sequence[str], known: Collection[str]) -> list[str]:
    """Finds none where no declared flag could be read, since nothing is then known."""
    used = dict.fromkeys(group[0] for group in grouped(command) if _is_flag(group[0]))
    return [flag for flag in used if known and not accepted(flag, known)]
