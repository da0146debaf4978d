"""Whether this host's own toolchain fits a recipe, and whether conda-forge's can stand in.

`plan` asks this too, so a program is run only where the files leave a doubt.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace as with_fields

from ortbuild.catalog import systems
from ortbuild.catalog.versions import major, within
from ortbuild.errors import HostError
from ortbuild.host import detect_host, runner_for, settings_for_an_image
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.cross import assembles_jetpack, preferred_gcc
from ortbuild.plan.model import Host
from ortbuild.plan.portable import cuda_from_conda_forge, may_take_only_python, uses_conda_forge
from ortbuild.plan.rules import portable
from ortbuild.plan.target import find_jetpack
from ortbuild.recipe.schema import Recipe
from ortbuild.toolchains.compilers import (
    compiler_package,
    find_compiler,
    find_header,
    locate_compiler,
    nvcc_version,
    require_patch,
)


class NativeChoice(Struct, frozen=True):
    host: Host  # It names the toolchain. Its gcc is still to be asked for.
    misfit: HostError | None = None  # what the host's own toolchain lacks


def choose_natively(recipe: Recipe, no_engine: HostError | None = None) -> NativeChoice:
    """Raises if the recipe cannot be built here. `no_engine` is why Docker was passed over."""
    host = detect_host("native", ask_gcc=False)
    _require_machine(recipe, host, no_engine)
    with_conda_forge = replace(host, toolchain="conda-forge")
    if uses_conda_forge(recipe, host):
        if not conda_forge_runs_on(host):
            raise HostError(
                "conda-forge's toolchain needs Linux with glibc.", "Use `--set target.toolchain=system`."
            )
        return NativeChoice(with_conda_forge)
    uncompilable = _compiler_misfit(recipe, host)
    if not (misfit := uncompilable or _other_misfit(recipe, host)):
        return NativeChoice(host)
    serves = conda_forge_runs_on(host) and not any(
        clash for rule in portable.RULES for clash in rule.check(Configuration(recipe, with_conda_forge))
    )
    # A compiler that the user named is not replaced unasked.
    insists = recipe.target.toolchain == "system" or bool(uncompilable and "CXX" in os.environ)
    offered = serves and insists
    ways = [
        misfit.fix,
        "Use `--set target.toolchain=conda-forge`." * offered,
        _docker_advice(recipe, no_engine),
    ]
    misfit = HostError(_with_reason(misfit.message, no_engine), " Or: ".join(filter(None, ways)))
    if serves and not offered:
        return NativeChoice(with_conda_forge, misfit)
    if uncompilable:
        raise misfit
    # `lock` and `fetch` can do without the rest. A build says what it lacks.
    return NativeChoice(host, misfit)


def planned_host(recipe: Recipe, requested: str) -> Host:
    """The host that `plan` plans for. It asks no engine."""
    if runner_for(recipe, requested) == "docker":
        return detect_host("docker")
    try:
        toolchain = choose_natively(recipe).host.toolchain
    except HostError:
        toolchain = "system"
    return replace(detect_host("native"), toolchain=toolchain)


def without_an_engine(recipe: Recipe) -> str:
    """What a build of a recipe that is planned for Docker does where there is no engine."""
    try:
        choice = choose_natively(recipe)
    except HostError as error:
        return f"a build cannot start. {error.message}"
    if not choice.misfit:
        return "a build uses this host's toolchain."
    stands_in = choice.host.toolchain == "conda-forge"
    outcome = "takes its toolchain from conda-forge" if stands_in else "cannot start"
    return f"a build {outcome}. {choice.misfit.message}"


def conda_forge_runs_on(host: Host) -> bool:
    return within(host.glibc, ">=2.17") and host.machine in ("x86_64", "aarch64")


def _require_machine(recipe: Recipe, host: Host, no_engine: HostError | None) -> None:
    platform = recipe.target.platform
    machine = "x86_64" if platform == "x64" else "aarch64"
    needs_board = platform not in ("x64", "aarch64")
    if recipe.build.cross or (host.machine == machine and (host.tegra or not needs_board)):
        return
    # Any sysroot but Debian's is read through an engine, and JetPack 4's images lack NVIDIA's libraries.
    jetpack = find_jetpack(platform)[0]
    from_debian = not (jetpack or recipe.target.cuda or recipe.target.image or recipe.target.manylinux)
    crosses = (
        (from_debian and systems.debian_sysroot(recipe.target.os or "debian-12"))
        or (jetpack and not no_engine and within(jetpack.version, ">=5"))
        or assembles_jetpack(with_fields(recipe, build=with_fields(recipe.build, cross=True)))
    )
    raise HostError(
        _with_reason(
            f"{recipe.name} is for {platform}, and this host ({host.machine}) is not one.", no_engine
        ),
        "Build on the target, or point DOCKER_HOST at it (ssh://user@board), or use an engine that "
        "emulates it (qemu-user-static)"
        + (", or set build.cross = true." if crosses and machine == "aarch64" else "."),
    )


def _compiler_misfit(recipe: Recipe, host: Host) -> HostError | None:
    wanted, cross = recipe.target.gcc, recipe.build.cross
    try:
        locate_compiler(preferred_gcc(recipe), cross)
        compiler = find_compiler(wanted, cross) if wanted else None
    except HostError as error:
        return HostError(error.message, error.fix if _is_packaged(wanted, host) else "")
    if wanted and compiler and wanted.split(".")[0] != (compiler.gcc_version or "").split(".")[0]:
        return HostError(
            f"{recipe.name} asks for gcc {wanted}, and this host has {compiler.banner}.",
            f"Install {compiler_package(wanted, cross)}." if _is_packaged(wanted, host) else "",
        )
    return None


def _is_packaged(gcc: str | None, host: Host) -> bool:
    """A system that the catalog does not know may well have it."""
    system = systems.systems().get(host.os or "")
    return not (gcc and system) or major(gcc) in system.compilers


def _other_misfit(recipe: Recipe, host: Host) -> HostError | None:
    config = Configuration(recipe, host)
    if clash := next(iter(portable.manylinux(config)), None):
        return HostError(clash.message, "Remove target.manylinux.")
    needs_headers = config.wheel and not recipe.build.cross
    try:
        require_patch()
        # A toolkit that conda-forge would not replace is checked by the build.
        if config.target.cuda and cuda_from_conda_forge(recipe, replace(host, toolchain="conda-forge")):
            nvcc_version(Path(config.target.cuda_home or "", "bin/nvcc"), config.target.cuda)
            _require_cudnn(config)
        if not (may_take_only_python(recipe) and conda_forge_runs_on(host)):
            for python in config.target.pythons:
                _require_python(python, recipe, host, needs_headers)
    except HostError as error:
        return error
    return None


def _require_cudnn(config: Configuration) -> None:
    """Whoever speaks of cuDNN anywhere has their own way to find it."""
    recipe, target = config.recipe, config.target
    said = f"{recipe.build.args} {recipe.build.cmake} {os.environ}".lower()
    if recipe.target.cudnn_home or "cudnn" in said:
        return
    if not find_header([target.cuda_home or "", "/usr/local"], target.machine, "cudnn.h"):
        raise HostError("This host has no cuDNN headers.", "Install cuDNN, or name it in target.cudnn_home.")


def _require_python(python: str, recipe: Recipe, host: Host, needs_headers: bool) -> None:
    if python == host.python and not recipe.target.interpreters and not sys.abiflags:
        headers = f"{sys.base_prefix}/include/python{python}"
        if os.path.exists(f"{headers}/Python.h"):  # noqa: PTH110 - never raises
            return
    from ortbuild.toolchains.pythons import find_interpreter, require_headers

    interpreter = find_interpreter(python, recipe.target.interpreters)
    if needs_headers:
        require_headers(interpreter)


def _docker_advice(recipe: Recipe, no_engine: HostError | None) -> str:
    if settings := " ".join(f"--set {each}" for each in settings_for_an_image(recipe)):
        return f"Build with a Docker engine, which may be the target's own: `{settings}`."
    return "Install or start Docker or Podman." if no_engine else "Use --runner docker."


def _with_reason(message: str, no_engine: HostError | None) -> str:
    return f"{message} {no_engine.message}" if no_engine else message
