"""CUDA toolkits, as installed and as NVIDIA's wheels, cuDNN releases and GPUs."""

import re
from functools import cache

from ortbuild.catalog import tables
from ortbuild.catalog.versions import nearest, series, within


class Toolkit(tables.Row, frozen=True, kw_only=True):
    version: str
    release: str  # the last of its series, as image tags spell it
    gcc: int  # the newest that nvcc accepts
    architectures: str
    systems: tuple[str, ...]  # those that NVIDIA's images come on, the preferred one first
    cudnn: str  # the one in those images
    images: bool = True

    def knows(self, architecture: str) -> bool:
        return architecture.partition("-")[0] in self.architectures.split()


class Cudnn(tables.Row, frozen=True, kw_only=True):
    version: str  # the row holds up to the next one
    cuda: str


class Wheel(tables.Row, frozen=True, kw_only=True):
    name: str
    version: str
    sha256: dict[str, str]  # by machine
    runs_on_host: bool = False  # a compiler, where the rest is for the target


class WheelToolkit(tables.Row, frozen=True, kw_only=True):
    cuda: str
    cudnn: str
    wheels: tuple[Wheel, ...]
    nvcc_from_conda_forge: bool = False

    def has_cudnn(self, cudnn: str) -> bool:
        return any("cudnn" in each.name and within(each.version, cudnn) for each in self.wheels)

    def wheels_with(self, cudnn: str) -> list[Wheel]:
        offered = [series(each.version) for each in self.wheels if "cudnn" in each.name]
        chosen = series(cudnn) if series(cudnn) in offered else self.cudnn
        return [each for each in self.wheels if "cudnn" not in each.name or series(each.version) == chosen]


@cache
def toolkits() -> dict[str, Toolkit]:
    return {row.version: row for row in tables.rows("cuda", "toolkit", Toolkit)}


@cache
def toolkit(version: str) -> Toolkit:
    return toolkits()[nearest(version, toolkits())]


def newest_msvc(cuda: str) -> str:
    table: dict[str, str] = tables.document("cuda")["msvc"]
    return table[nearest(cuda, table)]


def newest_by_default() -> str:
    return str(tables.document("cuda")["newest_by_default"])


@cache
def cudnn_releases() -> dict[str, Cudnn]:
    return {row.version: row for row in tables.rows("cuda", "cudnn", Cudnn)}


@cache
def cudnn(version: str) -> Cudnn:
    return cudnn_releases()[nearest(version, cudnn_releases())]


@cache
def wheel_toolkits() -> tuple[WheelToolkit, ...]:
    return tables.rows("provisioned", "toolkit", WheelToolkit)


def whole_in_wheels() -> list[str]:
    """The CUDA versions whose wheels hold nvcc too."""
    return [each.cuda for each in wheel_toolkits() if not each.nvcc_from_conda_forge]


def wheel_toolkit(cuda: str) -> WheelToolkit | None:
    return next((each for each in wheel_toolkits() if each.cuda == series(cuda)), None)


def tegra_architectures() -> list[str]:
    return list(tables.document("cuda")["tegra"])


def default_architectures() -> list[str]:
    return list(tables.document("cuda")["default_architectures"])


def gpus() -> dict[str, list[str]]:
    """The names of the GPUs of each architecture."""
    return {sm: listed.split() for sm, listed in tables.document("cuda")["gpus"].items()}


def _words(name: str) -> str:
    return "".join(f"-{word}" for word in re.findall(r"[a-z]+|\d+", name.lower())) + "-"


@cache
def architecture_of(gpu: str) -> str | None:
    """The architecture of a GPU or board, named as loosely as "Tesla V100-SXM2-16GB" or "rtx4090".

    The longest known name within it wins, so that an Orin Nano is not taken for a Nano.
    """
    words = _words(f"rtx {gpu} gtx {gpu}" if gpu[:4].isdigit() else gpu)
    found = [(len(name), sm) for sm, listed in gpus().items() for name in listed if _words(name) in words]
    return max(found)[1] if found else None


@cache
def number(architecture: str) -> int:
    """The number alone, such as 90 for "90a-real"."""
    return int(architecture.partition("-")[0].rstrip("af"))
