"""Orders the compiles so that the longest start first, and the heavy ones keep within the memory."""

import re
from typing import Dict, Iterator, Set

from .ninja_file import Statement, Step


def scheduled(weights: Dict[Step, float], heavy: Set[str], jobs: int, heavy_jobs: int) -> Iterator[Statement]:
    """Of the jobs that are ready, Ninja starts the first in the file.

    It hands out a pool's places as jobs become ready, and not as they start. A pooled job that stood late in
    the file would hold its place idle until every light job was done, so all of them come first.
    """
    pooled = heavy if heavy_jobs < jobs else set()
    yield from ("pool heavy", f"  depth = {heavy_jobs}")
    for step in sorted(weights, key=lambda step: (step.output in pooled, weights[step]), reverse=True):
        # launch.sh adds nvcc's threads again, where a change of their number recompiles nothing.
        flags = re.sub(r' --threads[ =]"?\d+"?', "", step.variables.get("FLAGS", ""))
        pool = {"pool": "heavy"} if step.output in pooled else {}
        yield Step(step.outputs, step.rule, step.inputs, dict(step.variables, FLAGS=flags, **pool))
