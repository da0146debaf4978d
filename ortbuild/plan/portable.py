"""What a plan takes from conda-forge."""

from ortbuild.catalog.portable import conda_forge
from ortbuild.catalog.versions import nearest, parts
from ortbuild.plan.model import Host
from ortbuild.recipe.schema import Recipe

ANY_LINUX = "linux"  # the target's system where only its glibc is known


def uses_conda_forge(recipe: Recipe, host: Host) -> bool:
    return "conda-forge" in (recipe.target.toolchain, host.toolchain)


def cuda_from_conda_forge(recipe: Recipe, host: Host) -> bool:
    """A toolkit that the recipe names is used with conda-forge's gcc, and so is a cross build's."""
    named = recipe.target.cuda_home or recipe.target.cuda_from == "wheels"
    return uses_conda_forge(recipe, host) and not named and not recipe.build.cross


def may_take_only_python(recipe: Recipe) -> bool:
    """In a cross build the host's Python only runs scripts, so a missing one need not change the compiler."""
    return recipe.build.cross and recipe.target.toolchain == "auto" and not recipe.target.interpreters


def sysroot_for(recipe: Recipe, host: Host, glibc: str | None = None) -> str:
    """It is no newer than the target's `glibc`, nor than the host's, where the build runs its own protoc."""
    wanted = (recipe.target.manylinux or conda_forge().usual_sysroot).replace("_", ".")
    return nearest(min(filter(None, (wanted, glibc, host.glibc)), key=parts), conda_forge().sysroots)
