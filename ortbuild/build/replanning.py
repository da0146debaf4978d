"""Fetches a plan's ORT tree, and plans again from what the tree says."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ortbuild.build import locking
from ortbuild.errors import OrtbuildError, RefusedError, SourceError
from ortbuild.plan.model import Plan
from ortbuild.plan.planner import make_plan
from ortbuild.plan.tree import VERSION_FILE, TreeFacts
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.layout.trees import ORT
from ortbuild.sources.resolve import read_tree
from ortbuild.sources.store import Input
from ortbuild.support.events import Reporter
from ortbuild.toolchains.conda.git import provide_git


def from_tree(plan: Plan, fetcher: Fetcher, lock_file: Path | None = None) -> Plan:
    """The new plan may be refused. With a lock, the tree is the one that the lock pins."""
    provide_git(plan, fetcher)
    if not lock_file:
        return _planned(plan, *read_tree(plan.sources, fetcher))
    locked = locking.locked_build(lock_file, plan)
    if locking.recipe_drift(locked, plan):
        # The run will fail on that drift, so nothing is downloaded for it.
        with suppress(OrtbuildError):
            stored = _planned(plan, *read_tree(plan.sources, locking.stored_only(fetcher, locked)))
            return plan if stored.refused else stored
        return plan
    fetcher.locked = locked.inputs
    facts, source = read_tree(plan.sources, fetcher)
    again = _planned(plan, facts, source)
    differs = again.refused or locking.toolchain_drift(locked, again)
    if differs and plan.recipe.ort.version and source in locked.inputs:
        # Locks exist that were written without a look at the tree's version, and they must stay good.
        as_stated = _planned(plan, replace(facts, locked_as_stated=True), source)
        return again if locking.toolchain_drift(locked, as_stated) else as_stated
    return again


def report_news(before: Plan, after: Plan, reporter: Reporter) -> None:
    """An assumed plan's findings are never shown by a run, so then all of the new plan's are news."""
    if before.version_assumed and not after.version_assumed:
        reporter.note(f"The tree is ORT {after.ort_version}.")
    for finding in after.findings:
        if finding.severity == "warning" and (before.version_assumed or finding not in before.findings):
            reporter.warning(f"{finding.message} [{finding.id}] {finding.fix}")


def require_accepted(plan: Plan) -> None:
    if errors := plan.errors:
        reasons = " ".join(f"{finding.message} [{finding.id}]" for finding in errors)
        raise RefusedError(
            f"{plan.name} is refused: {reasons}",
            " ".join(finding.fix for finding in errors),
        )


def _planned(plan: Plan, facts: TreeFacts, source: Input) -> Plan:
    if not facts.release and not plan.recipe.ort.version:
        raise SourceError(
            f"{ORT}: {source.origin} has no {VERSION_FILE} that gives its version.",
            "Check that [ort] names the top of an ONNX Runtime tree, or state ort.version.",
        )
    return make_plan(plan.recipe, plan.host, facts)
