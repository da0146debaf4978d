"""The CUDA provider's CPU time under build.sh and under ortbuild, from a random sample of its jobs.

    ortbuild cuda-12-debian && python benchmarks/cuda_sample.py [RECIPE] [--share 0.15] [--seed 0]

A job is one of ortbuild's compiles. Its counterpart is CMake's own command for each file in it, which is what
build.sh runs. No compiler cache takes part, and the workspace is left as it is. Each job's times, and its
peak memory under ortbuild, go to standard error. The build may be stopped once it compiles ORT's own files,
since the sample needs only the headers that protoc has made by then.
"""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from samples import Sampler

from ortbuild.render.workspace_tools.batching.ninja_file import NinjaFile
from ortbuild.render.workspace_tools.batching.shortcuts import batch_members

PROVIDER = "libonnxruntime_providers_cuda.so"


class Job(NamedTuple):
    ours: dict  # as `ninja -t compdb` gives it
    theirs: list[dict]


class Times(NamedTuple):
    ours: float
    theirs: float


def jobs_by_kind(sampler):
    """A kind is a language, with batches and each heavy family of kernels apart."""
    manifest = NinjaFile((sampler.folder / "unity/build.ninja").read_text())
    link = manifest.making[PROVIDER]
    heavy = json.loads((sampler.root / "tools/batching.json").read_text())["heavy"]
    tuned = {each["output"]: each for each in sampler.commands_in("unity/build.ninja")}
    plain = {each["file"]: each for each in sampler.commands if f"/{link.target}.dir/" in each["output"]}
    kinds = defaultdict(list)
    for output in sorted(name for name in manifest.objects_in(link) if link.target in name):
        source = tuned[output]["file"]
        if source in plain:
            family = next((part for part in heavy if part in output), "alone")
            family = family.replace("lean_", "flash_")  # They are alike, and too few to be a kind.
            files = [source]
        else:
            family = "batch"
            files = [
                str(sampler.root / name) for name in batch_members((sampler.folder / source).read_text())
            ]
        kinds[f"{Path(source).suffix} {family}"].append(Job(tuned[output], [plain[file] for file in files]))
    return dict(sorted(kinds.items(), reverse=True))  # The long kernels start first.


def cost_of(entry, sampler):
    """Runs one compile with its object, and a batch's source too, in a folder of their own."""
    with tempfile.TemporaryDirectory() as scratch:
        if entry["file"].startswith("unity/"):
            copy = shutil.copy(sampler.folder / entry["file"], scratch)
            command = entry["command"].replace(entry["file"], copy)
        else:
            command = entry["command"].replace(entry["output"], f"{scratch}/sample.o")
        return sampler.cost(["sh", "-c", command])


def counts_to_draw(sizes, share):
    """Two of each kind, since one shows no spread. The rest go to the kinds with the most jobs per draw."""
    counts = {kind: min(size, 2) for kind, size in sizes.items()}
    while sum(counts.values()) < share * sum(sizes.values()):
        counts[max(sizes, key=lambda kind: sizes[kind] / counts[kind])] += 1
    return counts


def start(job, sampler, pool):
    """Each compile is a task of its own, so that no core waits for the last job."""
    return [pool.submit(cost_of, entry, sampler) for entry in (job.ours, *job.theirs)]


def finish(job, compiles):
    ours, *others = (future.result() for future in compiles)
    theirs = sum(each.seconds for each in others)
    figures = f"{theirs:.0f} s, and {ours.seconds:.0f} s in {ours.gibibytes:.1f} GiB"
    print(f"{Path(job.ours['file']).name}: {figures}", file=sys.stderr)
    return Times(ours.seconds, theirs)


def estimate(sizes, samples):
    """The totals of a stratified sample, and the standard error of their ratio."""
    ours, theirs = (
        sum(sizes[kind] * statistics.mean(each[side] for each in times) for kind, times in samples.items())
        for side in (0, 1)
    )
    variance = 0.0
    for kind, times in samples.items():
        if len(times) < sizes[kind]:
            spread = statistics.variance(each.theirs - theirs / ours * each.ours for each in times)
            variance += sizes[kind] * (sizes[kind] - len(times)) * spread / len(times)
    return Times(ours, theirs), math.sqrt(variance) / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", nargs="?", default="cuda-12-debian")
    parser.add_argument("--share", type=float, default=0.15, help="of all jobs, from 0 to 1")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sampler, draw = Sampler(options.recipe), random.Random(options.seed)
    kinds = jobs_by_kind(sampler)
    sizes = {kind: len(jobs) for kind, jobs in kinds.items()}
    samples = {}
    print("| Kind | Jobs drawn | `build.sh` | ortbuild | Faster by |\n|---|---|---|---|---|")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        running = {
            kind: [(job, start(job, sampler, pool)) for job in draw.sample(kinds[kind], count)]
            for kind, count in counts_to_draw(sizes, min(options.share, 1)).items()
        }
        for kind, jobs in running.items():
            samples[kind] = [finish(*each) for each in jobs]
            print(row(kind, sizes, {kind: samples[kind]}), flush=True)
    print(row("All", sizes, samples))


def row(name, sizes, samples):
    """Times are estimates for all jobs of these kinds. The interval is two standard errors."""
    total, error = estimate(sizes, samples)
    drawn = f"{sum(map(len, samples.values()))} of {sum(sizes[kind] for kind in samples)}"
    ratio = f"{total.theirs / total.ours:.2f} ± {2 * error:.2f}"
    return f"| {name} | {drawn} | {total.theirs:,.0f} s | {total.ours:,.0f} s | {ratio} |"


if __name__ == "__main__":
    main()
