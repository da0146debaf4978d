"""Builds with a real nvcc."""

import subprocess
from pathlib import Path

import pytest

from tests.support.cuda import cuobjdump, nvcc, tool  # noqa: F401
from tests.support.miniature import Miniature
from tests.support.miniature.toolkit import stub_library

FLASH = "onnxruntime/core/providers/cuda/bert/flash_attention/flash_fwd_hdim32_fp16_sm80.cu"
CAST = "onnxruntime/core/providers/cuda/tensor/cast_op.cu"


@pytest.fixture
def on_x64(project, nvcc, tmp_path):  # noqa: F811
    subprocess.run(stub_library("cudnn", "9", "cudnn/lib"), shell=True, cwd=tmp_path, check=True)
    toolkit = nvcc.parent.parent if (nvcc.parent.parent / "nvvm").exists() else "/usr/local/cuda"
    project.recipe["waive"] = ["ort-cuda"]
    project.recipe["target"] |= {
        "cuda": "13.0",
        "cuda_home": str(toolkit),
        "cudnn_home": str(tmp_path / "cudnn"),
    }


def test_kernels_are_batched_and_compiled_for_the_architectures_asked(project, on_x64):
    project.miniature = Miniature(project.forge, "1.24.1")
    project.recipe["target"]["cuda_architectures"] = ["86-real", "89-virtual"]

    built = project.build()

    audit = built.manifest["audit"]
    assert (audit["sass"], audit["ptx"]) == (["86"], ["89"])
    assert "libcudart.so.13" in audit["needs"]
    assert {name for name in built.compiled if name.endswith(".cu")} == {"onnxruntime_providers_cuda_0.cu"}
    assert built.checks["cpu.conv"] == "passed"


@pytest.mark.parametrize("device_link", [False, True])
def test_each_gpu_gets_the_kernels_that_it_runs(project, on_x64, cuobjdump, device_link):  # noqa: F811
    project.miniature = Miniature(project.forge, "1.21.0")
    project.recipe["target"]["cuda_architectures"] = [75, 86, 89]
    tree = project.miniature.tree
    tree["onnxruntime/cute/tensor.hpp"] = ""
    kernel = "__global__ void {0}() {{}}\nvoid run_{0}() {{ {0}<<<1, 1>>>(); }}\n".format
    tree[FLASH] = "#include <cute/tensor.hpp>\n" + kernel("flash_fwd_kernel")
    tree[CAST] = "struct Float8E4M3FN;\n" + kernel("Cast")
    if device_link:  # as upstream from CUDA 12.8
        tree["cmake/traps.cmake"] = """
            target_compile_options(onnxruntime_providers_cuda
              PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--relocatable-device-code=true>)
            set_target_properties(onnxruntime_providers_cuda PROPERTIES CUDA_SEPARABLE_COMPILATION ON)"""

    built = project.build()

    def architectures(name):
        (compiled,) = Path(built.builds[0]["log"]).parent.glob(f"root/build/Release/**/{name}.o")
        listing = subprocess.check_output([cuobjdump, "--list-elf", compiled], text=True)
        return [line.rpartition("sm_")[2].partition(".")[0] for line in listing.splitlines()]

    assert architectures("flash_fwd_*.cu") == ["86"]
    assert architectures("cast_op.cu") == ["75", "86", "89"]
    assert architectures("onnxruntime_providers_cuda_0.cu") == ["75", "86"]
    checks = [check for check in built.manifest["audit"]["checks"] if check["id"].startswith("cuda.sm_")]
    assert [(check["status"], check.get("warning", False)) for check in checks] == [("passed", False)] * 3


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("jetpack", "version", "python", "gpu", "runtime"),
    [
        ("6.2", "1.21.0", "cp310", "87", "libcudart.so.12"),
        ("7.1", "1.24.1", "cp312", "110", "libcudart.so.13"),
    ],
)
def test_a_cross_build_for_a_jetson_needs_no_image(
    project, monkeypatch, tmp_path, jetpack, version, python, gpu, runtime
):
    tool("aarch64-linux-gnu-g++")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))  # A laptop seldom has the board's Python.
    project.miniature = Miniature(project.forge, version)
    project.recipe["target"] = {"platform": f"jetpack-{jetpack}"}
    project.recipe["build"]["cross"] = True

    built = project.build()

    audit = built.manifest["audit"]
    assert built.wheel.match(f"*-{python}-{python}-linux_aarch64.whl")
    assert (audit["machine"], audit["sass"]) == ("aarch64", [gpu])
    assert "Debian" in built.manifest["toolchain"]["details"]["compiler"]
    assert {runtime, "libcudnn.so.9"} <= set(audit["needs"])
    assert built.checks["cpu.conv"] == "passed"
