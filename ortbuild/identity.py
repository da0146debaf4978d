"""The one definition of "the same build". The label, the up-to-date check, the stamps and the lock follow it.

It covers everything that can change the bytes, and nothing that cannot: no job count, no path of this
machine and no name of a workspace.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import structs

from ortbuild.plan.model import Plan, TargetPlan
from ortbuild.plan.portable import uses_conda_forge
from ortbuild.recipe.named_files import is_installed, named_files
from ortbuild.sources.named import own_files, with_copies
from ortbuild.sources.resolve import Resolved
from ortbuild.support.files import digest_of, sha256_of
from ortbuild.support.redaction import redact

# Every other script counts, so that a new one cannot be forgotten.
_SCRIPTS_WITHOUT_EFFECT = ("driver/", "driver.sh", "batching/time_left.py")


@dataclass(frozen=True)
class ToolchainRecord:
    identity: str  # the same for the same compiler, tools and packages, wherever they are installed
    details: Mapping[str, str] = field(default_factory=dict)  # names and versions, for the manifest
    stamp: str = ""  # changes when compiled objects go stale, or when a path that CMake remembers does


@dataclass(frozen=True)
class BuildIdentity:
    plan: Plan
    sources: Resolved
    toolchain: ToolchainRecord
    scripts: Mapping[str, str]  # the workspace's tools by name, without the settings made from the plan

    @cached_property
    def digest(self) -> str:
        """Builds with one digest give the same bytes on any machine. The label holds its start."""
        plan, target = self.plan, self.plan.target
        tensorrt = target.tensorrt and replace(target.tensorrt, home="")
        unplaced = replace(target, image="", cuda_home=None, cudnn_home=None, tensorrt=tensorrt)
        compiled = sorted(set(plan.recipe.build.artifacts) - {"image"})  # An image only holds the others.
        parts = {
            "sources": [self.sources.digest, plan.ort_version],
            "target": asdict(unplaced),
            "arguments": [_without_paths(argument, plan) for argument in self._arguments],
            "files": list(self._files.values()),
            "environment": {name: _without_paths(value, plan) for name, value in plan.environment.items()},
            "artifacts": [compiled, plan.targets, plan.recipe.build.package_name],
            # Which files are heavy decides only when they are compiled.
            "unity": structs.asdict(plan.unity) | {"heavy": (), "exclude": tuple(sorted(plan.unity.exclude))},
            "scripts": self._scripts_with_effect,
            "toolchain": [self.toolchain.identity, _pinned_packages(plan)],
        }
        return digest_of(parts)

    def fingerprint(self, *checked_and_delivered_as: object) -> str:
        """A run is up to date if the last one made the same bytes, and checked and delivered them alike."""
        return digest_of([self.digest, repr(checked_and_delivered_as)])

    def sources_stamp(self, root: str) -> str:
        """Stands for the workspace's src/ and deps/, in which deps.txt holds the workspace's own path.

        Named files count, since old releases apply an operator config by editing their own sources.
        """
        return digest_of([self.sources.digest, self.sources.deps_digest, root, self._files])

    def build_stamp(self, root: str) -> str:
        """Stands for what Ninja cannot see: a new compiler, script or named file, or an older dependency."""
        scripts = {
            name: text for name, text in self._scripts_with_effect.items() if name != "operators.config"
        }
        return digest_of([self.toolchain.stamp, self.sources.deps_digest, scripts, root, self._files])

    @cached_property
    def _files(self) -> dict[str, str]:
        """The hash of each file that the recipe's arguments name. An image speaks for its own."""
        build, native = self.plan.recipe.build, self.plan.host.runner == "native"
        installed = {
            path: sha256_of(Path(path)) for path in named_files(build) if native and is_installed(path)
        }
        return installed | {path: file.digest for path, file in own_files(build).items()}

    @property
    def _arguments(self) -> list[str]:
        """A file's place counts only among compiler flags, whose text ORT writes into its binaries."""
        if self.plan.host.runner != "native":
            return list(with_copies(self.plan).arguments)
        split = (argument.rpartition("=") for argument in self.plan.arguments)
        return [
            name + sign + (value if "FLAGS" in name else self._files.get(value, value))
            for name, sign, value in split
        ]

    @property
    def _scripts_with_effect(self) -> dict[str, str]:
        scripts = self.scripts.items()
        return {name: text for name, text in scripts if not name.startswith(_SCRIPTS_WITHOUT_EFFECT)}


def configuration(plan: Plan) -> str:
    """Stands for CMake's cache. That remembers where a toolkit is, so here its path counts."""
    return digest_of([plan.arguments, dict(plan.environment)])


def locked_choices(plan: Plan) -> dict[str, Any]:
    """What the plan chose where the recipe was silent. A lock holds it, as a newer catalog may differ."""
    target, tensorrt = plan.target, plan.target.tensorrt
    chosen = {
        "runner": plan.host.runner,
        "toolchain": "conda-forge" if uses_conda_forge(plan.recipe, plan.host) else None,
        "base_image": redact(target.image) if plan.host.runner == "docker" else None,
        "gcc": target.gcc,
        "cuda": target.cuda,
        "cudnn": target.cudnn,
        "cuda_architectures": list(target.cuda_architectures),
        "tensorrt": tensorrt and tensorrt.version,
        "parser": tensorrt and (tensorrt.parser_commit or tensorrt.parser),
        **_pinned_packages(plan),
    }
    return {key: value for key, value in chosen.items() if value}


def nvidia_homes(target: TargetPlan) -> list[str]:
    """The folders of CUDA, cuDNN and TensorRT, each once."""
    homes = [target.cuda_home, target.cudnn_home, target.tensorrt.home if target.tensorrt else None]
    return list(dict.fromkeys(filter(None, homes)))


def _pinned_packages(plan: Plan) -> dict[str, Any]:
    pythons = {python: list(packages) for python, packages in plan.python_packages.items()}
    return {"tools": list(plan.tools), "python": pythons}


def _without_paths(argument: str, plan: Plan) -> str:
    """The toolchain speaks for NVIDIA's folders."""
    name, equals, value = argument.rpartition("=")
    for home in sorted(nvidia_homes(plan.target), key=len, reverse=True):
        if f"{value}/".startswith(f"{home}/"):
            return f"{name}{equals}@NVIDIA@{value.removeprefix(home)}"
    return argument
