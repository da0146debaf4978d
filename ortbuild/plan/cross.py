"""Which parts of a cross build ortbuild puts together from packages, in place of the target's image."""

from ortbuild.catalog import cuda, systems
from ortbuild.catalog.jetpack import for_platform
from ortbuild.catalog.systems import Sysroot
from ortbuild.catalog.versions import within
from ortbuild.recipe.schema import Recipe


def assembles_jetpack(recipe: Recipe) -> bool:
    """Whether CUDA comes from NVIDIA's wheels for server Arm, whose sonames are JetPack's."""
    asked = recipe.target
    has_own_parts = recipe.build.sysroot or asked.image or asked.cuda_home or asked.cudnn_home
    if not recipe.build.cross or recipe.tensorrt or has_own_parts:
        return False
    jetpack, _ = for_platform(asked.platform)
    if not jetpack or not systems.jetpack_sysroot(jetpack.version):
        return False
    toolkit = cuda.wheel_toolkit(jetpack.cuda if within(jetpack.cuda, asked.cuda or "") else asked.cuda or "")
    return bool(toolkit and toolkit.has_cudnn(asked.cudnn or ""))


def cuda_from_wheels(recipe: Recipe) -> bool:
    return recipe.target.cuda_from == "wheels" or assembles_jetpack(recipe)


def packaged_sysroot(recipe: Recipe, os: str) -> Sysroot | None:
    """There is none where the recipe names a sysroot or an image, or where only an image has the target's."""
    if not recipe.build.cross or recipe.build.sysroot or recipe.target.image:
        return None
    jetpack, _ = for_platform(recipe.target.platform)
    if jetpack and assembles_jetpack(recipe):
        return systems.jetpack_sysroot(jetpack.version)
    return systems.debian_sysroot(os)


def preferred_gcc(recipe: Recipe) -> str | None:
    """A packaged sysroot has the libstdc++ headers of one gcc."""
    sysroot = packaged_sysroot(recipe, recipe.target.os or "") if assembles_jetpack(recipe) else None
    return recipe.target.gcc or (sysroot.gcc if sysroot else None)
