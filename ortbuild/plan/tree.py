"""What a fetched tree says of itself, which outranks the catalog."""

import re
from collections.abc import Mapping

from msgspec import Struct

from ortbuild.catalog import systems
from ortbuild.catalog.versions import parts, series
from ortbuild.plan.flags import declared

VERSION_FILE = "VERSION_NUMBER"
_CMAKE_LISTS = "cmake/CMakeLists.txt"
_SETUP = "setup.py"
_BUILD_PY = "tools/ci_build/build.py"
_BUILD_ARGS = "tools/ci_build/build_args.py"
FILES = (VERSION_FILE, _CMAKE_LISTS, _SETUP, _BUILD_PY, _BUILD_ARGS)


class TreeFacts(Struct, frozen=True):
    """Whatever the tree does not say in a way that can be read is left empty, and the catalog stands."""

    version: str = ""  # as written, with any suffix
    cmake: str = ""  # the oldest that it accepts
    build_python: str = ""  # the range in which build.py runs
    wheel_python: str = ""  # the range for which the wheel builds and installs
    flags: frozenset[str] = frozenset()  # those that build.py takes
    parser: str | None = None  # the onnx-tensorrt commit that it pins
    parser_url: str = ""
    is_archive: bool = False  # a release's archive, as against a branch or a working folder
    locked_as_stated: bool = False  # a lock holds this very tree, planned as the recipe's version

    @property
    def release(self) -> str:
        """The version in three parts, without its suffix."""
        return series(f"{series(self.version, 3)}.0", 3) if len(parts(self.version)) > 1 else ""

    def pythons(self, wheel: bool) -> str:
        return self.wheel_python if wheel else self.build_python


def read_facts(texts: Mapping[str, str]) -> TreeFacts:
    """`texts` holds the content of each of `FILES`, by its path."""

    def found(file: str, pattern: str) -> list[str]:
        return re.findall(pattern, re.sub(r"(?m)^\s*#.*", "", texts.get(file, "")))

    cmake = found(_CMAKE_LISTS, r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+(?:\.\d+)*)")
    to_run = [f"3.{minor}" for minor in found(_BUILD_PY, r"required_minor_version = (\d+)\b")]
    # Which of several calls CMake reaches is not known, so the mildest counts.
    to_bind = sorted(found(_CMAKE_LISTS, r"find_package\s*\(\s*Python3?\s+(3\.\d+)"), key=parts)[:1]
    required = ",".join(found(_SETUP, r"""python_requires\s*=\s*["']([^"']*)"""))
    floors = [*to_run, *to_bind, *re.findall(r">=\s*(3\.\d+)", required)]
    limits = [sign + bound for sign, bound in re.findall(r"(<=?)\s*(\d+(?:\.\d+)?)(?![\d.])", required)]
    return TreeFacts(
        version=next(iter(found(VERSION_FILE, r"\d+\.\d+[\w.+-]*")), ""),
        cmake=min(cmake, key=parts, default=""),
        build_python=",".join(_at_least(to_run)),
        wheel_python=",".join([*_at_least(floors), *limits]),
        flags=declared(texts.get(_BUILD_PY, "") + texts.get(_BUILD_ARGS, "")),
    )


def _at_least(floors: list[str]) -> list[str]:
    return [f">={max(floors, key=parts)}"] if floors else []


def pinned_cmake(python: str) -> str:
    return next(pin for pin in systems.pins(python).tools if pin.startswith("cmake==")).partition("==")[2]
