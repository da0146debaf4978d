"""The order in which Ninja is given the compiles."""

import pytest

from ortbuild.render.workspace_tools.batching.ninja_file import Step
from ortbuild.render.workspace_tools.batching.schedule import scheduled

COSTS = {"small_batch.o": 1, "large_file.o": 50, "small_file.o": 2, "large_batch.o": 90}


@pytest.mark.parametrize(
    ("heavy_jobs", "order", "pooled"),
    [
        (4, "large_batch.o large_file.o small_file.o small_batch.o", 0),
        (2, "large_batch.o small_batch.o large_file.o small_file.o", 2),
    ],
)
def test_no_place_of_the_pool_waits_behind_a_light_job(heavy_jobs, order, pooled):
    weights = {Step([name], "CXX", ["a.cc"], {}): cost for name, cost in COSTS.items()}
    statements = scheduled(weights, {"small_batch.o", "large_batch.o"}, 4, heavy_jobs)
    steps = [each for each in statements if isinstance(each, Step)]
    assert [step.output for step in steps] == order.split()
    assert [step for step in steps if "pool" in step.variables] == steps[:pooled]
