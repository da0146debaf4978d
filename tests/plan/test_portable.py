import pytest

from ortbuild.plan.portable import sysroot_for
from tests.plan.helpers import assert_every_fix_clears, ids, plan_for

CONDA = "target.toolchain=conda-forge"
NATIVE = {"runner": "native", "os": "debian-12", "glibc": "2.36", "gcc": "12.2.0"}


@pytest.mark.parametrize("text", ["", "target.manylinux=2_28", "cuda=12.8 ort=1.22.1"])
def test_nothing_of_the_host_reaches_the_target(text):
    here = plan_for(f"{CONDA} {text}", **NATIVE)
    there = plan_for(
        text, runner="native", toolchain="conda-forge", os="debian-13", glibc="2.41", gcc="14.2.0"
    )
    assert here.target == there.target
    assert here.target.glibc == "2.28"
    assert not here.findings


@pytest.mark.parametrize(
    ("text", "host", "sysroot"),
    [
        ("", "2.41", "2.28"),
        ("", "2.27", "2.17"),
        ("os=ubuntu-18.04", "2.41", "2.17"),
        ("target.manylinux=2_17", "2.41", "2.17"),
        ("target.manylinux=2_34", "2.41", "2.34"),
        ("target.manylinux=2_34", "2.31", "2.28"),
    ],
)
def test_the_sysroot_is_no_newer_than_the_target_or_the_host(text, host, sysroot):
    plan = plan_for(f"{CONDA} {text}", **NATIVE | {"glibc": host})
    assert sysroot_for(plan.recipe, plan.host, plan.target.glibc) == sysroot
    assert not plan.findings


def test_a_toolkit_that_the_recipe_names_is_kept():
    target = plan_for(f"{CONDA} ort=1.18.0 cuda=11.8 target.cuda_home=/opt/cuda").target
    assert target.cuda_home == target.cudnn_home == "/opt/cuda"


@pytest.mark.parametrize("text", ["ort=1.18.0 cuda=11.8", "cuda=12.4 trt=10.4", "platform=jetpack-6.2"])
def test_what_conda_forge_lacks_is_refused_with_a_way_out(text):
    assert ids(plan_for(f"{CONDA} {text}"), "error") == {"conda-forge"}
    assert_every_fix_clears(f"{CONDA} {text}")


def test_in_docker_a_policy_takes_pypas_image_with_its_compiler():
    target = plan_for("target.manylinux=2_28 platform=aarch64").target
    assert (target.image, target.gcc) == ("quay.io/pypa/manylinux_2_28_aarch64", "14")
    assert not plan_for("target.manylinux=2_28 cuda=12.8").refused


@pytest.mark.parametrize(
    ("text", "host"), [("", NATIVE), ("os=debian-12", {}), ("platform=aarch64 build.cross=true", NATIVE)]
)
def test_a_policy_that_the_build_cannot_meet_is_refused(text, host):
    assert ids(plan_for(f"target.manylinux=2_28 {text}", **host), "error") == {"manylinux"}
    assert not plan_for("target.manylinux=2_28 os=rocky-8").refused


def test_a_policy_that_the_named_system_could_not_install_is_refused():
    assert ids(plan_for(f"{CONDA} os=debian-11 target.manylinux=2_34", **NATIVE), "error") == {"manylinux"}
    assert not plan_for(f"{CONDA} os=debian-11 target.manylinux=2_28", **NATIVE).refused


@pytest.mark.parametrize(("text", "way"), [("", "toolchain=conda-forge"), ("ort=1.18.0 cuda=11.8", "docker")])
def test_a_host_too_new_for_the_policy_is_sent_only_to_what_can_serve(text, way):
    findings = plan_for(f"target.manylinux=2_28 {text}", **NATIVE).errors
    assert [way in each.fix for each in findings if each.id == "manylinux"] == [True]
