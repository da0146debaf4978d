"""ORT releases: their commits, needs, traits, flags and options, and their known failures and remedies."""

from collections.abc import Iterable
from functools import cache
from typing import Literal

import msgspec

from ortbuild.catalog import tables
from ortbuild.catalog.versions import nearest, parts, series, within
from ortbuild.recipe.schema import Dependency

REPOSITORY = "https://github.com/microsoft/onnxruntime.git"

Interface = Literal["flags", "options"]

# A fact has a version range, or words separated by "|". A leading "not " negates one; "+" joins several.
Conditions = dict[str, str]

UnityList = Literal["batched", "exclude", "apart", "unused", "heavy"]


class KernelFamily(tables.Row, frozen=True, kw_only=True):
    """unity.toml explains the fields."""

    files: tuple[str, ...]
    symbol: str
    oldest: int = 0
    newest: int = 9999

    def runs_on(self, gpu: int) -> bool:
        return self.oldest <= gpu <= self.newest


class Needs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The ranges that a component may be in; outside `builds` it fails, outside `tested` nobody knows."""

    builds: str
    tested: str
    default: str = ""
    without_wheel: str = ""  # takes the place of `builds` where Python only has to run build.py

    def suits(self, version: str) -> bool:
        return within(version, self.builds) and within(version, self.tested)


class Series(tables.Row, frozen=True, kw_only=True):
    first: str  # the row holds from this release up to the next row's
    cmake: str
    gcc: Needs
    python: Needs
    cuda: Needs
    cudnn: Needs
    tensorrt: Needs
    parser: str  # the onnx-tensorrt commit that the release pins


def releases_with(trait: str) -> str:
    """The range of releases that have one of the traits which ort.toml lists."""
    return str(tables.document("ort")["traits"][trait])


def has(version: str, trait: str) -> bool:
    return within(version, releases_with(trait))


@cache
def commits() -> dict[str, str]:
    """Every known release, oldest first; the commit is empty where none has been read."""
    return dict(tables.document("ort")["commits"])


@cache
def complete(version: str) -> str:
    """A version of fewer than three parts stands for the newest such release."""
    if len(parts(version)) >= 3:
        return version
    return next((each for each in reversed(commits()) if within(each, version)), f"{version}.0")


@cache
def all_series() -> dict[str, Series]:
    return {row.first: row for row in tables.inheriting_rows("ort", "series", Series)}


@cache
def series_of(version: str) -> Series:
    return all_series()[nearest(version, all_series())]


class _Interfaces(msgspec.Struct):
    releases: list[str]
    flags: dict[str, str]  # "FIRST-LAST", or several such, apart by spaces -> the names that those have
    options: dict[str, str]


@cache
def _interfaces() -> _Interfaces:
    return msgspec.json.decode((tables.DATA / "interfaces.json").read_bytes(), type=_Interfaces)


@cache
def names(kind: Interface, version: str) -> frozenset[str]:
    """build.py's flags, or the top CMakeLists.txt's options, in the nearest release that was read."""
    table = _interfaces()
    release = parts(nearest(version, table.releases))
    found: list[str] = []
    for spans, listed in getattr(table, kind).items():
        ends = (span.split("-") for span in spans.split())
        if any(parts(first) <= release <= parts(last) for first, last in ends):
            found += listed.split()
    return frozenset(found)


def may_have(kind: Interface, version: str, name: str) -> bool:
    """Whether the release's own list is unread, and the next one read does not rule the name out."""
    releases = _interfaces().releases
    read = nearest(version, releases)
    if series(read) == series(version) and not read.endswith(".dev"):
        return False
    following = next((each for each in releases if parts(each) > parts(version)), None)
    return not following or name in names(kind, following)


class KnownFailure(tables.Row, frozen=True, kw_only=True):
    id: str
    when: Conditions
    severity: Literal["error", "warning"] = "error"
    patchable: bool = False  # only a warning where the recipe brings its own sources or patches
    mended_by: str = ""  # text in build.args or build.cmake that counts as such a patch
    message: str
    change: tuple[str, ...] = ()  # recipe keys whose nearest working values make the fix
    fix: str = ""


class Remedy(tables.Row, frozen=True, kw_only=True):
    when: Conditions
    text: str
    args: tuple[str, ...] = ()
    defines: dict[str, str] = {}  # noqa: RUF012
    environment: dict[str, str] = {}  # noqa: RUF012
    patches: tuple[str, ...] = ()
    deps: dict[str, Dependency] = {}  # noqa: RUF012


@cache
def failures() -> tuple[KnownFailure, ...]:
    return tables.rows("known", "failure", KnownFailure)


@cache
def remedies() -> tuple[Remedy, ...]:
    return tables.rows("known", "remedy", Remedy)


def unity_list(name: UnityList, version: str) -> tuple[str, ...]:
    """One of the lists that steer unity batches; unity.toml says what each means."""
    document = tables.document("unity")
    rows = [document, *(row for row in document["release"] if within(version, row["versions"]))]
    return tuple(glob for row in rows for glob in row.get(name, ()))


@cache
def kernel_families() -> tuple[KernelFamily, ...]:
    return tables.rows("unity", "family", KernelFamily)


def trimmed_protobuf() -> tuple[int, int]:
    oldest, newest = tables.document("unity")["trimmed_protobuf"]
    return oldest, newest


def with_replacements(operators: Iterable[str]) -> set[str]:
    """Adds the operators that ORT may need to run these, named like "Conv" or "com.microsoft:FusedConv"."""
    table = tables.document("operators")
    needed = {*operators, *table["always"]}
    while True:
        added = {name for row in table["brings"] if needed.intersection(row["when"]) for name in row["adds"]}
        if added <= needed:
            return needed
        needed |= added
