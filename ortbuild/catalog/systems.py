"""Operating systems, their sysroots, and the Python packages that a build needs."""

from functools import cache

from ortbuild.catalog import tables
from ortbuild.catalog.versions import nearest, parts, within


class System(tables.Row, frozen=True, kw_only=True):
    name: str
    image: str
    python: str
    gcc: str
    compilers: tuple[int, ...]  # the gcc versions that it packages
    binutils: str
    glibc: str
    glibcxx: str
    # Its newer compilers are gcc-toolset packages, which bring their binutils and need no newer libstdc++.
    toolsets: bool = False
    security_ended: str = ""  # when its security packages left the mirrors


class Sysroot(tables.Row, frozen=True, kw_only=True):
    os: str
    suite: str
    gcc: str
    python: str
    jetpacks: str  # it also stands in for their Ubuntu
    packages: tuple[str, ...]


class PythonPins(tables.Row, frozen=True, kw_only=True):
    version: str
    pip: str = ""  # what replaces the pip that an image's Python brings
    numpy1: str | None = None
    numpy2: str | None = None
    packages: tuple[str, ...]
    tools: tuple[str, ...]


@cache
def systems() -> dict[str, System]:
    return {row.name: row for row in tables.rows("systems", "system", System)}


@cache
def find(name: str) -> System | None:
    """The row of that system, or of the nearest version of it."""
    family, _, version = name.rpartition("-")
    versions = [each.rpartition("-")[2] for each in systems() if each.startswith(f"{family}-")]
    return systems()[f"{family}-{nearest(version, versions)}"] if versions and parts(version) else None


def debian_sysroot(os: str) -> Sysroot | None:
    return next((each for each in tables.rows("provisioned", "sysroot", Sysroot) if each.os == os), None)


def jetpack_sysroot(jetpack: str) -> Sysroot | None:
    known = tables.rows("provisioned", "sysroot", Sysroot)
    return next((each for each in known if within(jetpack, each.jetpacks)), None)


@cache
def glibcxx_of(gcc: str) -> str:
    """The newest symbol version in that compiler's own libstdc++."""
    table: dict[str, str] = tables.document("systems")["glibcxx"]
    return table[nearest(gcc, table)]


def manylinux_glibcxx(tag: str) -> str:
    """The newest libstdc++ symbol version that the policy allows."""
    return str(tables.document("systems")["manylinux"][tag])


@cache
def pythons() -> dict[str, PythonPins]:
    return {row.version: row for row in tables.rows("systems", "python", PythonPins)}


@cache
def pins(python: str) -> PythonPins:
    return pythons()[nearest(python, pythons())]
