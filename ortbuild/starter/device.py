"""The facts about a device that a recipe is written for, and how they are read here or over ssh."""

import platform
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortbuild.catalog import cuda, jetpack, systems
from ortbuild.catalog.versions import parts
from ortbuild.errors import HostError, InputError, input_errors
from ortbuild.plan.target import find_jetpack
from ortbuild.recipe import spelling
from ortbuild.runners.board.connection import Board, boards_at
from ortbuild.runners.board.survey import Survey, jetson_architecture, l4t_in, survey
from ortbuild.support import processes
from ortbuild.support.events import Reporter
from ortbuild.support.formats import decode_text

TEGRA_RELEASE = Path("/etc/nv_tegra_release")
_BOARD_MODEL = Path("/proc/device-tree/model")
_BOARD_CHIP = Path("/proc/device-tree/compatible")
_COPY_THE_FILE = f"Give a copy of the board's {TEGRA_RELEASE}."
_NVIDIA_SMI_SECONDS = 30
_NOT_FOUND = 127


@dataclass(frozen=True)
class Device:
    description: str
    platform: str
    architectures: tuple[str, ...] = ()
    driver_cuda: str | None = None  # the newest CUDA that the driver of a PC's GPU runs
    os: str | None = None  # These two are read only over ssh.
    python: str | None = None


def detect(reporter: Reporter) -> Device:
    """Finds out what this device is: a Jetson, a machine with NVIDIA GPUs, or neither."""
    if TEGRA_RELEASE.exists():
        return jetson(TEGRA_RELEASE, reporter, _text_of(_BOARD_MODEL), _text_of(_BOARD_CHIP))
    machine = _platform(platform.system(), platform.machine())
    return _with_gpus(machine, _local_nvidia_smi, reporter) or Device(f"{machine}, CPU only", machine)


def jetson(release_file: Path, reporter: Reporter, model: str = "", compatible: str = "") -> Device:
    """Reads a board's nv_tegra_release. That does not name the module, which the device tree does."""
    with input_errors(str(release_file), _COPY_THE_FILE), release_file.open("rb") as file:
        l4t = l4t_in(decode_text(file.read(4096)))
    if not l4t:
        raise InputError(
            f"{release_file}:1: expected a line like `# R32 (release), REVISION: 5.0`", _COPY_THE_FILE
        )
    architecture = jetson_architecture(l4t, model, compatible)
    return _jetson(Survey("Linux", "aarch64", l4t=l4t, model=model, architecture=architecture), reporter)


def on_boards(urls: Sequence[str], reporter: Reporter) -> Device:
    """One recipe serves several boards if they differ only in their GPUs."""
    boards = boards_at(urls)
    first, *others = devices = [_on_board(board, reporter) for board in boards]
    for board, other in zip(boards[1:], others, strict=True):
        if _kind(other) != _kind(first):
            raise InputError(
                f"One recipe cannot serve {boards[0].name} ({first.description}, Python {first.python}) "
                f"and {board.name} ({other.description}, Python {other.python}).",
                "Write one for each kind of board: ortbuild init FILE --on ssh://BOARD.",
            )
    # A Jetson of no known GPU needs the code for all of them, which is what naming none gives.
    known = all(each.architectures for each in devices)
    architectures = {sm for each in devices for sm in each.architectures if known}
    return replace(
        first,
        description=" and ".join(dict.fromkeys(each.description for each in devices)),
        architectures=tuple(sorted(architectures, key=cuda.number)),
        driver_cuda=min((each.driver_cuda for each in devices if each.driver_cuda), key=parts, default=None),
    )


def _kind(device: Device) -> tuple[object, ...]:
    release, _ = find_jetpack(device.platform)
    return release.suite if release else device.platform, device.os, device.python, bool(device.driver_cuda)


def _on_board(board: Board, reporter: Reporter) -> Device:
    def nvidia_smi(*arguments: str) -> processes.Completed:
        return board.ask([["nvidia-smi", *arguments]])[0]

    found = survey(board)
    python = found.pythons[0].version if found.pythons else None
    if found.l4t:
        return replace(_jetson(found, reporter), python=python)
    machine = _platform(found.system, found.machine)
    device = _with_gpus(machine, nvidia_smi, reporter) or Device(f"{machine}, CPU only", machine)
    known = found.os in systems.systems()
    if not known:
        reporter.warning(f"{board.name} runs {found.os}, which the catalog lacks: check target.os.")
    os = found.os if known else None
    return replace(
        device, description=device.description + (f", on {os}" if os else ""), os=os, python=python
    )


def _jetson(found: Survey, reporter: Reporter) -> Device:
    release, exact = jetpack.for_l4t(found.l4t)
    if not exact:
        reporter.warning(
            f"L4T {found.l4t} is not in the catalog; the nearest is that of JetPack {release.version}."
        )
    name = f"jetpack-{release.version}" if exact else f"l4t-{found.l4t}"
    return Device(found.description, name, (found.architecture,) if found.architecture else ())


def _text_of(path: Path) -> str:
    return path.read_text(errors="replace").strip("\0\n") if path.exists() else ""


def _platform(system: str, machine: str) -> str:
    try:
        return spelling.platform(("windows-" if system == "Windows" else "") + machine)
    except InputError:
        raise HostError(
            f"ortbuild has no target for this machine, {machine}", "Start from a recipe in `ortbuild list`."
        ) from None


def _with_gpus(
    machine: str, nvidia_smi: Callable[..., processes.Completed], reporter: Reporter
) -> Device | None:
    done = nvidia_smi("--query-gpu=name,compute_cap", "--format=csv,noheader")
    if done.code == _NOT_FOUND:
        return None
    if not done.ok:  # Older drivers do not know compute_cap.
        done = nvidia_smi("--query-gpu=name", "--format=csv,noheader")
    listed = done.output.strip() if done.ok else ""
    if not listed:
        reporter.warning("nvidia-smi is installed but lists no GPU, so the recipe is for the CPU.")
        return None
    gpus = {}
    for line in listed.splitlines():
        name, _, capability = (part.strip() for part in line.partition(","))
        gpus[name] = spelling.parse_architecture(capability) or cuda.architecture_of(name)
    if unknown := [name for name, architecture in gpus.items() if not architecture]:
        raise HostError(
            f"neither the driver nor the catalog knows the architecture of {unknown[0]!r}",
            "Start from a recipe in `ortbuild list`, and set target.cuda_architectures.",
        )
    driver = re.search(r"CUDA (?:\w+ )?Version\s*: (\d+\.\d+)", nvidia_smi().output)
    if not driver:
        reporter.warning("nvidia-smi does not say which CUDA the driver runs: check target.cuda.")
    return Device(
        f"{machine} with {' and '.join(gpus)}",
        machine,
        spelling.parse_architectures(map(str, gpus.values())),
        driver[1] if driver else list(cuda.toolkits())[-1],
    )


def _local_nvidia_smi(*arguments: str) -> processes.Completed:
    try:
        return processes.run(["nvidia-smi", *arguments], timeout=_NVIDIA_SMI_SECONDS)
    except HostError:
        return processes.Completed(1 if shutil.which("nvidia-smi") else _NOT_FOUND, "")
