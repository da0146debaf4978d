"""From what a recipe says of its target to a whole toolchain: the catalog supplies the rest."""

from collections.abc import Sequence
from functools import cache

from ortbuild.catalog import cuda as cuda_catalog
from ortbuild.catalog import jetpack as jetpack_catalog
from ortbuild.catalog import ort, systems
from ortbuild.catalog import tensorrt as tensorrt_catalog
from ortbuild.catalog.jetpack import JetPack
from ortbuild.catalog.portable import pypa_system
from ortbuild.catalog.systems import System
from ortbuild.catalog.versions import best, major, parts, series, within
from ortbuild.errors import InputError
from ortbuild.plan.cross import cuda_from_wheels, packaged_sysroot
from ortbuild.plan.model import WORKSPACE, Host, Machine, TargetPlan, TensorRTPlan
from ortbuild.plan.portable import ANY_LINUX, cuda_from_conda_forge, sysroot_for, uses_conda_forge
from ortbuild.plan.tensorrt import resolve_tensorrt
from ortbuild.plan.windows import toolset
from ortbuild.recipe.schema import Recipe
from ortbuild.recipe.spelling import parse_architecture, with_nearest

WINDOWS = "windows-x64"
BF16_GCC = 10  # the first that takes -march=armv8.2-a+bf16

_RPM_SYSTEMS = ("sles", "almalinux", "rocky")
_THOR, _THOR_IN_CUDA_12 = "110", "101"


def find_jetpack(platform: str) -> tuple[JetPack | None, bool]:
    """The platform's JetPack, if it is one, and whether the catalog has that very release."""
    jetpack, exact = jetpack_catalog.for_platform(platform)
    if not jetpack and platform not in ("x64", "aarch64", WINDOWS):
        raise InputError(f"{platform!r} is not a platform", 'Use "x64", "aarch64", or "jetpack-6.2".')
    return jetpack, exact


def resolve_target(recipe: Recipe, host: Host, version: str, jetpack: JetPack | None) -> TargetPlan:
    asked = recipe.target
    windows = asked.platform == WINDOWS
    machine: Machine = "aarch64" if jetpack or asked.platform == "aarch64" else "x86_64"
    cuda = _cuda(asked.cuda, ort.series_of(version), jetpack)
    conda_forge = uses_conda_forge(recipe, host) and not windows
    pypa = pypa_system(asked.manylinux) if asked.manylinux and not (asked.os or jetpack or windows) else None
    rpm = pypa or (asked.os or "").startswith(_RPM_SYSTEMS)
    libraries = "/usr" if rpm else f"/usr/lib/{machine}-linux-gnu"
    cuda_home = cuda and _cuda_home(recipe, host, cuda, jetpack)
    if cuda_home and (windows or cuda_from_wheels(recipe) or (conda_forge and not recipe.build.cross)):
        libraries = cuda_home
    tensorrt = resolve_tensorrt(recipe, version, cuda, jetpack, libraries)
    cudnn = cuda and _cudnn(asked.cudnn, version, cuda, jetpack, tensorrt.version if tensorrt else None)

    compilers = _compilers(version, cuda, machine)
    system = None if windows else _system(recipe, version, cuda, jetpack, compilers)
    if pypa and not conda_forge:
        system = pypa
    native = host.runner == "native" and not windows
    own_system = native and not (jetpack or asked.os or recipe.build.cross)
    os = asked.os or (host.os if own_system else None) or (system.name if system else "windows")
    runs_on = systems.systems().get(os) if own_system else systems.find(os)
    gcc = asked.gcc or (host.gcc if native and not conda_forge else None)
    if not gcc and jetpack and (sysroot := packaged_sysroot(recipe, os)):
        gcc = sysroot.gcc
    gcc = gcc or (_gcc(system, compilers) if system else None)
    python = host.python if native and not jetpack else _python(recipe, version, system, jetpack)
    glibc = host.glibc if own_system else runs_on.glibc if runs_on else None
    glibcxx = runs_on.glibcxx if runs_on else None
    if conda_forge and not (jetpack or asked.os or recipe.build.cross):
        os, glibc, glibcxx = ANY_LINUX, sysroot_for(recipe, host), None
    if asked.manylinux:
        glibc, glibcxx = asked.manylinux.replace("_", "."), systems.manylinux_glibcxx(asked.manylinux)
    return TargetPlan(
        platform=f"jetpack-{jetpack.version}" if jetpack and "l4t" in asked.platform else asked.platform,
        machine=machine,
        os=pypa.name if pypa else os,
        image=asked.image
        or (pypa and f"{pypa.image}_{machine}")
        or _image(recipe, system, cuda, cudnn, jetpack),
        gcc=None if windows else gcc,
        pythons=asked.python or (python,),
        glibc=glibc,
        glibcxx=glibcxx,
        jetpack=jetpack.version if jetpack else None,
        l4t=jetpack.l4t[0] if jetpack else None,
        cuda=cuda,
        cudnn=cudnn,
        cuda_home=cuda_home,
        cudnn_home=cuda and (asked.cudnn_home or libraries),
        cuda_architectures=resolve_architectures(asked.cuda_architectures, cuda, jetpack, tensorrt),
        tensorrt=tensorrt,
        manylinux=asked.manylinux,
        msvc_toolset=toolset(recipe, version, cuda) if windows else None,
    )


