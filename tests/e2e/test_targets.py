"""Shipped recipes and other targets, against stand-ins for NVIDIA's images and libraries."""

import hashlib
import json
import subprocess
import zipfile

import pytest

from ortbuild.host import detect_host
from ortbuild.plan.planner import make_plan
from ortbuild.recipe.load import load_recipes
from tests.e2e.project import editions
from tests.support.cuda import nvcc, tool  # noqa: F401
from tests.support.l4t import COMMAND_ON_X64, l4t_image  # noqa: F401
from tests.support.miniature import Miniature, dependency, git, traps
from tests.support.miniature.toolkit import toolkit_image, with_quick_pip

PARSER_COMMIT = "bacfaaa951653cd4e72efe727a543567cb38f7de"
PARSER_SHA1 = "26434329612e804164ab7baa6ae629ada56c1b26"


def seen_by(built):
    """The setuptools of Python 3.6 puts the package in the wheel's `.data/purelib`."""
    with zipfile.ZipFile(built.wheel) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("onnxruntime/seen.json"))
        return json.loads(wheel.read(name))


def only_call(built):
    """build.sh's flags as {flag: [values]}, and its CMake defines."""
    (call,) = seen_by(built)["calls"]
    flags = {}
    for argument in call:
        if argument.startswith("--"):
            assert argument not in flags
            values = flags[argument] = []
        else:
            values.append(argument)
    return flags, dict(define.split("=", 1) for define in flags.pop("--cmake_extra_defines"))


def test_jetson_4_5_with_the_boards_gcc_python_and_pip(project, in_docker, l4t_image, tmp_path, monkeypatch):  # noqa: F811
    """The shipped recipe with only its source replaced, on x64."""
    miniature = traps.with_all(Miniature(project.forge, "1.7.0").with_record())
    project.command = COMMAND_ON_X64
    project.recipe = {"extends": "jetson-4.5", "ort": miniature.as_repository(tmp_path / "repositories")}
    mirror = tmp_path / "github/pybind/pybind11.git"
    git(mirror, "tag", "v2.6.1", dependency("pybind11").commit(mirror))
    monkeypatch.setenv("ORTBUILD_URL_REWRITES", f"https://github.com/={tmp_path.as_uri()}/github/")

    built = project.build()

    flags, defines = only_call(built)
    assert flags.pop("--parallel")[0].isdigit()
    assert flags == {
        "--build_dir": ["/ortbuild/build"],
        "--config": ["Release"],
        "--update": [],
        "--build": [],
        "--skip_tests": [],
        "--skip_submodule_sync": [],
        "--cmake_generator": ["Ninja"],
        "--build_wheel": [],
        "--build_shared_lib": [],
        "--use_cuda": [],
        "--cuda_home": ["/usr/local/cuda"],
        "--cudnn_home": ["/usr/lib/aarch64-linux-gnu"],
    }
    assert defines["CMAKE_CUDA_ARCHITECTURES"] == "53;62;72"
    assert (defines["onnxruntime_BUILD_UNIT_TESTS"], defines["onnxruntime_DEV_MODE"]) == ("ON", "OFF")
    assert seen_by(built)["deps_txt"] is None
    assert built.wheel.match("onnxruntime_gpu-1.7.0+jetpack45.cu102.*-cp36-cp36m-linux_x86_64.whl")
    assert built.path("*.tar.gz").exists()
    perf_test = subprocess.check_output([built.path("onnxruntime_perf_test*")], text=True)
    assert perf_test == "onnxruntime_perf_test 1.7.0\n"
    toolchain = built.manifest["toolchain"]["details"]
    assert (toolchain["base_image"], toolchain["gcc"]) == (l4t_image, "7.5.0")
    assert toolchain["python3.6:pip"] == "21.3.1"
    assert {"package:cuda-toolkit-10-2", "package:libcudnn8-dev"} <= toolchain.keys()
    assert "Successfully uninstalled pip-9.0.1" in built.log
    assert "healed onnxruntime_providers_0.cc" in built.log
    assert "onnxruntime/core/graph/printing.cc" in built.manifest["unity"]["excluded"]
    assert built.manifest["audit"]["sass"] == ["53", "62", "72"]
    assert (built.checks["cpu.conv"], built.checks["cuda.conv"]) == ("passed", "skipped")
    assert built.manifest["gpu"] == "not run on a GPU"


