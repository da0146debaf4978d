"""From the recipes that a user names to builds that are ready to start, or refused."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ortbuild.build.results import BuildOutcome, BuildResult
from ortbuild.errors import HostError, InputError, RefusedError
from ortbuild.host import detect_host, runner_for
from ortbuild.plan.model import Plan
from ortbuild.plan.planner import make_plan
from ortbuild.recipe.load import find_recipe, load_recipes
from ortbuild.recipe.schema import Recipe
from ortbuild.runners.protocol import Runner
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.lock import earlier_builds, lock_path
from ortbuild.support.events import Reporter
from ortbuild.toolchains.base import Installation, Toolchain
from ortbuild.toolchains.choose import BuildMachine, choose_machine


@dataclass(frozen=True)
class PlannedBuild:
    plan: Plan
    machine: BuildMachine
    lock: Path | None = None  # where the recipe's lock is, or would be


@dataclass(frozen=True)
class AbsentMachine(BuildMachine):
    """An engine that does not answer, or Windows. Such a build can only be planned and locked here."""

    def toolchains(self, plan: Plan, fetcher: Fetcher) -> list[Toolchain]:
        return []

    def runner(self, plan: Plan, installation: Installation, reporter: Reporter) -> Runner:
        raise HostError(f"{plan.name} cannot be built on this machine.")


def plan_builds(
    references: Sequence[str], settings: Sequence[str], runner: str, to_lock: bool = False
) -> list[PlannedBuild | BuildOutcome]:
    """All are planned before any is built, so that a doomed one is known at once. It comes as its outcome."""
    cells = [
        (cell, lock_path(find_recipe(each))) for each in references for cell in load_recipes(each, settings)
    ]
    return [plan_build(recipe, runner, lock, to_lock) for recipe, lock in cells]


def accepted_builds(
    references: Sequence[str], settings: Sequence[str], runner: str, reporter: Reporter, to_lock: bool = False
) -> list[PlannedBuild]:
    """A refused cell of a matrix is passed over with a warning, since `build` would not start it either."""
    planned = plan_builds(references, settings, runner, to_lock)
    accepted = [each for each in planned if isinstance(each, PlannedBuild)]
    for each in planned:
        if isinstance(each, BuildOutcome) and each.error:
            errors = [finding for finding in each.result.findings if finding.severity == "error"]
            reasons = [f"{error.message} Fix: {error.fix}" for error in errors]
            message = "\n  ".join([each.error.message, *reasons])
            if not accepted or not isinstance(each.error, RefusedError):
                raise type(each.error)(message, each.error.fix)
            reporter.warning(f"Left out: {message}")
    return accepted


def only_build(reference: str, settings: Sequence[str], runner: str) -> PlannedBuild:
    """For commands that work on one build. It may be one that the rules refuse."""
    recipe, *others = load_recipes(reference, settings)
    if others:
        raise InputError(
            f"{reference} is a matrix.", f"Pick one build, as in --set matrix.cell={recipe.name}"
        )
    machine = choose_machine(recipe, runner)
    return PlannedBuild(make_plan(recipe, machine.host), machine)


def plan_build(
    recipe: Recipe, runner: str, lock: Path | None = None, to_lock: bool = False
) -> PlannedBuild | BuildOutcome:
    try:
        machine = choose_machine(recipe, runner)
    except HostError as error:
        # A clash in the recipe itself is the better news: no other host would build it either.
        plan = make_plan(recipe, detect_host())
        if plan.refused:
            return _refused(plan)
        # Whoever names the Docker runner wants its image pinned, which takes the engine.
        without_engine = runner == "auto" and runner_for(recipe, runner) == "docker"
        if to_lock and (plan.target.os == "windows" or without_engine):
            return PlannedBuild(plan, AbsentMachine(plan.host), lock)
        return BuildOutcome.of(BuildResult(name=recipe.name, status="failed"), error)
    stands_in = machine.host.toolchain == "conda-forge" and recipe.target.toolchain == "auto"
    if to_lock and stands_in and runner_for(recipe, runner) == "docker" and _locked_for_docker(recipe, lock):
        machine = AbsentMachine(detect_host("docker"))  # A laptop must not lose the image's digest.
    plan = make_plan(recipe, machine.host)
    return _refused(plan) if plan.refused else PlannedBuild(plan, machine, lock)


def _locked_for_docker(recipe: Recipe, lock: Path | None) -> bool:
    earlier = lock and earlier_builds(lock).get(recipe.name)
    return bool(earlier and earlier.toolchain.get("runner") == "docker")


def _refused(plan: Plan) -> BuildOutcome:
    ids = list(dict.fromkeys(finding.id for finding in plan.errors))
    error = RefusedError(
        f"{plan.name} is refused by {', '.join(ids)}.",
        f'Follow the fixes given with the findings, or take the risk: waive = ["{ids[0]}"].',
    )
    return BuildOutcome.of(BuildResult(name=plan.name, status="refused", findings=plan.findings), error)