def _cuda(asked: str | None, needs: ort.Series, jetpack: JetPack | None) -> str | None:
    if jetpack and (not asked or within(jetpack.cuda, asked)):
        return asked if asked and len(parts(asked)) > 1 else jetpack.cuda
    if not asked or len(parts(asked)) > 1:
        return asked
    known = [each for each in (needs.cuda.default, *reversed(cuda_catalog.toolkits())) if within(each, asked)]
    return best(
        known or [f"{asked}.0"],
        lambda each: not jetpack or within(each, jetpack.cuda_upgrades),
        lambda each: within(each, needs.cuda.tested),
        lambda each: within(each, f"<={cuda_catalog.newest_by_default()}"),
    )


def _cuda_home(recipe: Recipe, host: Host, cuda: str, jetpack: JetPack | None) -> str:
    if recipe.target.cuda_home:
        return recipe.target.cuda_home
    if cuda_from_wheels(recipe) or cuda_from_conda_forge(recipe, host):
        return f"{WORKSPACE}/cuda"
    if recipe.target.platform == WINDOWS:
        return rf"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v{series(cuda)}"
    upgraded = jetpack and not within(cuda, jetpack.cuda)
    return f"/usr/local/cuda-{series(cuda)}" if upgraded else "/usr/local/cuda"


def _cudnn(asked: str | None, version: str, cuda: str, jetpack: JetPack | None, tensorrt: str | None) -> str:
    if asked and len(parts(asked)) > 1:
        return asked
    if jetpack and within(jetpack.cudnn, asked or ""):
        return jetpack.cudnn
    needs = ort.series_of(version).cudnn
    known = (cuda_catalog.toolkit(cuda).cudnn, *reversed(cuda_catalog.cudnn_releases()))
    return best(
        [each for each in known if within(each, asked or "")] or [f"{asked}.0"],
        lambda each: within(cuda, cuda_catalog.cudnn(each).cuda),
        lambda each: within(each, needs.builds),
        lambda each: within(each, needs.tested),
        lambda each: not within(tensorrt, "8") or major(each) == 8,  # TensorRT 8 links cuDNN 8
    )


@cache
def _compilers(version: str, cuda: str | None, machine: Machine) -> list[int]:
    """The gcc versions that work, or CUDA's own where none suits both it and ORT."""
    needs = ort.series_of(version).gcc
    oldest = BF16_GCC if machine == "aarch64" and ort.has(version, "aarch64_bf16") else 7
    for_ort = [gcc for gcc in range(oldest, 16) if needs.suits(str(gcc))]
    newest = cuda_catalog.toolkit(cuda).gcc if cuda else for_ort[-1]
    return [gcc for gcc in for_ort if gcc <= newest] or list(range(7, newest + 1))


