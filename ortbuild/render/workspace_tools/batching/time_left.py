"""Estimates how long a Ninja run still takes, from the work that is left."""

from pathlib import Path
from typing import Dict, List, Sequence, Set, Tuple

from . import workspace

# By a part of the path: the cost of a compile, of each file in it, and of each kilobyte of text.
# The first match wins. They are fitted to ORT 1.21; only proportions matter, since the pace is measured.
_COSTS = (
    ("/flash_fwd_split_", (140.0, 0.0, 0.0)),
    ("/flash_fwd_", (50.0, 0.0, 0.0)),
    ("/lean_fwd_", (190.0, 0.0, 0.0)),
    ("/fmha_sm", (35.0, 0.0, 0.0)),
    ("/moe_gemm_kernels_", (70.0, 0.0, 0.0)),
    ("/binary_elementwise_ops_impl.cu", (100.0, 0.0, 0.0)),
    ("/cudnn_flash_attention.cu", (90.0, 0.0, 0.0)),
    ("/cpu/math/element_wise_ops.cc", (80.0, 0.0, 0.0)),
    ("/cuda/fused_conv.cc", (70.0, 0.0, 0.0)),
    ("/onnxruntime/core/mlas/", (1.0, 0.1, 0.02)),
    ("/onnxruntime/core/providers/", (10.0, 1.8, 0.03)),
    ("/onnxruntime/contrib_ops/", (8.0, 1.0, 0.03)),
    ("/onnxruntime/python/", (20.0, 2.0, 0.1)),
    ("/onnxruntime/test/", (2.0, 2.5, 0.04)),
    ("/src/onnxruntime/", (5.0, 0.6, 0.03)),
    ("/onnx/", (2.0, 0.3, 0.03)),
    ("/", (0.5, 0.1, 0.02)),
)
# Kernels are compiled for several architectures. C and assembly cost next to nothing.
_LANGUAGE_FACTORS = {".cu": 2.0, ".cc": 1.0, ".cpp": 1.0, ".cxx": 1.0}
_OTHER_LANGUAGES = 0.1
_LINKS_AND_PACKAGING = 10.0
# A file this large holds compiled kernels as arrays of bytes, which also cost next to nothing.
_KILOBYTES_OF_A_TABLE = 500
EMPTY_FILE = 1.0


def weight(paths: Sequence[Path]) -> float:
    """The expected cost of compiling these files together."""
    each_compile, each_file, each_kilobyte = next(costs for part, costs in _COSTS if part in f"/{paths[0]}")
    sizes = [path.stat().st_size / 1000 for path in paths if path.exists()]
    tables = [size for size in sizes if size > _KILOBYTES_OF_A_TABLE]
    cost = each_compile + each_file * (len(paths) - len(tables)) + each_kilobyte * (sum(sizes) - sum(tables))
    return cost * _LANGUAGE_FACTORS.get(paths[0].suffix, _OTHER_LANGUAGES)


class TimeLeft:
    def __init__(
        self, log: Path, weights: Dict[str, float], heavy: Set[str], jobs: int, heavy_jobs: int
    ) -> None:
        """`weights` has the objects that this run will compile."""
        self._log = log
        self._known_lines = set(self._lines())
        self._weights = weights
        self._heavy = heavy
        self._jobs = jobs
        self._heavy_jobs = min(jobs, heavy_jobs)

    def seconds(self) -> float:
        """Negative while too little has been compiled to tell."""
        finished = self._finished()
        done = {output for _, _, output in finished}
        left = {output: cost for output, cost in self._weights.items() if output not in done}
        if len(finished) < 5 or not left:
            return -1
        # Hits in the compiler cache come in runs, so what the first quarter of the time showed is forgotten.
        now = finished[-1][1]
        recent = [job for job in finished if job[1] >= now / 4]
        pace = sum(end - start for start, end, _ in recent) / sum(self._weights[job[2]] for job in recent)
        # The jobs that are running began when the last ones ended.
        running = min(self._jobs, len(left))
        spent = sum(now - end for _, end, _ in finished[-running:]) / running
        heavy = [cost for output, cost in left.items() if output in self._heavy]
        longest = max(sum(left.values()) / running, sum(heavy) / self._heavy_jobs, *left.values())
        return max(pace * longest - spent, pace * longest / 4) + pace * _LINKS_AND_PACKAGING

    def _finished(self) -> List[Tuple[float, float, str]]:
        rows = (line.split("\t") for line in self._lines() if line not in self._known_lines)
        jobs = (row for row in rows if len(row) == 5 and row[3] in self._weights)
        return [(int(start) / 1000, int(end) / 1000, output) for start, end, _, output, _ in jobs]

    def _lines(self) -> List[str]:
        return workspace.read(self._log).splitlines() if self._log.exists() else []
