"""The facts that audit reads from a file, before any is judged."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from ortbuild.catalog.versions import parts
from ortbuild.support.wheels import WheelFacts

# These symbol versions have no number, so each counts as the release that brought it.
_MARKER_VERSIONS = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}
# No compiler or linker leaves this many zeros in code. A failed copy or a full disk does.
HOLE = bytes(1 << 16)


class DamagedError(ValueError):
    """The bytes are not what their format promises. The caller knows the file's name."""


class SmVersion(NamedTuple):
    """The GPU architecture that one image of device code was compiled for."""

    sm: int
    suffix: str = ""  # "a": this SM alone; "f": later members of its family too

    def __str__(self) -> str:
        return f"{self.sm}{self.suffix}"


@dataclass(frozen=True)
class Fatbin:
    """The device code of one compiled CUDA file, or of all files that were linked on the device's side."""

    sass: frozenset[SmVersion]
    ptx: frozenset[SmVersion]
    kernels: frozenset[tuple[str, SmVersion]] = field(default=frozenset(), repr=False)  # in SASS, by symbol


class Import(NamedTuple):
    """A symbol without which the loader refuses a binary."""

    name: str
    versioned: bool  # the linker found it in a library that gives its symbols versions


@dataclass(frozen=True)
class Binary:
    path: str
    system: Literal["linux", "windows"]
    machine: str
    soname: str | None = None
    needs: tuple[str, ...] = ()
    symbol_versions: tuple[tuple[str, str], ...] = ()  # ("libc.so.6", "GLIBC_2.17")
    run_paths: tuple[str, ...] = ()
    executable_stack: bool = False
    fatbins: tuple[Fatbin, ...] = ()
    imports: frozenset[Import] = field(default=frozenset(), repr=False)
    exports: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def sass(self) -> set[SmVersion]:
        return {image for fatbin in self.fatbins for image in fatbin.sass}

    @property
    def ptx(self) -> set[SmVersion]:
        return {image for fatbin in self.fatbins for image in fatbin.ptx}


@dataclass(frozen=True)
class Contents:
    name: str
    kind: Literal["wheel", "library", "binary"]
    files: tuple[str, ...]
    binaries: tuple[Binary, ...]
    wheel: WheelFacts | None = None

    @property
    def machines(self) -> list[str]:
        return sorted({binary.machine for binary in self.binaries})

    @property
    def needs(self) -> list[str]:
        """Libraries that must come from outside."""
        wanted = {soname for binary in self.binaries for soname in binary.needs}
        return sorted(wanted.union(self.wheel.preloads if self.wheel else ()) - self._bundled())

    def newest(self, family: str) -> str | None:
        """The newest symbol version of "GLIBC", "GLIBCXX" or "CXXABI" needed from outside."""
        bundled = self._bundled()
        names = {
            _MARKER_VERSIONS.get(version, version)
            for binary in self.binaries
            for soname, version in binary.symbol_versions
            if soname not in bundled
        }
        numbered = (re.fullmatch(rf"{re.escape(family)}_(\d[\d.]{{0,20}})", name) for name in names)
        return max((match[1] for match in numbered if match), key=parts, default=None)

    def find(self, stem: str) -> Binary | None:
        """The library of that name, however this system and release spell it."""
        return next((binary for binary in self.binaries if library_stem(binary.name) == stem), None)

    def _bundled(self) -> set[str]:
        names = {PurePosixPath(path).name for path in self.files}
        return names | {binary.soname for binary in self.binaries if binary.soname}


def library_stem(name: str) -> str:
    """`libcudnn.so.8` gives `cudnn`, and `onnxruntime.dll` gives `onnxruntime`."""
    return name.removeprefix("lib").partition(".")[0]


def sm_names(architectures: Iterable[SmVersion]) -> list[str]:
    return [str(architecture) for architecture in sorted(architectures)]


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
