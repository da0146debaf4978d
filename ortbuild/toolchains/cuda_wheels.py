"""A CUDA toolkit that is put together from NVIDIA's wheels."""

import re
import shutil
from pathlib import Path

from ortbuild.catalog.cuda import WheelToolkit, wheel_toolkit, whole_in_wheels
from ortbuild.catalog.versions import major
from ortbuild.errors import HostError
from ortbuild.plan.cross import assembles_jetpack
from ortbuild.recipe.schema import Dependency
from ortbuild.sources.layout.trees import remove
from ortbuild.support.processes import output_of
from ortbuild.toolchains.base import Installation, Toolchain, made_once, unpack_over
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.sets import nvcc_set

_DRIVER_FUNCTION = re.compile(r"\bCUDAAPI\s+(cu\w+)|^\s*#\s*define\s+cu\w+\s+(cu\w+)", re.MULTILINE)
_PER_THREAD_FUNCTION = re.compile(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)")
# conda-forge's own points into its folder for the host's headers and libraries.
_PROFILE = """TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


class CudaWheels(Toolchain):
    """A CUDA toolkit with cuDNN, put together from NVIDIA's wheels."""

    def fetch(self) -> list[Path]:
        plan, toolkit = self.plan, self._toolkit
        files = channel.download(nvcc_set(plan), self.fetcher) if toolkit.nvcc_from_conda_forge else []
        for wheel in toolkit.wheels_with(plan.target.cudnn or ""):
            machine = plan.host.machine if wheel.runs_on_host else plan.target.machine
            source = Dependency(pypi=wheel.name, version=wheel.version, sha256=wheel.sha256[machine])
            files.append(self.fetcher.file(source, architecture=machine))
        return files

    def install(self, installation: Installation) -> None:
        files = self.fetch()

        def create(folder: Path) -> None:
            self.fetcher.reporter.output("Unpacking the CUDA toolkit")
            for wheel in (file for file in files if file.suffix == ".whl"):
                unpack_over(wheel, folder, f"nvidia/{self._folder_in(wheel)}")
            if self._toolkit.nvcc_from_conda_forge:
                _add_nvcc(folder, channel.folder_of(nvcc_set(self.plan), self.fetcher, lambda _: None))
            # An installed toolkit has these links, which a wheel cannot hold.
            (folder / "lib64").symlink_to("lib")
            for library in sorted(folder.glob("lib/*.so.*")):
                link = library.with_name(library.name.partition(".so.")[0] + ".so")
                if not link.exists():
                    link.symlink_to(library.name)
            for program in [*folder.glob("bin/*"), *folder.glob("nvvm/bin/*")]:
                program.chmod(0o755)
            add_driver_stub(folder, installation.located(installation.environment["CC"]))

        installation.links["cuda"] = made_once("cuda", [*files, "with a driver stub"], create)
        installation.facts["cuda wheels"] = [file.name for file in files]

    @property
    def _toolkit(self) -> WheelToolkit:
        cuda = self.plan.target.cuda
        toolkit = wheel_toolkit(cuda or "")
        if not toolkit or (toolkit.nvcc_from_conda_forge and not assembles_jetpack(self.plan.recipe)):
            known = " or ".join(whole_in_wheels())
            raise HostError(
                f"NVIDIA's wheels hold no whole toolkit for CUDA {cuda} that ortbuild knows.",
                f'Set target.cuda to {known}, or use an installed toolkit: target.cuda_from = "installed".',
            )
        return toolkit

    def _folder_in(self, wheel: Path) -> str:
        """From CUDA 13 all but cuDNN share one. Before, each has its own: cublas, in nvidia_cublas_cu12."""
        own = re.match(r"nvidia_(\w+)_cu\d+-", wheel.name)
        return own[1] if own else f"cu{major(self.plan.target.cuda or '')}"


def _add_nvcc(toolkit: Path, packages: Path) -> None:
    """The host's programs replace the few that the wheels have for the target."""
    for name in ("bin", "nvvm"):
        remove(toolkit / name)
        shutil.copytree(packages / name, toolkit / name)
    (toolkit / "bin/nvcc.profile").write_text(_PROFILE)
    # nvcc and CMake link these two unasked. With no static runtime, only the board's own can serve.
    (toolkit / "lib/libcudart_static.a").write_text("INPUT(-lcudart)\n")
    (toolkit / "lib/libcudadevrt.a").write_text("!<arch>\n")


def add_driver_stub(toolkit: Path, compiler: str) -> None:
    """A libcuda.so to link against, where an installed toolkit has it. No wheel holds one.

    No file bears its soname, so a loader cannot take it for the driver, whatever its path.
    """
    header = (toolkit / "include/cuda.h").read_text(errors="replace")
    names = {declared or renamed for declared, renamed in _DRIVER_FUNCTION.findall(header)}
    for suffix, name in _PER_THREAD_FUNCTION.findall(header):
        names |= {name, f"{name}_{suffix.lower()}"}
    source = toolkit / "lib/stubs/libcuda.c"
    source.parent.mkdir(exist_ok=True)
    # 34 is CUDA_ERROR_STUB_LIBRARY.
    source.write_text("".join(f"int {name}(void) {{ return 34; }}\n" for name in sorted(names)))
    options = ["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1"]
    output_of(
        [compiler, *options, source, "-o", source.with_suffix(".so")],
        f"{compiler} cannot build the stub of the CUDA driver",
        "Check that it compiles C, or point CC and CXX at another compiler.",
    )
