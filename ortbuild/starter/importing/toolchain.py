"""Finds the platform, the system, the compiler, Python and NVIDIA's toolkits that a build uses."""

import re
from collections.abc import Iterator

from ortbuild.catalog import cuda
from ortbuild.catalog.cuda import whole_in_wheels
from ortbuild.catalog.versions import series
from ortbuild.plan.model import WORKSPACE
from ortbuild.plan.target import find_jetpack
from ortbuild.starter.draft import Draft
from ortbuild.starter.importing import images
from ortbuild.starter.importing.arguments import HOMES, NOT_KNOWN, Arguments
from ortbuild.starter.reading.build import FoundBuild
from ortbuild.starter.reading.words import is_known, shown

_ARM = re.compile(r"(?i)aarch64|arm64|sbsa|tegra|jetson")
_X64 = re.compile(r"(?i)x86[_-]64|amd64")
_GCC = r"(?:gcc|g\+\+|toolset)[-/]?(\d{1,2})(?!\d)"
_COMPILERS = (
    "CMAKE_CXX_COMPILER",
    "CMAKE_C_COMPILER",
    "CXX",
    "CC",
    "CMAKE_CUDA_HOST_COMPILER",
    "CUDAHOSTCXX",
)
_HOME_VARIABLES = {
    "--cuda_home": "CUDA_HOME",
    "--cudnn_home": "CUDNN_HOME",
    "--tensorrt_home": "TENSORRT_HOME",
}
_STANDARD_HOME = re.compile(r"/usr(?:/lib(?:64|/[\w-]+-linux-gnu)?|/include|/local/cuda[\d.-]*)?")
_WORD = r"(?:[ _]?(?:version|ver|toolkit))?"
# How a path, a package, a variable or a sentence gives each version.
_VERSIONS = {
    "target.cuda": rf"cuda(?:-[a-z-]+)?{_WORD}[-_ :=\\/]*v?((?:9|1\d)[.-]\d)(?!\d)",
    "target.cudnn": rf"cudnn(?:-[a-z]+-[a-z0-9_]+|\d(?:-dev)?)?{_WORD}[-_ :=\\/]*v?([789]\.\d\d?)(?!\d)",
    "tensorrt.version": (
        rf"(?:tensorrt|\btrt|nvinfer\w*(?:-dev)?)(?:-local-repo-\w+|-repo-\w+)?{_WORD}[-_ :=\\/]*v?"
        r"((?:[5-9]|1\d)\.\d\d?)(?!\d)"
    ),
}
_MAJORS = {"target.cuda": r"cuda-(1\d)\b", "target.cudnn": r"cudnn([789])\b"}


def read_platform(found: FoundBuild, arguments: Arguments, with_cuda: bool, draft: Draft) -> None:
    """Leaves the platform open for a Jetson whose JetPack the input does not show."""
    if found.windows:
        draft.set("target.platform", "windows-x64")
        return
    cross = arguments.defines.get("CMAKE_TOOLCHAIN_FILE", "")
    if _ARM.search(cross) or cross.endswith("/tools/cross.cmake"):
        del arguments.defines["CMAKE_TOOLCHAIN_FILE"]
        draft.set("build.cross", True, "ortbuild's own toolchain file takes the place of the command's")
    if arguments.take("--arm64"):
        draft.drop("--arm64", "on Linux, target.platform says that")
    stages = [word for each in found.before if each.program == "FROM" for word in each.words]
    command = " ".join([*found.arguments, *stages[-4:], found.command.variables.get("TARGETARCH", "")])
    architectures = {each.partition("-")[0] for each in draft.get("target.cuda_architectures") or ()}
    on_boards = architectures & {*cuda.tegra_architectures()}
    board = images.board_of(found.command.image)
    arm = (
        board
        or draft.has("build.cross")
        or _ARM.search(command)
        or (on_boards and on_boards == architectures)
    )
    mentions_arm = _ARM.search(found.text) and not _X64.search(found.text)
    if board and with_cuda:
        draft.set("target.platform", board)
    elif not arm and _X64.search(command):
        draft.set("target.platform", "x64")
    elif with_cuda and (mentioned := images.board_of(found.text)):
        draft.set("target.platform", mentioned, "the input mentions that release")
    elif not (arm or mentions_arm):
        draft.set("target.platform", "x64", "the input names no other")
    elif not with_cuda or "sbsa" in command or (architectures and not on_boards):
        draft.set("target.platform", "aarch64", "" if arm else "the input mentions Arm")


def read_image(found: FoundBuild, draft: Draft) -> None:
    image = found.command.image
    if not is_known(image):
        draft.drop(f"FROM {shown(image)}", NOT_KNOWN)
        return
    if not _on_jetson(draft) and not found.windows:
        release, _ = find_jetpack(images.board_of(image) or "x64")
        draft.set("target.os", release.os if release else images.system_of(image))
        draft.set("target.os", images.monthly_container(image).get("target.os"), f"what {image} should hold")
    if python := re.search(r"(?:^|/)python:(3\.\d+)", image):
        draft.set("target.python", python[1])
    if portable := re.search(r"pypa/manylinux_?(2014|2_\d\d)", image):
        draft.set("target.manylinux", portable[1].replace("2014", "2_17"))
    elif image and (found.windows or "alpine" in image):
        draft.drop(f"FROM {image}", "ortbuild cannot build in this image")
    elif image and not images.is_stock(image):
        draft.set("target.image", image)


def _on_jetson(draft: Draft) -> bool:
    return str(draft.get("target.platform") or "jetpack").startswith(("jetpack", "l4t"))


