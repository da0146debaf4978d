"""A wheel or archive that lacks a part, has one wiped, or leans on the build machine does not pass."""

import json
from importlib.resources import files as package_files

import pytest

from ortbuild.catalog.versions import parts
from ortbuild.errors import InputError
from ortbuild.verify.audit import audit
from ortbuild.verify.audit.portable_checks import policies
from ortbuild.verify.checks import failures
from tests.support.packages import make_library, make_wheel, plan_for
from tests.verify.audit.slow.conftest import whole_wheel

MODULE = "onnxruntime/capi/onnxruntime_pybind11_state.so"
CUDA, TENSORRT, SHARED = (
    f"onnxruntime/capi/libonnxruntime_providers_{name}.so" for name in ("cuda", "tensorrt", "shared")
)


def failed(path, plan=None):
    return {check.id: check.detail for check in failures(audit(path, plan).checks)}


@pytest.mark.parametrize(
    ("names", "project", "words"),
    [
        ([SHARED], "onnxruntime", "the Python binding"),
        ([MODULE, CUDA], "onnxruntime_gpu", "onnxruntime_providers_shared"),
        ([MODULE, SHARED], "onnxruntime_gpu", "which its name promises"),
        ([MODULE, SHARED, TENSORRT], "onnxruntime", "which TensorRT's needs"),
    ],
)
def test_a_wheel_without_a_part_fails_though_its_record_agrees(library, tmp_path, names, project, words):
    wheel = whole_wheel(tmp_path, dict.fromkeys(names, library()), project=project)
    assert list(failed(wheel)) == ["parts"]
    assert words in failed(wheel)["parts"]


def test_which_modules_a_wheel_needs_depends_on_its_release(library, tmp_path):
    members = {MODULE: library(), "onnxruntime/__init__.py": b""}
    assert not failed(make_wheel(tmp_path, members, version="1.4.0"))
    assert "inference_collection.py" in failed(make_wheel(tmp_path, members))["parts"]


def test_an_archive_without_a_header_or_the_bridge_fails(library, tmp_path):
    members = {
        "lib/libonnxruntime.so": library(soname="libonnxruntime.so"),
        "lib/libonnxruntime_providers_cuda.so": library(),
        "include/onnxruntime_cxx_api.h": b"",
    }
    detail = failed(make_library(tmp_path, members))["parts"]
    assert "onnxruntime_c_api.h" in detail
    assert "onnxruntime_providers_shared" in detail


@pytest.mark.parametrize(("start", "end"), [(0.5, 1), (0.25, 0.75)])
def test_a_provider_that_is_half_zeros_is_damaged(library, tmp_path, start, end):
    code = tmp_path / "code.s"
    code.write_text('.text\n.fill 400000, 1, 0x90\n.section .note.GNU-stack,""\n')
    whole = library(options=(code,))
    others = {MODULE: library(), SHARED: library()}
    assert not failed(whole_wheel(tmp_path, {**others, CUDA: whole}))
    first, last = int(len(whole) * start), int(len(whole) * end)
    with pytest.raises(InputError, match=r"providers_cuda\.so: .*(wiped|corrupt)"):
        audit(whole_wheel(tmp_path, {**others, CUDA: whole[:first] + bytes(last - first) + whole[last:]}))


@pytest.mark.parametrize(
    ("need", "oldest"),
    [
        (("libcudnn.so.9", "libcudnn.so.9"), "2_17"),
        ("libcuda.so.1", "2_17"),
        ("libmvec.so.1", "2_28"),
        (("libgcc_s.so.1", "GCC_7.0.0"), "2_28"),
        (("libstdc++.so.6", "CXXABI_1.3.13"), "2_34"),
        (("libc.so.6", "GLIBC_PRIVATE"), None),
        ("libgomp.so.1", None),
    ],
)
def test_the_manylinux_policy_of_the_recipe_or_the_tag(library, tmp_path, need, oldest):
    for name in policies():
        wheel = whole_wheel(tmp_path, {MODULE: library(need)}, tag=f"cp310-cp310-manylinux_{name}_x86_64")
        expected = [] if oldest and name >= oldest else ["manylinux"]
        assert list(failed(wheel)) == list(failed(wheel, plan_for(manylinux=name))) == expected


def test_a_recipe_with_a_policy_needs_its_tag(library, tmp_path):
    wheel = whole_wheel(tmp_path, {MODULE: library()})
    assert "tagged linux_x86_64" in failed(wheel, plan_for(manylinux="2_28"))["manylinux"]


def test_the_policies_are_auditwheels():
    theirs = package_files(pytest.importorskip("auditwheel")) / "policy/manylinux-policy.json"
    by_name = {each["name"]: each for each in json.loads(theirs.read_text())}
    for name, policy in policies().items():
        same = by_name[f"manylinux_{name}"]
        assert policy.libraries | policy.more_libraries == set(same["lib_whitelist"])
        for machine, newest in policy.newest.items():
            for family, limit in newest.items():
                numbers = [each for each in same["symbol_versions"][machine][family] if each[0].isdigit()]
                assert limit == max(numbers, key=parts, default="0")


@pytest.mark.parametrize(
    ("path", "fails"),
    [
        ("$ORIGIN:/usr/local/cuda/lib64", False),
        ("$ORIGIN:/ortbuild/build/Release", True),
        ("/home/ann/.cache/ortbuild/environments/gcc-12-glibc-2.28-0123456789abcdef/lib", True),
        ("{home}/anything", True),
    ],
)
@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_run_path_into_the_build_fails(library, tmp_path, ortbuild_home, path, fails, tags):
    module = library(options=(f"-Wl,{tags},-rpath,{path.format(home=ortbuild_home)}",))
    assert list(failed(whole_wheel(tmp_path, {MODULE: module}))) == ["runpath"] * fails
