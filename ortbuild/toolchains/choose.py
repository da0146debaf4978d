"""The one place that chooses where a recipe is built, with which toolchains and by which runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ortbuild.errors import HostError
from ortbuild.host import runner_for
from ortbuild.plan.cross import cuda_from_wheels, preferred_gcc
from ortbuild.plan.model import Host, Plan
from ortbuild.recipe.schema import Recipe
from ortbuild.runners.native import NativeRunner
from ortbuild.runners.protocol import Runner
from ortbuild.sources.fetcher import Fetcher
from ortbuild.support.events import Reporter
from ortbuild.toolchains.base import Installation, Toolchain
from ortbuild.toolchains.ccache import CompilerCache
from ortbuild.toolchains.compilers import find_compiler
from ortbuild.toolchains.conda.toolchain import CondaForge
from ortbuild.toolchains.cuda import NvidiaLibraries
from ortbuild.toolchains.cuda_wheels import CudaWheels
from ortbuild.toolchains.fit import choose_natively
from ortbuild.toolchains.pythons import PythonEnvironments
from ortbuild.toolchains.sysroot import CrossSysroot
from ortbuild.toolchains.system import HostSandbox, SystemCompiler
from ortbuild.workspaces import Workspace

# Docker's client is slow to import, so it is imported only where an engine is used.
if TYPE_CHECKING:
    from ortbuild.runners.docker.engine import Engine


@dataclass(frozen=True)
class BuildMachine(ABC):
    host: Host

    @abstractmethod
    def toolchains(self, plan: Plan, fetcher: Fetcher) -> list[Toolchain]:
        """They are listed in the order of their installation."""

    @abstractmethod
    def runner(self, plan: Plan, installation: Installation, reporter: Reporter) -> Runner: ...

    def workspace(self, plan: Plan) -> Workspace:
        return Workspace(f"{plan.name}-{self.host.runner}")

    def check(self, plan: Plan, fetcher: Fetcher) -> None:
        for toolchain in self.toolchains(plan, fetcher):
            toolchain.check()

    def install(self, plan: Plan, fetcher: Fetcher) -> Installation:
        installation = Installation()
        for toolchain in self.toolchains(plan, fetcher):
            toolchain.install(installation)
        return installation


@dataclass(frozen=True)
class NativeMachine(BuildMachine):
    compiler: Callable[[Plan, Fetcher], Toolchain]

    def toolchains(self, plan: Plan, fetcher: Fetcher) -> list[Toolchain]:
        kinds: list[Callable[[Plan, Fetcher], Toolchain]] = [
            self.compiler,
            CompilerCache,
            CrossSysroot if plan.recipe.build.cross else HostSandbox,
            PythonEnvironments,
        ]
        if plan.target.cuda and cuda_from_wheels(plan.recipe):
            kinds.append(CudaWheels)
        if plan.target.cuda:
            kinds.append(NvidiaLibraries)
        return [kind(plan, fetcher) for kind in kinds]

    def runner(self, plan: Plan, installation: Installation, reporter: Reporter) -> Runner:
        return NativeRunner(
            self.workspace(plan), installation.links, installation.environment, installation.programs
        )


@dataclass(frozen=True)
class DockerMachine(BuildMachine):
    engine: "Engine"

    def toolchains(self, plan: Plan, fetcher: Fetcher) -> list[Toolchain]:
        from ortbuild.toolchains.image import Image

        return [Image(plan, fetcher, self.engine)]

    def runner(self, plan: Plan, installation: Installation, reporter: Reporter) -> Runner:
        from ortbuild.runners.docker.runner import DockerRunner
        from ortbuild.toolchains.image import board_runtime

        image, workspace = installation.details["image"], self.workspace(plan).name
        memory = None if plan.recipe.build.memory == "auto" else plan.recipe.build.memory
        return DockerRunner(self.engine, image, workspace, reporter, memory, board_runtime(self.engine, plan))


def choose_machine(recipe: Recipe, requested: str) -> BuildMachine:
    if recipe.target.platform == "windows-x64":
        raise HostError(
            f"{recipe.name} is for Windows, where ortbuild does not build by itself.",
            f"Run `ortbuild render {recipe.name} -o DIR`, then DIR's PowerShell script on Windows.",
        )
    if runner_for(recipe, requested) == "native":
        return _native(recipe)

    from ortbuild.runners.docker.engine import require_engine

    try:
        engine = require_engine()
    except HostError as error:
        if requested == "docker":
            raise
        return _native(recipe, error)
    return DockerMachine(engine.host(), engine)


def _native(recipe: Recipe, no_engine: HostError | None = None) -> BuildMachine:
    choice = choose_natively(recipe, no_engine)
    if choice.host.toolchain == "conda-forge":
        return NativeMachine(choice.host, partial(CondaForge, misfit=choice.misfit))
    compiler = find_compiler(preferred_gcc(recipe), recipe.build.cross)
    return NativeMachine(
        replace(choice.host, gcc=compiler.gcc_version), partial(SystemCompiler, compiler=compiler)
    )
