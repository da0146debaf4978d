"""Finds this host's compilers. `plan` does so too, so nothing slow is imported before it is used."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ortbuild.errors import HostError

CROSS_PREFIX = "aarch64-linux-gnu-"
LAUNCHERS = ("ccache", "sccache", "distcc")


class Compiler(Struct, frozen=True):
    cc: str
    cxx: str
    version: str  # "12.2.0"
    banner: str

    @property
    def gcc_version(self) -> str | None:
        return None if "clang" in self.banner else self.version


def find_compiler(gcc: str | None, cross: bool = False) -> Compiler:
    from ortbuild.support.processes import output_of

    cc, cxx = locate_compiler(gcc, cross)
    failure, fix = f"{cxx} does not run", "Reinstall it, or point CC and CXX at another compiler."
    version = output_of([cxx, "-dumpfullversion", "-dumpversion"], failure, fix).strip()
    return Compiler(cc, cxx, version, output_of([cxx, "--version"], failure, fix).splitlines()[0])


def locate_compiler(gcc: str | None, cross: bool = False) -> tuple[str, str]:
    """CC and CXX if they are set, else the gcc of that major version if there is one, else the default."""
    prefix = CROSS_PREFIX if cross else ""
    suffixes = [f"-{gcc.split('.')[0]}", ""] if gcc else [""]
    pairs = [(f"{prefix}gcc{suffix}", f"{prefix}g++{suffix}") for suffix in suffixes]
    if not cross:
        pairs = (
            [(os.environ.get("CC", "cc"), os.environ["CXX"])]
            if "CXX" in os.environ
            else [*pairs, ("cc", "c++")]
        )
    for cc_name, cxx_name in pairs:
        if (cc := _locate(cc_name)) and (cxx := _locate(cxx_name)):
            return cc, cxx
    raise HostError(
        f"No C++ compiler was found (looked for {', '.join(cxx for _, cxx in pairs)}).",
        f"Install one: apt-get install {compiler_package(gcc, cross)}.",
    )


def compiler_package(gcc: str | None, cross: bool) -> str:
    """Debian's name for it."""
    return "-".join(filter(None, ["g++", gcc and gcc.split(".")[0], CROSS_PREFIX[:-1] if cross else ""]))


def _locate(command: str) -> str | None:
    """The compiler in CC or CXX, without a launcher in front: compile.sh adds ccache by itself."""
    try:
        words = [word for word in shlex.split(command) if Path(word).name not in LAUNCHERS]
    except ValueError as error:
        raise HostError(
            f"CC or CXX cannot be read as a command: {command} ({error}).",
            "Correct the variable, or unset it.",
        ) from error
    return shutil.which(words[0]) if len(words) == 1 else None


def require_patch() -> None:
    if not shutil.which("patch"):
        raise HostError("ORT's build needs the `patch` program.", "Install it: apt-get install patch.")


def nvcc_version(nvcc: Path, cuda: str, otherwise: str = "") -> str:
    """Raises unless it is of that CUDA release. `otherwise` ends the error's fix."""
    fix = f"Install CUDA {cuda}, and name its folder in target.cuda_home{otherwise}."
    if not shutil.which(nvcc):
        raise HostError(f"No nvcc runs at {nvcc}.", fix)
    from ortbuild.support.processes import output_of

    found = re.search(r"V(\d[\d.]*)", output_of([nvcc, "--version"], f"No nvcc runs at {nvcc}", fix))
    version = found[1] if found else "of an unknown version"
    if version.split(".")[:2] != cuda.split(".")[:2]:
        raise HostError(f"The recipe asks for CUDA {cuda}, but {nvcc} is {version}.", fix)
    return version


def find_header(homes: Sequence[str], machine: str, *names: str) -> Path | None:
    """The first of these names, in the `homes` or among the system's headers."""
    folders = [*(f"{home}/include" for home in homes), f"/usr/include/{machine}-linux-gnu", "/usr/include"]
    return next(filter(Path.is_file, (Path(folder, name) for folder in folders for name in names)), None)
