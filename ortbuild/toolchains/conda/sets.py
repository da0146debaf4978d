"""The packages that a plan takes from conda-forge."""

from ortbuild.catalog.portable import conda_forge
from ortbuild.catalog.versions import major, parts, series
from ortbuild.plan.model import Plan
from ortbuild.plan.portable import cuda_from_conda_forge, sysroot_for
from ortbuild.toolchains.conda.packages import PackageSet

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_CROSS_HOST_GCC = "12"


def all_sets(plan: Plan) -> list[PackageSet]:
    pythons = (python_set(plan, python) for python in plan.target.pythons)
    return [each for each in (compiler_set(plan), cross_compiler_set(plan), cuda_set(plan), *pythons) if each]


def compiler_set(plan: Plan) -> PackageSet:
    """The host's compiler. A cross build needs it too, for protoc, but of no particular version."""
    gcc = _CROSS_HOST_GCC if plan.recipe.build.cross else plan.target.gcc
    subdir, sysroot = SUBDIRS[plan.host.machine], sysroot_for(plan.recipe, plan.host, plan.target.glibc)
    specs = (f"gxx_impl_{subdir} {gcc}.*", f"sysroot_{subdir} {sysroot}.*", "patch")
    return PackageSet(f"gcc-{gcc}-glibc-{sysroot}", specs, max(sysroot, _glibc(plan), key=parts))


def cross_compiler_set(plan: Plan) -> PackageSet | None:
    machine, gcc = plan.target.machine, plan.target.gcc
    if not plan.recipe.build.cross:
        return None
    return PackageSet(f"gcc-{gcc}-{machine}", (f"gxx_impl_{SUBDIRS[machine]} {gcc}.*",), _glibc(plan))


def cuda_set(plan: Plan) -> PackageSet | None:
    cuda, cudnn = plan.target.cuda, plan.target.cudnn
    if not (cuda and cudnn and cuda_from_conda_forge(plan.recipe, plan.host)):
        return None
    toolkit = (f"cuda-version {series(cuda)}.*", *conda_forge().cuda_packages)
    if plan.recipe.target.cudnn_home:
        return PackageSet(f"cuda-{series(cuda)}", toolkit, _glibc(plan))
    # The channel has skipped releases of cuDNN. Where the recipe names none, a later one serves.
    stated = len(parts(plan.recipe.target.cudnn or "")) > 1
    looser = () if stated else (*toolkit, f"cudnn >={cudnn},<{major(cudnn) + 1}")
    return PackageSet(
        f"cuda-{series(cuda)}-cudnn-{cudnn}", (*toolkit, f"cudnn {cudnn}.*"), _glibc(plan), looser
    )


def python_set(plan: Plan, python: str) -> PackageSet:
    return PackageSet(
        f"python-{python}", (f"python {series(python)}.* {_python_build(python)}", "libxcrypt"), _glibc(plan)
    )


def target_python_set(plan: Plan, python: str) -> PackageSet:
    """For a cross build whose sysroot has another Python."""
    machine = plan.target.machine
    own = python_set(plan, python)
    return PackageSet(
        f"{own.name}-{machine}", own.specs, conda_forge().usual_sysroot, subdir=SUBDIRS[machine]
    )


def nvcc_set(plan: Plan) -> PackageSet:
    """The programs alone, for a cross build whose headers and libraries come from wheels."""
    cuda = series(plan.target.cuda or "")
    return PackageSet(
        f"nvcc-{cuda}", (f"cuda-version {cuda}.*", "cuda-nvcc-tools", "cuda-nvvm-impl"), _glibc(plan)
    )


def _python_build(python: str) -> str:
    """Build strings end in the kind of interpreter: the same version can also be PyPy, or free-threaded."""
    return f"*_cp{python.replace('.', '')}" if parts(python) >= (3, 13) else "*_cpython"


def program_set(plan: Plan, name: str) -> PackageSet:
    """ccache or git, for a host that lacks it."""
    return PackageSet(name, (name,), _glibc(plan))


def _glibc(plan: Plan) -> str:
    """Programs are chosen to run on older hosts than this one, so that a lock serves there too."""
    return min(filter(None, (plan.host.glibc, conda_forge().usual_sysroot)), key=parts)
