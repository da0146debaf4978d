"""`ortbuild lock` and `ortbuild fetch`, for every build of a recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from ortbuild.build import locking, replanning
from ortbuild.build.planning import AbsentMachine, PlannedBuild
from ortbuild.errors import RefusedError
from ortbuild.plan.model import Plan
from ortbuild.sources import bundle, lock
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.layout.trees import write_workspace
from ortbuild.sources.lock import LockedBuild
from ortbuild.sources.resolve import resolve
from ortbuild.support.events import Reporter
from ortbuild.support.files import disk_errors
from ortbuild.support.formats import write_json
from ortbuild.verify import references


@dataclass(frozen=True)
class WrittenLock:
    path: Path
    builds: Mapping[str, LockedBuild]
    changes: Mapping[str, list[str]]  # since the lock before
    unpinned: Mapping[str, str]  # what a build's entry leaves open for want of its machine, as a sentence


def write_lock(
    planned: Sequence[PlannedBuild], settings: Sequence[str], offline: bool, reporter: Reporter
) -> WrittenLock:
    """For the builds of one recipe. Where `settings` pick from its matrix, the other cells stay as locked."""
    path = _lock_of(planned[0])
    earlier = lock.earlier_builds(path)
    fetcher = Fetcher(reporter, offline, refresh=True)
    builds, unpinned = {}, {}
    for each in _from_trees(planned, fetcher):
        reporter.stage(f"lock {each.plan.name}")
        name = each.plan.name
        builds[name] = locking.gather(each.plan, each.machine, fetcher)
        if isinstance(each.machine, AbsentMachine):
            builds[name] = _with_earlier_image(builds[name], earlier.get(name))
            unpinned[name] = _left_open(each.plan, builds[name])
    picked = any(setting.lower().startswith("matrix.cell") for setting in settings)
    lock.write_lock(path, {**earlier, **builds} if picked else builds)
    changes = {name: lock.drift(earlier.get(name, build), build) for name, build in builds.items()}
    return WrittenLock(path, builds, changes, unpinned)


def _with_earlier_image(build: LockedBuild, earlier: LockedBuild | None) -> LockedBuild:
    """Locking on a laptop must not lose the digest that was pinned on the board."""
    if not earlier or earlier.toolchain.get("base_image") != build.toolchain.get("base_image"):
        return build
    kept = {
        key: value for key, value in earlier.toolchain.items() if key in (locking.DIGEST, locking.IS_LOCAL)
    }
    return structs.replace(build, toolchain=build.toolchain | kept)


def _left_open(plan: Plan, build: LockedBuild) -> str:
    if plan.target.os == "windows":
        return (
            "Visual Studio, Python and NVIDIA's libraries are not pinned: they are the Windows machine's own."
        )
    if "@" in plan.target.image:
        return ""
    state = "stays as it was locked" if locking.DIGEST in build.toolchain else "is not pinned"
    return f"No engine answered, so the digest of {plan.target.image} {state}. Lock again where one does."


def fetch_inputs(
    planned: Sequence[PlannedBuild], folder: Path | None, locked: bool, reporter: Reporter
) -> dict[str, LockedBuild]:
    """Fills the store and the engine, and also the bundle `folder` where one is given."""
    with disk_errors():
        if folder:
            bundle.start_bundle(folder)
        fetcher = Fetcher(reporter)
        return {
            each.plan.name: _fetch(each, fetcher, folder, locked)
            for each in _from_trees(planned, fetcher, locked)
        }


def _fetch(build: PlannedBuild, fetcher: Fetcher, folder: Path | None, locked: bool) -> LockedBuild:
    plan, machine = build.plan, build.machine
    fetcher.reporter.stage(f"fetch {plan.name}")
    if locked:
        gathered = locking.hold_to_lock(_lock_of(build), plan, machine, fetcher)
    else:
        gathered = locking.gather(plan, machine, fetcher)
    with fetcher.store.scratch() as scratch:  # A bad patch must show while there is still a network.
        write_workspace(resolve(plan.sources, fetcher), scratch, "/ortbuild")
    fetcher.reporter.stage("toolchain")
    toolchains = machine.toolchains(plan, fetcher)
    for toolchain in toolchains:
        toolchain.fetch()
    references.fetch_for(plan, fetcher)
    if folder:
        fetcher.reporter.stage("bundle")
        bundle.export(fetcher.store, fetcher.fetched, folder)
        for toolchain in toolchains:
            toolchain.export(folder)
        index = bundle.open_bundle(folder)
        index.builds = sorted({*index.builds, plan.name})
        write_json(folder / bundle.INDEX, index)
    return gathered


def _from_trees(
    planned: Sequence[PlannedBuild], fetcher: Fetcher, locked: bool = False
) -> list[PlannedBuild]:
    """A cell that its tree refuses is passed over too, as in `accepted_builds`."""
    accepted, refusals = [], []
    for build in planned:
        fetcher.reporter.stage(f"read the tree of {build.plan.name}")
        plan = replanning.from_tree(build.plan, fetcher, _lock_of(build) if locked else None)
        replanning.report_news(build.plan, plan, fetcher.reporter)
        try:
            replanning.require_accepted(plan)
            accepted.append(replace(build, plan=plan))
        except RefusedError as error:
            refusals.append(error)
    if refusals and not accepted:
        raise refusals[0]
    for refusal in refusals:
        fetcher.reporter.warning(f"Left out: {refusal.message}")
    return accepted


def _lock_of(build: PlannedBuild) -> Path:
    assert build.lock, "a build from a recipe file has one"
    return build.lock
