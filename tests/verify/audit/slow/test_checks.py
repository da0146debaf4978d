"""Each check passes on real binaries, and fails on others."""

from dataclasses import replace

import pytest

from ortbuild.plan.model import TensorRTPlan
from ortbuild.verify.audit import audit
from ortbuild.verify.checks import failures
from tests.support.packages import make_library, make_zip, plan_for, read_zip
from tests.verify.audit.slow.conftest import whole_wheel

MODULE = "onnxruntime/capi/onnxruntime_pybind11_state.so"
CUDA = "onnxruntime/capi/libonnxruntime_providers_cuda.so"
TENSORRT = "onnxruntime/capi/libonnxruntime_providers_tensorrt.so"
SHARED = "libonnxruntime_providers_shared.so"
GPU = {
    "cuda": "13.0",
    "cudnn": "9.12",
    "cuda_architectures": ("86", "90"),
    "tensorrt": TensorRTPlan("10.13", "/usr", "builtin"),
}


def failed(path, **target):
    return [check.id for check in failures(audit(path, plan_for(**target)).checks)]


def outcomes(path, plan):
    return {check.id: "warning" if check.warning else check.status for check in audit(path, plan).checks}


@pytest.fixture
def files(library, cuda_library):
    return {
        MODULE: library(("libc.so.6", "GLIBC_2.28"), ("libstdc++.so.6", "GLIBCXX_3.4.26")),
        CUDA: cuda_library.read_bytes(),
        TENSORRT: library("libnvinfer.so.10", "libnvonnxparser.so.10", "libcudnn.so.9", SHARED),
        f"onnxruntime/capi/{SHARED}": library(),
    }


def test_a_good_wheel_passes_everything(files, tmp_path):
    assert set(outcomes(whole_wheel(tmp_path, files), plan_for(**GPU)).values()) == {"passed"}


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"machine": "aarch64"}, "machine"),
        ({"os": "windows"}, "machine"),
        ({"glibc": "2.9"}, "glibc"),
        ({"glibcxx": "3.4.25"}, "glibcxx"),
        ({"pythons": ("3.6", "3.11")}, "wheel.python"),
        ({"cuda": "12.8"}, "cuda.sonames"),
        ({"cudnn": "8.9"}, "cudnn.sonames"),
        ({"cuda_architectures": ("75", "80")}, "cuda.sm_75"),
        ({"cuda_architectures": ("87",)}, "cuda.sm_87"),
        ({"tensorrt": TensorRTPlan("8.6", "/usr", "builtin")}, "tensorrt.sonames"),
        ({"tensorrt": TensorRTPlan("10.13", "/usr", "oss")}, "tensorrt.parser"),
    ],
)
def test_another_target_fails_one_check(files, tmp_path, change, check):
    assert failed(whole_wheel(tmp_path, files), **{**GPU, **change}) == [check]


@pytest.mark.parametrize(
    ("absent", "checks"),
    [
        (CUDA, ["parts", "cuda.provider"]),
        (TENSORRT, ["tensorrt.provider"]),
        (f"onnxruntime/capi/{SHARED}", ["libraries", "parts"]),
    ],
)
def test_a_missing_library_fails(files, tmp_path, absent, checks):
    del files[absent]
    assert failed(whole_wheel(tmp_path, files), **GPU) == checks


def test_an_oss_parser_fails_a_recipe_for_the_builtin_one(files, library, tmp_path):
    wheel = whole_wheel(tmp_path, {**files, TENSORRT: library("libnvinfer.so.10")})
    assert failed(wheel, **GPU) == ["tensorrt.parser"]
    assert failed(wheel, **{**GPU, "tensorrt": TensorRTPlan("10.13", "/usr", "oss")}) == []


def test_a_provider_without_kernels_fails_unless_the_build_is_minimal(files, library, tmp_path):
    wheel = whole_wheel(tmp_path, {**files, CUDA: library()})
    assert failed(wheel, **GPU) == ["cuda.kernels"]
    minimal = replace(plan_for(**GPU), command=("--enable_cuda_minimal_build",))
    assert outcomes(wheel, minimal)["cuda.kernels"] == "skipped"


@pytest.mark.parametrize("machine_code", [[], ["-gencode=arch=compute_75,code=sm_75"]])
def test_ptx_counts_after_a_device_link(compile_cuda, machine_code):
    library = compile_cuda("-rdc=true", *machine_code, "-gencode=arch=compute_90,code=compute_90")
    found = outcomes(library, plan_for(cuda="13.0", cuda_architectures=("90-virtual", "100", "80")))
    assert (found["cuda.sm_90-virtual"], found["cuda.sm_100"], found["cuda.sm_80"]) == (
        "passed",
        "warning",
        "failed",
    )


def test_cuda_inside_the_module_as_in_ort_1_7(cuda_library, tmp_path):
    wheel = whole_wheel(tmp_path, {MODULE: cuda_library.read_bytes()})
    assert failed(wheel, cuda="13.0", cuda_architectures=("80",)) == []
    assert failed(wheel) == ["cuda.provider"]


def test_a_provider_that_nobody_asked_for_is_only_a_warning(files, tmp_path):
    assert outcomes(whole_wheel(tmp_path, files), plan_for())["cuda.provider"] == "warning"


def test_preloaded_sonames_are_needs(files, tmp_path):
    files["onnxruntime/capi/_ld_preload.py"] = (
        b'_c = CDLL("libcublas.so.11", mode=RTLD_GLOBAL)\n# CDLL("no")\n'
    )
    wheel = whole_wheel(tmp_path, files)
    assert failed(wheel, **GPU) == ["cuda.sonames"]
    assert not {"no", SHARED} & set(audit(wheel, None).to_json()["needs"])


