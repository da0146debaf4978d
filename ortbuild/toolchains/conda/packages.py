"""What is asked of conda-forge, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple

from ortbuild.errors import RefusedError

CHANNEL = "conda-forge"


@dataclass(frozen=True)
class PackageSet:
    """Packages that are solved together, and share a folder."""

    name: str  # "python-3.11". A lock finds its packages by this, so it holds all that the recipe chooses.
    specs: tuple[str, ...]
    glibc: str  # the newest that its programs may need
    looser: tuple[str, ...] = ()  # what is asked for where `specs` cannot be solved
    subdir: str | None = None  # "linux-aarch64", where they are not for this host


class Package(NamedTuple):
    name: str
    version: str
    path: str  # in the channel: "linux-64/ccache-4.14-h420ae53_0.conda"
    sha256: str
    size: int = 0  # a lock does not record it


class UnsolvableError(RefusedError):
    def __init__(self, wanted: PackageSet, clash: str) -> None:
        lines = clash.removeprefix("Cannot solve the request because of: ").strip().splitlines()[:12]
        super().__init__("\n  ".join([f"{CHANNEL} cannot provide {wanted.name}:", *lines]))
        self.wanted = wanted
