"""What conda-forge's toolchain and a manylinux policy can serve."""

from collections.abc import Iterator
from dataclasses import replace

from ortbuild.catalog import systems
from ortbuild.catalog.portable import conda_forge as channel
from ortbuild.catalog.versions import in_words, parts, within
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.portable import cuda_from_conda_forge, uses_conda_forge
from ortbuild.plan.rules.rule import Clash, Rules, error

RULES = Rules()
_ELSEWHERE = "use `--set target.toolchain=system`"


@RULES.add
def conda_forge(config: Configuration) -> Iterator[Clash]:
    """conda-forge has the toolchain for this target."""
    recipe, target = config.recipe, config.target
    if not uses_conda_forge(recipe, config.host):
        return
    if config.windows or (config.jetpack and not recipe.build.cross):
        message = f"conda-forge lacks the libraries of {target.platform}."
        yield error(message, fix=f"{_ELSEWHERE.capitalize()}.")
    elif recipe.tensorrt and not (recipe.tensorrt.home or recipe.build.cross):
        yield error(
            "conda-forge has no TensorRT.",
            fix=f"Unpack TensorRT's archive and name its folder in tensorrt.home, or {_ELSEWHERE}.",
        )
    elif (
        target.cuda and cuda_from_conda_forge(recipe, config.host) and not within(target.cuda, channel().cuda)
    ):
        yield error(
            f"conda-forge has nvcc for CUDA {in_words(channel().cuda)}, not for {target.cuda}.",
            "target.cuda",
            fix=f"Or name an installed toolkit in target.cuda_home and target.cudnn_home, or {_ELSEWHERE}.",
        )


@RULES.add
def manylinux(config: Configuration) -> Iterator[Clash]:
    """The build links against no newer glibc than target.manylinux allows."""
    recipe, host, target = config.recipe, config.host, config.target
    if not target.manylinux:
        return
    policy = f"manylinux_{target.manylinux}"
    if config.windows or config.jetpack or recipe.build.cross:
        what = "A cross build" if recipe.build.cross else f"A build for {target.platform}"
        yield error(f"{what} uses its target's libraries, not {policy}'s.", fix="Remove target.manylinux.")
    elif uses_conda_forge(recipe, host):
        named = systems.find(recipe.target.os or "")
        if named and parts(named.glibc) < parts(target.glibc or ""):
            message = f"A wheel for {policy} does not install on {target.os}, whose glibc is {named.glibc}."
            yield error(message, fix="Remove target.manylinux.")
    else:
        native, system = host.runner == "native", None if recipe.target.image else systems.find(target.os)
        glibc = host.glibc if native else system and system.glibc
        if parts(glibc or "") > parts(target.glibc or ""):
            yield error(
                f"The glibc {glibc} of {'this host' if native else target.os} is too new for {policy}.",
                fix=_older_glibc_natively(config) if native else "Remove target.os.",
            )


def _older_glibc_natively(config: Configuration) -> str:
    if any(conda_forge(Configuration(config.recipe, replace(config.host, toolchain="conda-forge")))):
        return "Build with `--runner docker`, or remove target.manylinux."
    return "Use `--set target.toolchain=conda-forge`."