@pytest.mark.parametrize(
    ("needs", "target", "check"),
    [
        ([("libc.so.6", "GLIBC_ABI_DT_RELR"), ("libm.so.6", "GLIBC_PRIVATE")], {"glibc": "2.35"}, "glibc"),
        ([("libstdc++.so.6", "CXXABI_1.3.15")], {"glibcxx": "3.4.30"}, "glibcxx"),
    ],
)
def test_other_symbol_versions_count(library, tmp_path, needs, target, check):
    wheel = whole_wheel(tmp_path, {MODULE: library(*needs)})
    assert (failed(wheel, **target), failed(wheel)) == ([check], [])


def test_an_executable_stack_fails_from_glibc_2_41(library, tmp_path):
    wheel = whole_wheel(tmp_path, {MODULE: library(options=("-Wl,-z,execstack",))})
    assert failed(wheel, glibc="2.41") == ["stack"]
    assert outcomes(wheel, plan_for())["stack"] == "warning"


def test_an_unusual_library_and_another_release_are_warnings(library, tmp_path):
    found = outcomes(
        whole_wheel(tmp_path, {MODULE: library("libcpuinfo.so.0")}, version="1.19.0"), plan_for()
    )
    assert found["libraries"] == found["wheel.version"] == "warning"


def test_a_version_that_the_plan_only_assumes_is_no_warning(library, tmp_path):
    wheel = whole_wheel(tmp_path, {MODULE: library()}, version="1.19.0")
    assert outcomes(wheel, replace(plan_for(), version_assumed=True))["wheel.version"] == "passed"


def test_no_code_or_mixed_code_fails(library, tmp_path):
    assert failed(whole_wheel(tmp_path, {})) == ["machine", "parts"]
    mixed = {MODULE: library(), "other.so": library(compiler="aarch64-linux-gnu-gcc")}
    assert failed(whole_wheel(tmp_path, mixed)) == ["machine", "wheel.platform"]


@pytest.mark.parametrize(
    ("tag", "target", "expected"),
    [
        ("cp310-cp310-manylinux_2_28_x86_64.manylinux_2_39_x86_64", {"glibc": "2.31"}, ["manylinux"]),
        ("cp310-cp310-manylinux_2_31_x86_64.manylinux_2_39_x86_64", {"glibc": "2.31"}, []),
        ("cp310-cp310-manylinux_2_39_x86_64", {"glibc": "2.31"}, ["wheel.platform"]),
        ("cp310-cp310-manylinux2014_x86_64", {}, ["wheel.platform", "manylinux"]),
        ("cp310-cp310-linux_aarch64", {}, ["wheel.platform"]),
        ("cp36-cp36m-linux_x86_64", {"pythons": ("3.6",)}, []),
        ("cp38-abi3-linux_x86_64", {}, []),
        ("cp311-abi3-linux_x86_64", {}, ["wheel.python"]),
        ("py3-none-linux_x86_64", {}, []),
    ],
)
def test_tags(files, tmp_path, tag, target, expected):
    assert failed(whole_wheel(tmp_path, {MODULE: files[MODULE]}, tag=tag), **target) == expected


def test_a_renamed_wheel_fails(library, tmp_path):
    module = "onnxruntime/capi/onnxruntime_pybind11_state.cpython-38-x86_64-linux-gnu.so"
    assert failed(whole_wheel(tmp_path, {module: library()})) == ["wheel.python"]


def test_a_changed_or_missing_file_fails_record(library, tmp_path):
    wheel = whole_wheel(tmp_path, {MODULE: library(), "a.py": b"1"})
    members = read_zip(wheel)
    assert outcomes(make_zip(wheel, {**members, "b.py": b""}), None)["wheel.record"] == "warning"
    assert failed(make_zip(wheel, {**members, "a.py": b"2"})) == ["wheel.record"]
    del members["a.py"]
    assert failed(make_zip(wheel, members)) == ["wheel.record"]


@pytest.mark.parametrize("absent", [None, "lib/libonnxruntime.so.1", "lib/libonnxruntime.so.1.18.0"])
def test_library_archive(library, cuda_library, tmp_path, absent):
    files = {
        **{f"include/onnxruntime_{name}.h": b"" for name in ("c_api", "cxx_api", "cxx_inline")},
        f"lib/{SHARED}": library(),
        "lib/libonnxruntime.so.1.18.0": library(soname="libonnxruntime.so.1"),
        "lib/libonnxruntime.so.1": "libonnxruntime.so.1.18.0",
        "lib/libonnxruntime_providers_cuda.so": cuda_library.read_bytes(),
    }
    files.pop(absent, None)
    found = failed(make_library(tmp_path, files), cuda="13.0", cuda_architectures=("80",))
    assert found == (["library.layout"] if absent else [])


def test_a_lone_program_skips_the_providers(library, tmp_path):
    program = tmp_path / "onnxruntime_perf_test"
    program.write_bytes(library("libonnxruntime.so.1"))
    found = outcomes(program, plan_for(**GPU))
    assert found["cuda.provider"] == found["tensorrt.provider"] == "skipped"
    assert "failed" not in found.values()


def test_a_matrix_is_judged_by_its_closest_cell(files, tmp_path):
    plans = [replace(plan_for(cuda=cuda), name=cuda) for cuda in ("12.8", "13.0", "11.8")]
    assert audit(whole_wheel(tmp_path, files), *plans).recipe == "13.0"
