"""The tables of which code runs on which GPU, and which soname comes with which release."""

import pytest

from ortbuild.verify.audit import nvidia
from ortbuild.verify.audit.coverage import check_coverage
from ortbuild.verify.audit.model import Binary, Fatbin, SmVersion

ADD = "_ZN11onnxruntime4cuda3AddIfEEvPT_"
FLASH = "_ZN11onnxruntime5flash16flash_fwd_kernelILi32EEEvv"
FMHA = "_Z29attention_kernel_batched_implI15AttentionKernelIfN7cutlass4arch4Sm{}ELb1EEEvNT_6ParamsE".format


def fatbin(sass="", ptx="", kernels=None):
    def parse(text):
        return frozenset(
            SmVersion(int(word.rstrip("af")), word.lstrip("0123456789")) for word in text.split()
        )

    kernels = kernels or {ADD: sass}
    return Fatbin(
        parse(sass), parse(ptx), frozenset((name, sm) for name, sms in kernels.items() for sm in parse(sms))
    )


def coverage(request, *fatbins, **options):
    return check_coverage(request, Binary("provider.so", "linux", "x86_64", fatbins=fatbins), **options)


def outcome(request, *fatbins, **options):
    check = coverage(request, *fatbins, **options)
    return "warning" if check.warning else check.status


@pytest.mark.parametrize(
    ("gpu", "sass", "ptx", "expected"),
    [
        ("86", "86", "", "passed"),
        ("89", "80", "", "passed"),
        ("80", "86", "86", "failed"),
        ("90", "89", "", "failed"),
        ("90", "80", "80", "warning"),
        ("120", "100", "", "failed"),
        ("90", "90a", "", "passed"),
        ("103", "100a", "100a", "failed"),
        ("103", "100f", "", "passed"),
        ("103", "", "100f", "warning"),
        ("120", "100f", "100f", "failed"),
        ("90a", "90 90a", "", "passed"),
        ("90a", "90", "", "warning"),
        ("75-real", "75", "", "passed"),
        ("90-virtual", "", "90", "passed"),
        ("90-virtual", "90", "", "warning"),
        ("90-virtual", "80", "", "failed"),
        ("62", "53 62 72", "", "passed"),
        ("62", "60 61", "60", "failed"),
        ("87", "80 86", "80", "failed"),
        ("87-virtual", "", "87", "passed"),
        ("89", "87", "", "failed"),
        ("75", "72", "", "failed"),
        ("110", "110a", "", "passed"),
        ("native", "80", "", "skipped"),
    ],
)
def test_coverage(gpu, sass, ptx, expected):
    assert outcome(gpu, fatbin(sass, ptx)) == expected


def test_one_file_without_code_for_a_gpu_fails_and_is_named():
    check = coverage("75", *[fatbin("75 86")] * 9, fatbin("86", "86"))
    assert (check.status, check.detail) == ("failed", "provider.so has no code for sm 75 in 1 kernel: Add")


@pytest.mark.parametrize(("file", "expected"), [("75", "warning"), ("120", "passed"), ("90a", "passed")])
def test_a_release_that_compiles_files_for_chosen_gpus(file, expected):
    assert outcome("100", fatbin("100"), fatbin(file), every_file=False) == expected


def test_a_file_that_only_jit_covers_is_a_warning():
    assert coverage("86", fatbin("86"), fatbin("75", "75")).detail == "SASS 86; only JIT covers 1 kernel: Add"


def test_kernels_need_no_code_for_gpus_that_never_call_them():
    kernels = {ADD: "75 86", FLASH: "86", FMHA(50): "75", FMHA(75): "75", FMHA(80): "86"}
    linked = [fatbin("75 86", kernels=kernels)]
    separate = [fatbin(sms, kernels={name: sms}) for name, sms in kernels.items()]
    results = {outcome(gpu, *fatbins) for gpu in ("75", "86", "89") for fatbins in (linked, separate)}
    assert results == {"passed"}


@pytest.mark.parametrize(("kernel", "expected"), [(FLASH, "failed"), (FMHA(80), "failed"), (ADD, "warning")])
def test_a_kernel_that_the_device_link_left_out(kernel, expected):
    assert outcome("86", fatbin("75 86", kernels={"other": "75 86", kernel: "75"})) == expected


def test_a_kernel_may_have_other_template_arguments_on_each_gpu():
    assert outcome("86", fatbin("75 86", kernels={ADD: "75", ADD.replace("If", "Id"): "86"})) == "passed"


@pytest.mark.parametrize(
    ("cuda", "has", "lacks"),
    [
        ("10.0", "libcudart.so.10.0 libcublas.so.10.0 libcufft.so.10.0", "libcudart.so.10.2 libcublas.so.10"),
        (
            "10.2.89",
            "libcudart.so.10.2 libcublas.so.10 libcurand.so.10",
            "libcublas.so.10.0 libcudart.so.11.0",
        ),
        ("11.4", "libcudart.so.11.0 libcublasLt.so.11 libcufft.so.10 libnvrtc.so.11.2", "libcufft.so.11"),
        ("11", "libcudart.so.11.0 libnvrtc.so.11.2 cudart64_110.dll cublas64_11.dll", "cudart64_12.dll"),
        ("12.6", "libcudart.so.12 libcufft.so.11 libcurand.so.10 nvrtc64_120_0.dll", "libcufft.so.10"),
        ("13.0", "libcudart.so.13 libcufft.so.12 libcusparse.so.12 libnvJitLink.so.13", "libcublas.so.12"),
        ("14.0", "libcudart.so.14 libcufft.so.13", "libcudart.so.13"),
    ],
)
def test_cuda_sonames(cuda, has, lacks):
    assert [name for name in f"{has} {lacks}".split() if nvidia.cuda_ships(cuda, name)] == has.split()


@pytest.mark.parametrize(
    ("soname", "library", "fits_10"),
    [
        ("libcudnn_ops_infer.so.8", "cudnn", False),
        ("cudnn64_9.dll", "cudnn", False),
        ("libnvinfer_plugin.so.10", "nvinfer_plugin", True),
        ("nvinfer_plugin_10.dll", "nvinfer_plugin", True),
        ("nvinfer.dll", "nvinfer", False),
    ],
)
def test_major_sonames(soname, library, fits_10):
    assert (nvidia.split_soname(soname)[0], nvidia.same_major("10.0", soname)) == (library, fits_10)
