import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ortbuild.errors import InputError
from ortbuild.plan.model import TensorRTPlan
from ortbuild.recipe.load import shipped_names
from ortbuild.recipe.schema import TensorRT
from ortbuild.render.folder import rendered_files, write_folder
from ortbuild.support.events import Reporter
from tests.runners.support import HOSTILE, planned, small_plan
from tests.sources.makers import write
from tests.support.engine import lacking

SLES = ["target.os=sles-15.4", "tensorrt.archive=https://example.com/t.tar.gz", f"tensorrt.sha256={'a' * 64}"]
FROM_AN_IMAGE = ["build.cross=false", "target.cuda_from=installed", "target.toolchain=auto"]
VARIANTS = [
    ("jetson-4.5", ["build.artifacts=wheel,library,image"]),
    ("x64-tensorrt-8.6-oss", SLES),
    ("x64-tensorrt-8.6-oss", [f"tensorrt.archive={__file__}"]),
    ("jetson-5.1", ["target.cuda=11.8"]),
    ("cpu", ['target.python=["3.10", "3.13"]', "target.image=example.com:5000/base"]),
]


def tool(name):
    found = shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return found or lacking(f"no {name}")


def render(plan, folder):
    write_folder(rendered_files(plan, Reporter()), folder)
    return folder


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Every shipped recipe, other toolchains, and hostile values."""
    plans = [planned(name, FROM_AN_IMAGE) for name in shipped_names()]
    plans += [planned(name, settings) for name, settings in VARIANTS]
    odd = f"/opt/{HOSTILE}"
    tensorrt = TensorRTPlan("8.6", odd, "builtin")
    plans.append(
        small_plan(
            tensorrt_table=TensorRT(home=odd), cuda="11.8", cudnn="8.9", cuda_home=odd, tensorrt=tensorrt
        )
    )
    return [render(plan, tmp_path_factory.mktemp(plan.name)) for plan in plans]


def distinct(folders, pattern):
    return list({path.read_bytes(): path for folder in folders for path in folder.rglob(pattern)}.values())


@pytest.mark.parametrize(("linter", "pattern"), [("hadolint", "Dockerfile"), ("shellcheck", "*.sh")])
def test_linters_pass(everything, linter, pattern):
    files = distinct(everything, pattern)
    assert len(files) > 10
    done = subprocess.run([tool(linter), *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("name", "settings", "script", "line"),
    [
        ("jetson-4.5", ["target.platform=jetpack-4.3"], "cuda.sh", "add_l4t_repository r32 common t210\n"),
        ("jetson-4.5", [], "cuda.sh", "add_l4t_repository r32.5 common t210\n"),
        ("jetson-4.6", [], "cuda.sh", "add_l4t_repository r32.6 common\n"),
        ("x64-cuda-10.2", [], "python.sh", "make_environment 3.6 21.3.1 numpy"),
        ("jetson-5.1", [], "python.sh", "make_environment 3.8 25.0.1 numpy"),
        ("jetson-4.2.1", [], "cuda.sh", "no apt repository for this JetPack"),
        ("jetson-7.1", [], "cuda.sh", "add_l4t_repository r38.4"),
        ("jetson-5.1", ["target.cuda=11.8"], "cuda.sh", "add_cuda_repository arm64"),
        ("x64-cuda-10.2", [], "cuda.sh", "install_matching 10.2.2"),
        ("x64-tensorrt-8.6-oss", [], "tensorrt.sh", "install_matching 8.6 11.8"),
        ("x64-tensorrt-8.6-oss", SLES, "tensorrt.sh", f'verify "$archive" {"a" * 64}'),
        ("x64-tensorrt-8.6-oss", SLES, "cuda.sh", "cudnn-linux-x86_64-8.9.7.29_cuda"),
    ],
)
def test_each_target_takes_its_libraries_from_the_right_place(name, settings, script, line):
    assert line in rendered_files(planned(name, settings), Reporter())[f"toolchain/{script}"]


@pytest.mark.parametrize("image", ["debian\nRUN touch pwned", "$HOME", "a b", "--platform=x"])
def test_an_image_name_cannot_hold_instructions(image):
    with pytest.raises(InputError, match="not the name of an image"):
        rendered_files(small_plan(image), Reporter())


def test_the_command_replaces_only_its_own_files(ortbuild, tmp_path):
    write(tmp_path / "out", {"notes.txt": "mine"})
    assert ortbuild("render", "jetson-4.5-tensorrt", "-o", "out").code == 0
    again = ortbuild("render", "cpu-debian", "-o", "out", "--json")
    written = {
        path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*") if path.is_file()
    }
    assert written == {"notes.txt", *again.json["builds"][0]["files"]}
    assert any(name.endswith("no-example-models.patch") for name in written)

    write(tmp_path / "project", {"Dockerfile": "mine"})
    refused = ortbuild("render", "cpu", "-o", "project")
    assert (refused.code, (tmp_path / "project/Dockerfile").read_text()) == (2, "mine")


def test_a_matrix_gets_a_folder_for_each_build(ortbuild, tmp_path):
    write(tmp_path, {"m.toml": 'extends = "cpu"\n[matrix]\n"build.config" = ["Release", "Debug"]\n'})
    assert ortbuild("render", "m.toml", "-o", "out").code == 0
    assert len(list(tmp_path.glob("out/*/Dockerfile"))) == 2


def test_a_refused_recipe_writes_nothing(ortbuild, tmp_path):
    done = ortbuild("render", "jetson-4.5", "--set", "ort.version=1.20.1", "-o", "out", "--json")
    assert (done.code, done.json["error"]["exit_code"]) == (3, 3)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "image"), [("cuda-debian", "nvidia/cuda:13.0"), ("aarch64-debian", "debian:12")]
)
def test_a_recipe_for_the_native_runner_renders_with_an_image(ortbuild, tmp_path, name, image):
    done = ortbuild("render", name, "-o", "out")
    assert done.code == 0
    assert "warning: rendering with" in done.stderr
    assert f"FROM {image}" in (tmp_path / "out/Dockerfile").read_text()


@pytest.mark.parametrize(("name", "batch"), [("cpu", 24), ("jetson-4.5", 6), ("x64-cuda-12", 24)])
def test_every_release_is_rendered_with_its_batches(name, batch):
    files = rendered_files(planned(name, []), Reporter())
    assert json.loads(files["tools/batching.json"])["size"] == batch


def test_a_native_toolchain_has_no_dockerfile():
    with pytest.raises(InputError, match="has no Dockerfile"):
        rendered_files(small_plan(asked={"cuda_from": "wheels"}), Reporter())
