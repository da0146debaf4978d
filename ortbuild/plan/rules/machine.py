"""The build against the machine and the base image that compile it."""

from collections.abc import Iterator

from ortbuild.catalog import systems
from ortbuild.catalog.versions import parts
from ortbuild.plan.command import builds_attention
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.cross import assembles_jetpack
from ortbuild.plan.jobs import GIB, budget, heaviest_file
from ortbuild.plan.portable import uses_conda_forge
from ortbuild.plan.rules.rule import Clash, Rules, error, warning

RULES = Rules()


@RULES.add
def retired_system(config: Configuration) -> Iterator[Clash]:
    """The base image's distribution still serves its packages."""
    system = systems.systems().get(config.target.os)
    if system and system.security_ended and config.host.runner == "docker" and not config.recipe.target.image:
        yield warning(
            f"The security packages of {system.name} left the mirrors in {system.security_ended}, so apt may "
            f"fail to install the compiler in {config.target.image}.",
            fix=f"Choose another target.os with glibc {system.glibc}, or name in target.image an image whose "
            "apt uses a snapshot of the archive.",
        )


@RULES.add
def low_memory(config: Configuration) -> Iterator[Clash]:
    """The largest file fits in memory."""
    have, need = budget(config), heaviest_file(config)
    if have < need:
        attention = ", or use `--set build.attention=false`" if builds_attention(config) else ""
        yield warning(
            f"One file can take {need / GIB:.1f} GiB to compile, and {have / GIB:.1f} GiB is there for it.",
            fix=f"Add {-(-(need - have) // GIB) + 1} GiB of swap{attention}.",
        )


@RULES.add
def emulation(config: Configuration) -> Iterator[Clash]:
    """The host's processor is the target's, or the build is a cross build."""
    host, machine = config.host.machine, config.target.machine
    if host != machine and not config.recipe.build.cross and not config.windows:
        yield warning(
            f"This host is {host} and the target is {machine}: the build needs QEMU emulation, which is many "
            "times slower and can crash the compiler.",
            fix="Register QEMU with binfmt_misc (Debian: qemu-user-static), or point "
            "DOCKER_HOST=ssh://USER@BOARD at a machine of the target's kind.",
        )


@RULES.add
def cross_target(config: Configuration) -> Iterator[Clash]:
    """build.cross is used for a target that it can serve."""
    if not config.recipe.build.cross:
        return
    if config.target.machine != "aarch64":
        yield error(f"build.cross compiles for aarch64, not for {config.target.platform}.", "build.cross")
    elif config.jetpack:
        yield warning(
            "No cross-compiled wheel has run on a Jetson yet."
            if assembles_jetpack(config.recipe)
            else "A cross build from JetPack's image has not been run for real.",
            fix="Prove it with `--on ssh://USER@BOARD`, or build there with `--set build.cross=false`.",
        )


@RULES.add
def host_glibc(config: Configuration) -> Iterator[Clash]:
    """A native build links against no newer glibc than the target has."""
    host, target = config.host, config.target
    if (
        host.glibc
        and target.glibc
        and not config.recipe.build.cross
        and not (target.manylinux or uses_conda_forge(config.recipe, host))
        and parts(host.glibc) > parts(target.glibc)
    ):
        yield warning(
            f"This host has glibc {host.glibc}, {target.os} only {target.glibc}: the wheel may not load.",
            fix="Build with `--runner docker`, or `--set target.toolchain=conda-forge`.",
        )