@pytest.mark.thorough
def test_an_aarch64_build_under_emulation(
    project, in_docker, debian_image, aarch64_image, emulation, tmp_path
):
    project.recipe["target"]["platform"] = "aarch64"
    plan = make_plan(*load_recipes(str(project.folder / project.write_recipe())), detect_host())
    requirements = [*plan.tools, *plan.python_packages["3.11"]]
    image = with_quick_pip(in_docker, aarch64_image, debian_image, requirements, tmp_path / "wheels")
    project.recipe["target"]["image"] = image

    built = project.build()

    assert built.wheel.match("*-cp311-cp311-linux_aarch64.whl")
    assert built.checks["cpu.conv"] == "passed"
    assert "emulation" in built.stderr


def test_the_pinned_parser_of_an_oss_recipe_reaches_the_build(project, in_docker, debian_image):
    versions = {"cuda": "11.8", "cudart": "11.0", "cudnn": "8", "tensorrt": "8.6"}
    image = toolkit_image(in_docker, debian_image, "x86_64-linux-gnu", **versions)
    gcc_11 = "RUN ln -s /usr/bin/gcc /usr/local/bin/gcc-11 && ln -s /usr/bin/g++ /usr/local/bin/g++-11"
    project.miniature = Miniature(project.forge, "1.17.3").with_record()
    project.recipe = {
        "extends": "x64-tensorrt-8.6-oss",
        "target": {"image": in_docker.derive(f"{image}-gcc-11", image, {}, gcc_11), "python": "3.11"},
        "deps": {"eigen": {"path": str(dependency("eigen").write(project.folder / "eigen"))}},
    }
    parser = dependency("onnx_tensorrt").replace("ModelImporter.cpp", "stock", "pinned").zipped("parser")
    project.forge.publish(f"onnx-tensorrt/archive/{PARSER_COMMIT}.zip", parser)
    sha1 = hashlib.sha1(parser).hexdigest()

    assert PARSER_SHA1 in project.build(expect=4).error  # our parser is not NVIDIA's

    built = project.build("--set", f"tensorrt.sha1={sha1}")

    flags, defines = only_call(built)
    assert {"--use_cuda", "--use_tensorrt", "--use_tensorrt_oss_parser", "--allow_running_as_root"} <= {
        *flags
    }
    assert flags["--tensorrt_home"] == ["/usr/lib/x86_64-linux-gnu"]
    assert defines["CMAKE_CUDA_ARCHITECTURES"] == "75;86;89"
    assert defines["onnxruntime_USE_FULL_PROTOBUF"] == "ON"
    assert defines["CUDA_INCLUDE_DIR"] == "/usr/local/cuda/include"
    seen, shipped = built.seen["deps_txt"].splitlines(), project.miniature.tree["cmake/deps.txt"].splitlines()
    assert f"onnx_tensorrt;/ortbuild/deps/onnx_tensorrt.zip;{sha1}" in seen
    assert (seen[0], seen[-1], len(seen)) == (shipped[0], shipped[-1], len(shipped))
    assert editions(built.wheel)["parser"] == "pinned"
    assert (built.checks["tensorrt.parser"], built.checks["tensorrt.detection"]) == ("passed", "skipped")


def test_a_cross_build_gives_an_aarch64_wheel(project):
    tool("aarch64-linux-gnu-g++")
    project.recipe["target"] = {"platform": "aarch64", "os": "debian-12", "python": "3.11"}
    project.recipe["build"]["cross"] = True
    traps.with_all(project.miniature)

    built = project.build()

    assert built.wheel.match("*-cp311-cp311-linux_aarch64.whl")
    assert built.manifest["audit"]["machine"] == "aarch64"
    assert "libprotoc, in miniature" in built.log
    assert traps.CULPRIT in built.manifest["unity"]["excluded"]
    assert "undefined symbol: int onnxruntime::Top<float>()" in built.log