def _gcc(system: System, working: list[int]) -> str:
    return str(best(working, lambda gcc: gcc == major(system.gcc), lambda gcc: gcc in system.compilers))


def _system(
    recipe: Recipe, version: str, cuda: str | None, jetpack: JetPack | None, compilers: list[int]
) -> System:
    asked = recipe.target
    if named := systems.find(asked.os or (jetpack.os if jetpack else "")):
        return named
    names = ["debian-12", *(name for name in systems.systems() if name.startswith("ubuntu"))]
    if cuda and asked.cuda_from != "wheels":
        names = list(cuda_catalog.toolkit(cuda).systems)
    python = ort.series_of(version).python
    wanted = [major(asked.gcc)] if asked.gcc else compilers
    return best(
        [systems.systems()[name] for name in names],
        lambda system: set(wanted) & set(system.compilers),
        lambda system: asked.python == (system.python,) if asked.python else python.suits(system.python),
        lambda system: not asked.python or system.name.startswith("ubuntu") or system.python in asked.python,
        lambda system: major(system.gcc) in wanted,
    )


def _python(recipe: Recipe, version: str, system: System | None, jetpack: JetPack | None) -> str:
    needs = ort.series_of(version).python
    # A wheel for a board is for the board's own Python; without a wheel, Python only runs the build.
    fixed = jetpack and "wheel" in recipe.build.artifacts
    if system and (fixed or (within(system.python, needs.builds) if jetpack else needs.suits(system.python))):
        return system.python
    return needs.default


def _image(
    recipe: Recipe, system: System | None, cuda: str | None, cudnn: str | None, jetpack: JetPack | None
) -> str:
    if jetpack or not system:
        return jetpack.image if jetpack else ""
    if recipe.target.os not in (None, system.name):
        return ":".join(str(recipe.target.os).rsplit("-", 1))
    if not cuda or not cudnn or recipe.target.cuda_from == "wheels":
        return system.image
    toolkit = cuda_catalog.toolkit(cuda)
    if not toolkit.images or system.name not in toolkit.systems:
        return system.image
    known = toolkit.version == series(cuda)
    release = cuda if len(parts(cuda)) == 3 else toolkit.release if known else f"{cuda}.0"
    # A tag names only cuDNN's major version, and from CUDA 12.4 not even that.
    flavour = "cudnn-" if within(cuda, ">=12.4") else f"cudnn{major(cudnn)}-"
    if major(cudnn) != major(toolkit.cudnn):
        flavour = ""
    return f"nvidia/cuda:{release}-{flavour}devel-{system.name.replace('-', '')}"


def resolve_architectures(
    asked: Sequence[str], cuda: str | None, jetpack: JetPack | None, tensorrt: TensorRTPlan | None
) -> tuple[str, ...]:
    named = {each if parse_architecture(each) else _architecture_of_gpu(each, cuda) for each in asked}
    if not cuda:
        return ()
    found = named or (jetpack.boards if jetpack else _usual_architectures(cuda, tensorrt))
    return tuple(sorted(found, key=lambda each: (cuda_catalog.number(each), each)))


def _architecture_of_gpu(name: str, cuda: str | None) -> str:
    found = cuda_catalog.architecture_of(name)
    if found:
        return _THOR_IN_CUDA_12 if found == _THOR and within(cuda, "12") else found
    fix = "Give its number, from `nvidia-smi --query-gpu=compute_cap --format=csv` on the target."
    if name in ("native", "all", "all-major"):
        raise InputError(f"target.cuda_architectures: {name!r} makes the wheel depend on the build host", fix)
    gpus = [gpu for names in cuda_catalog.gpus().values() for gpu in names]
    raise InputError(
        f"target.cuda_architectures: {name!r} is no GPU or board that the catalog knows",
        with_nearest(name, gpus, fix),
    )


def _usual_architectures(cuda: str, tensorrt: TensorRTPlan | None) -> list[str]:
    known = [each for each in cuda_catalog.default_architectures() if cuda_catalog.toolkit(cuda).knows(each)]
    supported = tensorrt_catalog.release(tensorrt.version).architectures if tensorrt else ""
    return [each for each in known if within(each, supported)] or known
