"""Whether a provider has code for a GPU: as a whole, and for each of its kernels."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from ortbuild.catalog.ort import KernelFamily, kernel_families
from ortbuild.recipe.spelling import parse_architecture
from ortbuild.verify.audit.model import Binary, Fatbin, SmVersion, first_few, sm_names
from ortbuild.verify.audit.nvidia import ptx_runs, sass_runs, tegra_sms
from ortbuild.verify.checks import Check

_MANGLED_PART = re.compile(r"(?:_ZN?)?L?(\d+)")


class _Kernel(NamedTuple):
    name: str  # without namespaces and template arguments
    family: KernelFamily | None


class _Gap(NamedTuple):
    """Instances of one kernel that have no machine code for a GPU."""

    name: str
    instances: int
    by_jit: bool
    certain: bool  # it cannot be the sources' own choice


def check_coverage(request: str, binary: Binary, every_file: bool = True) -> Check:
    """`request` is an entry of `target.cuda_architectures`: "86", "90a", "75-real" or "90-virtual".

    `every_file` says that the release compiles each of its files for all requested GPUs.
    """
    asked = parse_architecture(request)
    id = f"cuda.sm_{request}"
    if not asked:
        return Check(id, "skipped", f"`{request}` names no one GPU")
    gpu, suffix, virtual = asked.number, asked.suffix, asked.code == "virtual"
    sass = [image for image in binary.sass if sass_runs(image, gpu)]
    ptx = [image for image in binary.ptx if ptx_runs(image, gpu)]
    if not sass and (not ptx or (gpu in tegra_sms() and not virtual)):
        rule = "; a Jetson needs SASS for its exact SM" if gpu in tegra_sms() else ""
        return Check(id, "failed", f"{binary.name} does not cover sm {gpu}: it holds {code_in(binary)}{rule}")

    use_ptx = not sass or (virtual and bool(ptx))
    images = ptx if use_ptx else sass
    best = max(images, key=lambda image: (image.suffix == suffix, image))
    gaps = [gap for fatbin in binary.fatbins for gap in _gaps(fatbin, gpu, every_file)]
    by_jit, absent = [gap for gap in gaps if gap.by_jit], [gap for gap in gaps if not gap.by_jit]
    if every_file and any(gap.certain for gap in absent):
        return Check(id, "failed", f"{binary.name} has no code for sm {gpu} in {_counted(absent)}")

    caveats = []
    if use_ptx and not virtual:
        caveats.append("only JIT covers it, so the first run compiles every kernel, which can take minutes")
    if virtual and not use_ptx:
        caveats.append("no PTX for it, so later GPUs are not covered")
    if suffix and best != SmVersion(gpu, suffix):
        caveats.append(f"no {gpu}{suffix} code, so kernels that need it are absent")
    if by_jit and not use_ptx:
        caveats.append(f"only JIT covers {_counted(by_jit)}")
    if absent:
        caveats.append(f"no code for it in {_counted(absent)}")
    detail = "; ".join([f"{'PTX' if use_ptx else 'SASS'} {best}", *caveats])
    return Check(id, "passed", detail, warning=bool(caveats))


def code_in(binary: Binary) -> str:
    sass, ptx = (", ".join(sm_names(images)) or "none" for images in (binary.sass, binary.ptx))
    return f"SASS {sass} and PTX {ptx}"


def _gaps(fatbin: Fatbin, gpu: int, every_file: bool) -> Iterator[_Gap]:
    """Instances are counted and not compared, since their template arguments may differ by architecture."""
    loaded = max((image for image in fatbin.sass if sass_runs(image, gpu)), default=None)
    by_jit = not loaded and any(ptx_runs(image, gpu) for image in fatbin.ptx)
    # Where a release chooses GPUs, a kernel for newer ones, or for one alone, is not missed.
    telling = [image for image in fatbin.sass if every_file or (image.sm < gpu and not image.suffix)]
    instances: dict[_Kernel, Counter[SmVersion | None]] = defaultdict(Counter)
    for symbol, image in fatbin.kernels:
        instances[_kernel(symbol)][image] += 1
    for (name, family), counts in instances.items():
        missing = max((counts[image] for image in telling), default=0) - counts[loaded]
        if missing > 0 and (not family or family.runs_on(gpu)):
            yield _Gap(name, missing, by_jit, certain=not loaded or bool(family and not counts[loaded]))


@cache
def _kernel(symbol: str) -> _Kernel:
    name, position = symbol, 0
    while part := _MANGLED_PART.match(symbol, position):
        position = part.end() + int(part[1])
        name = symbol[part.end() : position]
    families = (each for each in kernel_families() if fnmatchcase(symbol, f"*{each.symbol}*"))
    return _Kernel(name, next(families, None))


def _counted(gaps: list[_Gap]) -> str:
    count, names = sum(gap.instances for gap in gaps), sorted({gap.name for gap in gaps})
    return f"{count} kernel{'s' * (count > 1)}: {first_few(names)}"
