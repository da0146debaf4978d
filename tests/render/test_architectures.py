"""Which architectures each CUDA file is compiled for."""

import re

import pytest
from msgspec.structs import asdict

from ortbuild.catalog.ort import kernel_families
from ortbuild.render.workspace_tools.batching.architectures import narrow
from ortbuild.render.workspace_tools.batching.includes import is_switched_off
from ortbuild.render.workspace_tools.batching.ninja_file import Step

FLASH = "contrib_ops/cuda/bert/flash_attention/flash_fwd_hdim32_fp16_sm80.cu"
FMHA = "contrib_ops/cuda/bert/cutlass_fmha/fmha_sm{}.cu".format
PLAIN = "core/providers/cuda/a.cu"
KINDS = {"": "compute_{0},sm_{0}", "real": "sm_{0}", "virtual": "compute_{0}"}


def flag(entry):
    name, _, kind = entry.partition("-")
    return f'"--generate-code=arch=compute_{name},code=[{KINDS[kind].format(name)}]"'


@pytest.fixture
def step_of(tmp_path, monkeypatch):
    monkeypatch.setenv("ORTBUILD_WORKSPACE", str(tmp_path))
    tree = tmp_path / "src/onnxruntime"

    def make(name, text="", header="", **variables):
        for path, content in {
            name: text,
            "core/common.h": '#include "inner.h"',
            "core/inner.h": header,
        }.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(content)
        return Step(["a.o"], "CUDA_COMPILER__a", [str(tree / name)], {"INCLUDES": f"-I{tree}", **variables})

    return make


@pytest.fixture
def narrowed(step_of):
    def run(name, asked, text='#include "core/common.h"', header="", flags="-O3"):
        step = step_of(name, text, header, FLAGS=" ".join([flags, *map(flag, asked.split())]))
        narrow(step, [asdict(family) for family in kernel_families()])
        assert step.variables["FLAGS"].startswith(f"{flags} ")
        return re.findall(r'"--generate-code\S+', step.variables["FLAGS"])

    return run


def flags_of(entries):
    return [flag(entry) for entry in entries.split()]


@pytest.mark.parametrize(
    ("name", "asked", "expected"),
    [
        (PLAIN, "75 86 89", "75 86"),
        (PLAIN, "86-real 89", "86"),
        (PLAIN, "86-real 89-real 90a", "86-real 90a"),
        (PLAIN, "86-real 89-virtual", "86-real 89-virtual"),
        (PLAIN, "80 89", "80 89"),
        (PLAIN, "87 89", "87 89"),
        (FLASH, "75 86 89", "86"),
        (FLASH, "72 87", "87"),
        (FLASH, "70 75", "70"),
        (FMHA(50), "53 62 72", "53 62"),
        (FMHA(70), "53 62 72", "72"),
        (FMHA(50), "75 86 89", "75"),
        (FMHA(75), "75 86 89", "75"),
        (FMHA(80), "75 80 90a 120", "80 90a 120"),
    ],
)
def test_the_architectures_of_a_file(narrowed, name, asked, expected):
    assert narrowed(name, asked) == flags_of(expected)


@pytest.mark.parametrize(("name", "expected"), [(FMHA(75), "75-real"), (FMHA(80), "86")])
def test_a_device_link_gets_no_ptx_to_compile_for_what_was_left_out(narrowed, name, expected):
    assert narrowed(name, "75 86", flags="--relocatable-device-code=true") == flags_of(expected)


@pytest.mark.parametrize(
    "header",
    ["#if __CUDA_ARCH__ >= 890", "#if __CUDA_ARCH__ == 860", "using Arch = cutlass::arch::Sm89;"],
)
def test_code_that_tells_sm_89_apart_is_compiled_for_it(narrowed, header):
    assert narrowed(PLAIN, "86 89", header=header) == flags_of("86 89")


def test_a_file_that_uses_fp8_is_compiled_for_sm_89(narrowed):
    assert narrowed(PLAIN, "86 89", text="Float8E4M3FN x;") == flags_of("86 89")


def test_comments_and_declared_types_tell_nothing(narrowed):
    header = "// fastest on sm89\n/* __CUDA_ARCH__ >= 890 */\nstruct Float8E4M3FN;\n#if __CUDA_ARCH__ >= 800"
    assert narrowed(PLAIN, "86 89", header=header) == flags_of("86")


def test_architectures_given_another_way_are_left_alone(narrowed):
    assert narrowed(FLASH, "75 86 89", flags="-gencode=arch=compute_70,code=sm_70") == flags_of("75 86 89")


@pytest.mark.parametrize(
    ("text", "defines", "expected"),
    [
        ("// A licence.\n#if USE_FLASH\nint a;\n#endif\n", "-DUSE_FLASH_2=1", True),
        ("#if USE_FLASH\nint a;\n#endif\n", "-DUSE_CUDA -DUSE_FLASH=1", False),
        ("int a;\n#if USE_FLASH\n#endif\n", "", False),
    ],
)
def test_a_file_behind_an_option_that_is_off_is_known(step_of, text, defines, expected):
    assert is_switched_off(step_of(FLASH, text, DEFINES=defines)) == expected
