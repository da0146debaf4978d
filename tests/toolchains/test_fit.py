"""The choice of a toolchain on a Debian 12 host that has no engine."""

from dataclasses import replace

import pytest

from ortbuild.build.planning import plan_build
from ortbuild.errors import HostError
from ortbuild.host import detect_host
from ortbuild.plan.planner import make_plan
from ortbuild.recipe.load import load_recipes
from ortbuild.sources import lock
from ortbuild.sources.fetcher import Fetcher
from ortbuild.support.events import Reporter
from ortbuild.toolchains import fit
from ortbuild.toolchains.choose import choose_machine
from ortbuild.toolchains.pythons import interpreter_for
from tests.plan.helpers import settings


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on PATH. It starts with gcc 12 and patch."""
    for name in ("gcc", "g++", "patch"):
        (tmp_path / name).write_text("#!/bin/sh\necho 12.2.0\n")
        (tmp_path / name).chmod(0o755)
    for name in ("CC", "CXX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    host = replace(detect_host("native"), os="debian-12", glibc="2.36", machine="x86_64", gcc=None)
    monkeypatch.setattr(fit, "detect_host", lambda *_, **__: host)
    return tmp_path


def recipe_of(text):
    name, _, rest = text.partition(" ")
    return load_recipes(name, settings(rest))[0]


def refusal(text, runner="auto"):
    with pytest.raises(HostError) as raised:
        choose_machine(recipe_of(text), runner)
    return raised.value


@pytest.mark.parametrize("text", ["cpu", "cpu gcc=12", "cpu cuda=12.4 target.cuda_home=/nowhere"])
def test_a_host_that_fits_keeps_its_toolchain(programs, text):
    host = choose_machine(recipe_of(text), "auto").host
    assert (host.toolchain, host.gcc) == ("system", "12.2.0")


@pytest.mark.parametrize(
    ("text", "removed", "reason"),
    [
        ("cpu", "g++", "No C++ compiler"),
        ("cpu", "patch", "`patch`"),
        ("cpu gcc=13", "", "asks for gcc 13"),
        ("cpu python=3.99", "", "No Python 3.99"),
        ("cpu target.manylinux=2_28", "", "too new for manylinux_2_28"),
        ("x64-cuda-12 cuda=12.1", "", "nvcc"),
        ("aarch64-debian", "", "aarch64-linux-gnu-g++"),
    ],
)
def test_conda_forge_stands_in_and_the_reason_is_kept(programs, text, removed, reason):
    if removed:
        (programs / removed).unlink()
    assert choose_machine(recipe_of(text), "auto").host.toolchain == "conda-forge"
    assert fit.planned_host(recipe_of(text), "native").toolchain == "conda-forge"
    assert "conda-forge" in fit.without_an_engine(recipe_of(text))
    assert reason in fit.without_an_engine(recipe_of(text))


def test_a_python_without_headers_fits_only_where_no_wheel_is_built(programs):
    (programs / "python3.99").write_text('#!/bin/sh\necho "$0"\necho 3.99\necho abi\n')
    (programs / "python3.99").chmod(0o755)
    assert "no headers" in fit.choose_natively(recipe_of("cpu python=3.99")).misfit.message
    assert not fit.choose_natively(recipe_of("cpu python=3.99 build.artifacts=library")).misfit


def test_a_compiler_variable_with_an_open_quote_is_named(programs, monkeypatch):
    monkeypatch.setenv("CC", "gcc")
    monkeypatch.setenv("CXX", 'g++"')
    assert "CC or CXX cannot be read" in refusal("cpu target.toolchain=system").message


def test_conda_forge_is_advised_only_where_it_can_serve(programs):
    assert "toolchain=conda-forge" in refusal("cpu gcc=13 target.toolchain=system").fix
    assert "conda-forge" not in refusal("x64-cuda-11.8 gcc=11").fix


def test_only_a_compiler_that_the_system_offers_is_advised(programs):
    assert "Install g++-11" in refusal("cpu gcc=11 target.toolchain=system").fix
    assert "g++" not in refusal("cpu gcc=14 target.toolchain=system").fix
    cross = refusal("jetson-4.5 build.cross=true gcc=7 target.toolchain=system").fix
    assert "g++" not in cross and "--runner docker" not in cross


def test_the_runner_that_has_just_failed_is_not_advised(programs):
    assert "--runner docker" not in refusal("x64-cuda-11.8 gcc=11").fix
    assert "--runner docker" in refusal("x64-cuda-11.8 gcc=11", "native").fix


@pytest.mark.parametrize(
    ("text", "runner", "advised"),
    [
        ("jetson-4.5", "auto", False),
        ("jetson-4.5", "native", False),
        ("jetson-6.2", "auto", False),
        ("jetson-6.2", "native", True),
        ("cpu platform=aarch64", "auto", True),
        ("cpu platform=aarch64 os=ubuntu-22.04", "auto", False),
    ],
)
def test_a_cross_build_is_advised_only_where_it_can_get_its_sysroot(programs, text, runner, advised):
    assert ("build.cross" in refusal(text, runner).fix) == advised


@pytest.mark.parametrize("text", ["x64-cuda-11.8", "cpu target.toolchain=system target.manylinux=2_28"])
def test_a_toolchain_that_cannot_build_is_not_promised(programs, text):
    assert fit.without_an_engine(recipe_of(text)).startswith("a build cannot start.")


def test_nvcc_alone_does_not_fit_unless_the_recipe_says_where_the_rest_is(programs, monkeypatch):
    monkeypatch.setattr(fit, "nvcc_version", lambda *_: "12.8")
    monkeypatch.setattr(fit, "find_header", lambda *_: None)
    monkeypatch.setattr("os.environ", {"PATH": str(programs)})
    recipe = f"x64-cuda-12 gcc=12 python={detect_host('native', ask_gcc=False).python}"
    assert "no cuDNN" in fit.choose_natively(recipe_of(recipe)).misfit.message
    assert not fit.choose_natively(recipe_of(f"{recipe} target.cudnn_home=/opt/dnn")).misfit


@pytest.mark.parametrize(("runner", "planned"), [("auto", "docker"), ("native", "native")])
def test_locking_without_an_engine_keeps_a_lock_for_docker(programs, runner, planned):
    recipe, file = recipe_of("cpu gcc=11"), programs / "cpu.lock"
    assert plan_build(recipe, runner, file, to_lock=True).plan.host.runner == "native"
    lock.write_lock(file, {"cpu": lock.LockedBuild(recipe={}, toolchain={"runner": "docker"}, inputs=[])})
    assert plan_build(recipe, runner, file, to_lock=True).plan.host.runner == planned


def test_a_jetpacks_sysroot_gets_the_cross_gcc_of_its_headers(programs):
    for name, version in (("{}", "14.2.0"), ("{}-12", "12.4.0")):
        for program in ("gcc", "g++"):
            path = programs / f"aarch64-linux-gnu-{name.format(program)}"
            path.write_text(f"#!/bin/sh\necho {version}\n")
            path.chmod(0o755)
    assert choose_machine(recipe_of("orin-debian"), "auto").host.gcc == "12.4.0"


def test_a_cross_build_keeps_the_hosts_gcc_where_only_python_is_missing(programs, monkeypatch):
    for program in ("gcc", "g++"):
        (programs / f"aarch64-linux-gnu-{program}").symlink_to(programs / program)
    monkeypatch.setenv("ORTBUILD_HOME", str(programs / "home"))
    recipe = recipe_of("orin-debian python=3.99")

    host = choose_machine(recipe, "auto").host

    assert (host.toolchain, host.gcc) == ("system", "12.2.0")
    with pytest.raises(HostError, match=r"No Python 3\.99 .* conda-forge could stand in"):
        interpreter_for(make_plan(recipe, host), "3.99", Fetcher(Reporter(), offline=True))