def _take_packaged_cuda(version: str | None, draft: Draft) -> None:
    """A command of ortbuild's own, whose toolkit came from NVIDIA's wheels where they hold a whole one."""
    draft.set("target.cuda", version)
    if not version or series(version) in whole_in_wheels():
        draft.set("target.cuda_from", "wheels")
    else:
        draft.set("target.toolchain", "conda-forge")


def read_nvidia(found: FoundBuild, arguments: Arguments, draft: Draft) -> None:
    """The versions of CUDA, cuDNN and TensorRT, and the folders that hold them."""
    variables = found.command.variables
    stated = arguments.take_value("--cuda_version")
    homes = {}
    for flag, key in HOMES.items():
        if draft.has("tensorrt") or flag != "--tensorrt_home":
            homes[key] = arguments.take_value(flag) or variables.get(_HOME_VARIABLES[flag], "")
    compiler = arguments.defines.get("CMAKE_CUDA_COMPILER") or variables.get("CUDACXX", "")
    paths = " ".join([f"cuda-{stated}", *homes.values(), compiler])
    if homes["target.cuda_home"].startswith(WORKSPACE):
        _take_packaged_cuda(stated, draft)
        return
    for key, value in homes.items():
        _keep_home(key, value, found, draft)
    if draft.get("target.platform") and _on_jetson(draft):
        # A JetPack brings its own versions. Only its CUDA can be upgraded.
        upgrade = re.search(_VERSIONS["target.cuda"], paths)
        draft.set("target.cuda", upgrade[1] if upgrade else None)
        return
    monthly = images.monthly_container(found.command.image)
    for text, why in _evidence(found, paths):
        for key, version in monthly.items() if why else ():
            if draft.has("tensorrt") or not key.startswith("tensorrt"):
                draft.set(key, version, f"what {found.command.image} should hold")
        for key, pattern in _VERSIONS.items():
            named = re.search(pattern, text, re.IGNORECASE)
            if named and (draft.has("tensorrt") or not key.startswith("tensorrt")):
                draft.set(key, named[1].replace("-", "."), why and f"{why} {' '.join(named[0].split())}")
    for key, pattern in _MAJORS.items():
        if named := re.search(pattern, f"{paths} {found.command.image}"):
            draft.set(key, named[1])


def _evidence(found: FoundBuild, paths: str) -> Iterator[tuple[str, str]]:
    """Texts that may hold a version, the surest first, each with the reason for what is assumed from it."""
    yield paths, ""
    yield found.command.image, ""
    yield "\n".join(f"{name}={value}" for name, value in found.command.variables.items()), "a variable has"
    yield "\n".join(" ".join(each.words) for each in reversed(found.before)), "an earlier command has"
    yield re.sub(r"(?i)cuda/cudnn version\W*([\d.]+)\W+", r"CUDA \1 cuDNN ", found.text), "the input mentions"


def _keep_home(key: str, value: str, found: FoundBuild, draft: Draft) -> None:
    home = value.rstrip("/\\")
    if not home:
        return
    if not is_known(home) or not re.match(r"/|[A-Za-z]:", home):
        draft.drop(
            f"{key} = {shown(home)}", "it is no full path that the input gives, so the usual folder is used"
        )
        return
    draft.set(key, home)
    if not found.windows and not _STANDARD_HOME.fullmatch(home) and not draft.has("tensorrt.archive"):
        instead = "name NVIDIA's tar file in tensorrt.archive" if key == "tensorrt.home" else "remove the key"
        draft.assume(
            f"{home} is in the base image, or on this machine for --runner native", f"if not, {instead}"
        )


def read_compiler(found: FoundBuild, arguments: Arguments, draft: Draft) -> None:
    named = {**found.command.variables, **arguments.defines}
    for name in _COMPILERS if not found.windows else ():
        value = named.get(name, "")
        if version := re.search(_GCC, value):
            draft.set("target.gcc", version[1])
        elif not is_known(value) or "clang" in value:
            draft.drop(f"{name}={shown(value)}", "ortbuild compiles with the gcc of target.gcc")
    host_compiler = arguments.defines.get("CMAKE_CUDA_HOST_COMPILER", "")
    if host_compiler and not re.fullmatch(
        rf"(?:/usr/bin/)?(?:gcc|g\+\+)-{draft.get('target.gcc')}", host_compiler
    ):
        del arguments.defines["CMAKE_CUDA_HOST_COMPILER"]
        draft.drop(f"CMAKE_CUDA_HOST_COMPILER={shown(host_compiler)}", "target.gcc chooses the compiler")
    for command in reversed(found.before):
        line = " ".join(command.words)
        chooses = command.program in ("update-alternatives", "ln", "scl", "source", ".")
        if chooses and (version := re.search(_GCC, line)):
            draft.set("target.gcc", version[1], f"from `{shown(line)}`")
    if version := re.search(_GCC, named.get("PATH", "")):
        draft.set("target.gcc", version[1], "it is on PATH")


def read_python(found: FoundBuild, arguments: Arguments, draft: Draft) -> None:
    pattern = r"(?i)(?:python(?:_ver(?:sion)?)?[-=@ ]*3\.|\bcp3|python3(?=\d))(\d\d?)(?!\d)"
    start = found.command.words[: len(found.command.words) - len(found.arguments)]
    defines = [value for name, value in arguments.defines.items() if name.lower().startswith("python")]
    if stated := re.search(pattern, " ".join([*start, *defines])):
        draft.set("target.python", f"3.{stated[1]}")
    variables = [f"{name}={value}" for name, value in found.command.variables.items()]
    commands = [" ".join(each.words) for each in reversed(found.before)]
    if mentioned := re.search(pattern, "\n".join([*variables, *commands])):
        draft.set("target.python", f"3.{mentioned[1]}", f"the input has {mentioned[0]}")
