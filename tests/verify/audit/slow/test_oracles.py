"""Our readers against cuobjdump and readelf."""

import subprocess

import pytest

from ortbuild.verify.audit import audit
from tests.support.cuda import tool
from tests.verify.audit.slow.oracles import listed_by_cuobjdump, listed_by_readelf, newest

COMPRESS_ALL = "-Xfatbin=-compress-all"


@pytest.mark.parametrize(
    ("options", "sass", "ptx"),
    [
        ([COMPRESS_ALL, "--compress-mode=speed", "-arch=sm_90a"], ["90a"], ["90", "90a"]),
        (
            [
                *(COMPRESS_ALL, "--compress-mode=size"),
                "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]",
                "-gencode=arch=compute_120f,code=sm_121",
            ],
            ["100f", "121f"],
            ["100f"],
        ),
        (
            [COMPRESS_ALL, "--compress-mode=balance", "-rdc=true", "-gencode=arch=compute_87,code=sm_87"],
            ["87"],
            [],
        ),
        (["-gencode=arch=compute_75,code=compute_75"], [], ["75"]),
        (["-rdc=true", "-gencode=arch=compute_86,code=[sm_86,compute_86]"], ["86"], ["86"]),
    ],
)
def test_architectures_agree_with_cuobjdump(compile_cuda, cuobjdump, options, sass, ptx):
    path = compile_cuda(*options)
    facts = audit(path, None).to_json()
    assert (set(facts["sass"]), set(facts["ptx"]), True) == listed_by_cuobjdump(cuobjdump, path)
    assert (facts["sass"], facts["ptx"]) == (sass, ptx)


def test_uncompressed_images_agree_with_cuobjdump(cuda_library, cuobjdump):
    facts = audit(cuda_library, None).to_json()
    assert (facts["sass"], facts["ptx"]) == (["80", "90a"], ["80"])
    assert listed_by_cuobjdump(cuobjdump, cuda_library) == ({"80", "90a"}, {"80"}, True)


@pytest.mark.parametrize(("compiler", "machine"), [("g++", "x86_64"), ("aarch64-linux-gnu-g++", "aarch64")])
def test_a_program_agrees_with_readelf(tmp_path, compiler, machine):
    program = tmp_path / "onnxruntime_perf_test"
    source = (
        '#include <cstdio>\nint main(int n, char**) { int* p = new int[n]; std::printf("%p", p); throw n; }'
    )
    subprocess.run([tool(compiler), "-xc++", "-", "-o", program], input=source, text=True, check=True)
    needs, versions = listed_by_readelf(program)
    facts = audit(program, None).to_json()
    assert (facts["kind"], facts["machine"], facts["needs"]) == ("binary", machine, sorted(needs))
    assert facts["glibc"] == newest("GLIBC", versions) is not None
    assert facts["glibcxx"] == newest("GLIBCXX", versions) is not None
