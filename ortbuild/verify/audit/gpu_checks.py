"""Checks the CUDA and TensorRT providers against what a plan asked for."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from ortbuild.catalog import ort
from ortbuild.plan.model import Plan, TensorRTPlan
from ortbuild.verify.audit import nvidia
from ortbuild.verify.audit.coverage import check_coverage, code_in
from ortbuild.verify.audit.model import Binary, Contents, library_stem
from ortbuild.verify.checks import Check

_ELSEWHERE = "a lone file without this provider; audit the wheel or library archive that it loads"


def gpu_checks(contents: Contents, plan: Plan | None) -> Iterator[Check]:
    if not plan:
        if any(binary.fatbins for binary in contents.binaries):
            yield Check("cuda.target", "skipped", "no --recipe to compare GPUs and libraries with")
        return
    target = plan.target
    provider = cuda_provider(contents)
    if not target.cuda:
        if provider:
            yield _unasked_cuda(provider)
        return
    yield _presence("cuda.provider", "CUDA", provider, contents)
    if provider:
        yield from _device_code(provider, plan)
        ships = partial(nvidia.cuda_ships, target.cuda)
        yield _sonames("cuda.sonames", f"CUDA {target.cuda}", _needed(contents, nvidia.CUDA_LIBRARIES), ships)
        if target.cudnn:
            ships = partial(nvidia.same_major, target.cudnn)
            yield _sonames("cudnn.sonames", f"cuDNN {target.cudnn}", _needed(contents, {"cudnn"}), ships)
    if target.tensorrt:
        yield from _tensorrt(contents, target.tensorrt)


def cuda_provider(contents: Contents) -> Binary | None:
    """From ORT 1.8 it is a library of its own. Before, it is in the Python module or libonnxruntime."""
    holders = [
        binary
        for binary in contents.binaries
        if binary.fatbins and library_stem(binary.name) != "onnxruntime_providers_tensorrt"
    ]
    largest = max(holders, key=lambda binary: len(binary.fatbins), default=None)
    return contents.find("onnxruntime_providers_cuda") or largest


def _unasked_cuda(provider: Binary) -> Check:
    needs = [soname for soname in provider.needs if nvidia.split_soname(soname)[0] in nvidia.CUDA_LIBRARIES]
    if needs and library_stem(provider.name) != "onnxruntime_providers_cuda":
        return Check(
            "cuda.provider", "failed", f"the target has no CUDA, and {provider.name} needs {needs[0]}"
        )
    detail = f"the target has no CUDA, so the device code in {provider.name} goes unused"
    return Check("cuda.provider", "passed", detail, warning=True)


def _presence(id: str, title: str, provider: Binary | None, contents: Contents) -> Check:
    if provider:
        return Check(id, "passed", f"in {provider.name}")
    if contents.kind == "binary":
        return Check(id, "skipped", _ELSEWHERE)
    return Check(id, "failed", f"the recipe asks for the {title} provider, and this {contents.kind} lacks it")


def _device_code(provider: Binary, plan: Plan) -> Iterator[Check]:
    minimal = {"--enable_cuda_minimal_build", "onnxruntime_CUDA_MINIMAL=ON"}.intersection(plan.command)
    if provider.fatbins:
        yield Check("cuda.kernels", "passed", code_in(provider))
        every_file = not ort.has(plan.ort_version, "files_for_chosen_gpus")
        for request in plan.target.cuda_architectures:
            yield check_coverage(request, provider, every_file)
    elif minimal:
        yield Check("cuda.kernels", "skipped", "a minimal CUDA build leaves its kernels to TensorRT")
    else:
        yield Check("cuda.kernels", "failed", f"{provider.name} holds no device code")


def _tensorrt(contents: Contents, wanted: TensorRTPlan) -> Iterator[Check]:
    linked = (
        b for b in contents.binaries if any(nvidia.split_soname(need)[0] == "nvinfer" for need in b.needs)
    )
    provider = contents.find("onnxruntime_providers_tensorrt") or next(linked, None)
    yield _presence("tensorrt.provider", "TensorRT", provider, contents)
    if not provider:
        return
    needs = _needed(contents, nvidia.TENSORRT_LIBRARIES)
    ships = partial(nvidia.same_major, wanted.version)
    yield _sonames("tensorrt.sonames", f"TensorRT {wanted.version}", needs, ships)
    shared_parser = _needed(contents, {"nvonnxparser"})
    found = f"TensorRT's own parser ({shared_parser[0]})" if shared_parser else "the OSS parser, linked in"
    if bool(shared_parser) == (wanted.parser == "builtin"):
        yield Check("tensorrt.parser", "passed", found)
    else:
        yield Check(
            "tensorrt.parser", "failed", f'the recipe asks for "{wanted.parser}", and it uses {found}'
        )


def _needed(contents: Contents, libraries: Collection[str]) -> list[str]:
    return [soname for soname in contents.needs if nvidia.split_soname(soname)[0] in libraries]


def _sonames(id: str, release: str, needs: list[str], ships: Callable[[str], bool]) -> Check:
    if not needs:
        return Check(id, "skipped", f"links no shared library of {release}")
    if wrong := [soname for soname in needs if not ships(soname)]:
        return Check(id, "failed", f"needs {', '.join(wrong)}, which the target's {release} does not have")
    return Check(id, "passed", f"{release} has {', '.join(needs)}")
