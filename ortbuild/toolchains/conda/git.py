"""git for a bare host. It fetches and patches the sources, so it comes before the rest of the toolchain."""

import os
import shutil

from ortbuild.errors import SourceError
from ortbuild.plan.model import Plan
from ortbuild.plan.portable import uses_conda_forge
from ortbuild.sources.fetcher import Fetcher
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.sets import program_set


def provide_git(plan: Plan, fetcher: Fetcher) -> None:
    """Adds conda-forge's to this process's PATH, if the host has none and the recipe allows that channel."""
    needed = uses_conda_forge(plan.recipe, plan.host)
    allowed = plan.recipe.target.toolchain == "auto" and plan.host.runner == "native"
    if shutil.which("git") or not (needed or allowed):
        return
    try:
        folder = channel.program_folder(program_set(plan, "git"), fetcher)
    except SourceError:
        if needed:
            raise
        return  # The build may do without git, and says so where it cannot.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(folder)])
