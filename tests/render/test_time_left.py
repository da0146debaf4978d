"""The estimate follows the work left, not the number of jobs left."""

from pathlib import Path

import pytest

from ortbuild.render.workspace_tools.batching.time_left import TimeLeft, weight


def log_of(jobs):
    return "".join(f"{start * 1000}\t{end * 1000}\t0\t{name}\tabc\n" for name, start, end in jobs)


@pytest.mark.parametrize(("heavy_jobs", "seconds"), [(2, 510), (1, 1010)])
def test_many_small_jobs_done_leave_the_large_ones_to_come(tmp_path, heavy_jobs, seconds):
    small = {f"small{number}.o": 1 for number in range(200)}
    large = {f"large{number}.o": 100 for number in range(10)}
    log = tmp_path / ".ninja_log"
    log.write_text(log_of([("large0.o", 0, 1)]))  # from an earlier run, so it is still to do
    estimate = TimeLeft(log, small | large, set(large), jobs=2, heavy_jobs=heavy_jobs)
    assert estimate.seconds() < 0

    with log.open("a") as stream:
        stream.write(log_of((name, number // 2, number // 2 + 1) for number, name in enumerate(small)))

    assert estimate.seconds() == pytest.approx(seconds)


def test_a_batch_of_operators_outweighs_one_operator_which_outweighs_a_dependencys_file():
    operator = Path("/w/src/onnxruntime/core/providers/cpu/a.cc")
    assert weight([operator] * 24) > 3 * weight([operator]) > 30 * weight([Path("/w/build/absl/a.cc")])


def test_a_batch_of_byte_tables_does_not_outweigh_a_batch_of_operators(tmp_path):
    folder = tmp_path / "src/onnxruntime/contrib_ops/cuda"
    folder.mkdir(parents=True)
    (folder / "table.cubin.cc").write_text("0x7f, " * 300_000)
    (folder / "operator.cc").write_text("int a;\n" * 1000)
    assert weight([folder / "table.cubin.cc"] * 24) < weight([folder / "operator.cc"] * 24)
