"""Where a build's time went, and its longest jobs.

python benchmarks/job_times.py WORKSPACE/root/build/Release/unity/.ninja_log

Only the log of a cold build tells, since a hit in the compiler cache takes no time.
"""

import re
import sys
from collections import Counter
from pathlib import Path

# The first that matches a job's output wins.
PARTS = {
    "CUDA attention kernels": r"flash_attention/|lean_attention/|cutlass_fmha/",
    "CUDA mixture-of-experts kernels": r"/moe/.*\.cu\.o",
    "Other CUDA kernels": r"\.cu\.o",
    "CUDA provider's host code": r"providers_cuda",
    "Operators": r"onnxruntime_providers",
    "ORT's optimiser, framework, graph and session": r"onnxruntime_(optimizer|framework|graph|session)",
    "Python binding": r"pybind11_state",
    "Protobuf and `protoc`": r"protobuf|protoc",
    "Abseil": r"absl",
    "ONNX": r"onnx(?!runtime)",
    "MLAS and the rest": r"",
}


def seconds_by_job(log):
    """Ninja writes a line for each output of a job, and again when the job is repeated."""
    last = {row[3]: row for row in (line.split("\t") for line in log.read_text().splitlines()[1:])}
    jobs = {(start, end, command): output for start, end, _, output, command in last.values()}
    return Counter({output: (int(end) - int(start)) / 1000 for (start, end, _), output in jobs.items()})


def main(log):
    jobs, parts = seconds_by_job(log), Counter()
    for output, seconds in jobs.items():
        parts[next(part for part, pattern in PARTS.items() if re.search(pattern, output))] += seconds
    print(f"| Part | Seconds, of {jobs.total():,.0f} |\n|---|---|")
    for part, seconds in parts.most_common():
        print(f"| {part} | {seconds:,.0f} |")
    print("\n| Longest jobs | Seconds | Share |\n|---|---|---|")
    for output, seconds in jobs.most_common(5):
        print(f"| {Path(output).name} | {seconds:.0f} | {seconds / jobs.total():.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
