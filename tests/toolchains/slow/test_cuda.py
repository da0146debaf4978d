"""The driver stub of the toolkit made from wheels, with NVIDIA's own cuda.h."""

import re
import subprocess

import pytest

from ortbuild.toolchains.cuda_wheels import add_driver_stub
from ortbuild.verify.audit import audit
from tests.support.cuda import cuda_headers, tool  # noqa: F401

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(provider C CXX)
find_package(CUDAToolkit REQUIRED)
add_library(provider SHARED provider.c)
target_link_libraries(provider PRIVATE CUDA::cuda_driver -Wl,--no-undefined)
add_library(per_thread SHARED provider.c)
target_compile_definitions(per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
target_link_libraries(per_thread PRIVATE CUDA::cuda_driver -Wl,--no-undefined)
"""


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_cmake_finds_it_and_every_function_links(machine, cuda_headers, tmp_path):  # noqa: F811
    compiler, toolkit = tool(f"{machine}-linux-gnu-gcc"), tmp_path / "cuda"
    (toolkit / "lib").mkdir(parents=True)
    (toolkit / "lib64").symlink_to("lib")
    (toolkit / "lib/libcudart.so").touch()
    (toolkit / "include").symlink_to(cuda_headers)
    (toolkit / "version.txt").write_text("CUDA Version 13.0.88")
    add_driver_stub(toolkit, str(compiler))

    # The compiler lists the functions, and resolves the macros that rename them.
    declared = subprocess.check_output([compiler, "-E", "-P", toolkit / "include/cuda.h"], text=True)
    functions = {re.sub(r"_v\d$", "", name) for name in re.findall(r"\bCUresult\s+(cu\w+)\s*\(", declared)}
    assert len(functions) > 400
    table = ", ".join(f"(void*){name}" for name in sorted(functions))
    (tmp_path / "provider.c").write_text(f"#include <cuda.h>\nvoid* used[] = {{{table}}};\n")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    defines = {
        "CMAKE_C_COMPILER": compiler,
        "CMAKE_CXX_COMPILER": tool(f"{machine}-linux-gnu-g++"),
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": machine,
        "CUDAToolkit_ROOT": toolkit,
    }
    options = [f"-D{name}={value}" for name, value in defines.items()]
    subprocess.run([tool("cmake"), "-B", "b", *options], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", "b"], cwd=tmp_path, check=True)

    facts = audit(tmp_path / "b/libprovider.so", None).to_json()
    assert facts["machine"] == machine
    assert "libcuda.so.1" in facts["needs"]
    assert not list(toolkit.rglob("libcuda.so.*"))
