"""The check of NVIDIA's libraries on this host."""

import os
from pathlib import Path

from ortbuild.identity import nvidia_homes
from ortbuild.toolchains.base import Installation, Toolchain
from ortbuild.toolchains.compilers import find_header, nvcc_version


class NvidiaLibraries(Toolchain):
    """CUDA, cuDNN and TensorRT in the folders that the plan names, whoever put them there."""

    def install(self, installation: Installation) -> None:
        target = self.plan.target
        homes = [installation.located(home) for home in nvidia_homes(target)]
        nvcc = nvcc_version(
            Path(installation.located(target.cuda_home or ""), "bin/nvcc"),
            target.cuda or "",
            ", or build with a Docker engine",
        )
        installation.facts["nvcc"] = installation.details["nvcc"] = nvcc
        cudnn_homes = [installation.located(target.cudnn_home or "/usr"), *homes]
        installation.facts["cudnn"] = self._version_header(cudnn_homes, "cudnn_version.h", "cudnn.h")
        if target.tensorrt:
            tensorrt_home = installation.located(target.tensorrt.home)
            installation.facts["tensorrt"] = self._version_header(
                [tensorrt_home], "NvInferVersion.h", "NvInfer.h"
            )
        installation.libraries += [f"{home}/{name}" for home in homes for name in ("lib64", "lib")]
        installation.libraries += filter(None, [os.environ.get("LD_LIBRARY_PATH")])

    def _version_header(self, homes: list[str], *names: str) -> str:
        """The text of the first that is found, which changes when its library is upgraded in place."""
        header = find_header(homes, self.plan.target.machine, *names)
        return header.read_text(errors="replace") if header else ""
