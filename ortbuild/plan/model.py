"""The frozen Plan: all that later stages know about a build."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from ortbuild.catalog.downloads import StalePin
from ortbuild.recipe.schema import Dependency, Recipe

# Stands for the workspace's absolute path in a planned argument; compile.sh fills it in.
WORKSPACE = "@WORKSPACE@"

Machine = Literal["x86_64", "aarch64"]
RunnerName = Literal["docker", "native"]


@dataclass(frozen=True)
class Host:
    """The machine that compiles."""

    cpus: int
    memory: int  # bytes
    machine: str
    runner: RunnerName = "docker"
    python: str = "3.10"  # ortbuild's own: the native runner's default
    gcc: str | None = None  # the native compiler, where it has been looked for
    glibc: str | None = None  # the native libc
    tegra: bool = False
    os: str | None = None  # the native system: "debian-12"
    toolchain: Literal["system", "conda-forge"] = "system"  # what a native build compiles with


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Literal["error", "warning"]
    message: str
    fix: str


@dataclass(frozen=True)
class TensorRTPlan:
    version: str
    home: str
    parser: Literal["builtin", "oss"]
    parser_commit: str | None = None
    data_dependent_ops: bool = False  # parser and ORT accept NonMaxSuppression, NonZero and RoiAlign


@dataclass(frozen=True)
class TargetPlan:
    """Where the wheel must run, and the toolchain that builds for it."""

    platform: str  # "x64", "aarch64", "windows-x64", "jetpack-4.5"
    machine: Machine
    os: str  # "ubuntu-22.04", "debian-12", "sles-15.4", "windows"
    image: str
    gcc: str | None
    pythons: tuple[str, ...]  # "3.10", "3.13t"
    glibc: str | None = None  # the newest versions that the target has
    glibcxx: str | None = None
    jetpack: str | None = None
    l4t: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    cuda_home: str | None = None
    cudnn_home: str | None = None
    cuda_architectures: tuple[str, ...] = ()  # names resolved, sorted: "86", "90a", "90-virtual"
    tensorrt: TensorRTPlan | None = None
    manylinux: str | None = None  # "2_28"; `glibc` and `glibcxx` are then that policy's
    msvc_toolset: str | None = None  # "14.39"


@dataclass(frozen=True)
class ExtraDownload:
    """What an old release would download in mid-build, outside deps.txt and its submodules."""

    name: str  # unpacked to deps/NAME
    source: Dependency
    # (file in the ORT tree, its exact text, the replacement, which may hold WORKSPACE)
    redirects: tuple[tuple[str, str, str], ...] = ()
    ref_pattern: str = ""  # finds the tree's own tag for it in the redirected file


@dataclass(frozen=True)
class SourcePlan:
    ort: Dependency  # with its patches
    has_deps_txt: bool
    # Replacements by deps.txt or submodule name: the recipe's, the parser pin and the catalog's remedies.
    deps: Mapping[str, Dependency] = field(default_factory=dict)
    unused: frozenset[str] = frozenset()  # deps.txt names and submodule paths that need no fetching
    extra: tuple[ExtraDownload, ...] = ()
    # Patterns for what is known to be used. Of the rest, a submodule's submodules are left out, and all else
    # is fetched if it can be.
    used: tuple[str, ...] = ("*",)
    unused_deps: tuple[str, ...] = ()  # the recipe's tables that `deps` leaves out, since nothing uses them
    stale: tuple[StalePin, ...] = ()  # for these names the tree's line decides the source, not `deps`
    sha1s: Mapping[str, str] = field(default_factory=dict)  # by URL, where the recipe gives no hash
    version: str | None = None  # what the tree must be for this plan to hold


class Parallelism(Struct, frozen=True):
    """How much compiles at once. It never changes the bytes of a build."""

    jobs: int
    heavy_jobs: int  # how many of the jobs may compile a memory-hungry file
    nvcc_threads: int

    def halved(self) -> "Parallelism":
        """nvcc drops to one thread at once, since each thread costs as much memory as a job."""
        return Parallelism(max(1, self.jobs // 2), max(1, self.heavy_jobs // 2), 1)


class Unity(Struct, frozen=True):
    """What steers the unity batches. The catalog's unity.toml explains each list."""

    size: int  # 0 turns batches off
    batched: tuple[str, ...]
    exclude: tuple[str, ...]
    apart: tuple[str, ...]
    unused: tuple[str, ...]
    asked_alone: tuple[str, ...]  # the recipe's own part of `exclude`, which outranks `unused`
    heavy: tuple[str, ...]
    trimmed_protobuf: tuple[int, int]
    families: tuple[Mapping[str, object], ...]


@dataclass(frozen=True)
class Plan:
    """The fields are public through ortbuild.api. `parallelism` and `unity` give groups of them as values."""

    name: str
    recipe: Recipe
    host: Host
    ort_version: str
    target: TargetPlan
    sources: SourcePlan
    tools: tuple[str, ...]  # pinned pip requirements for CMake and Ninja
    python_packages: Mapping[str, tuple[str, ...]]  # pinned pip requirements per Python, numpy first
    jobs: int
    heavy_jobs: int
    nvcc_threads: int
    unity_batch: int  # 0: no batches
    unity_exclude: tuple[str, ...]  # files or globs, relative to the ORT tree
    command: tuple[str, ...]  # build.sh's arguments
    unity_apart: tuple[str, ...] = ()  # as unity_exclude, but these share one further batch
    unity_unused: tuple[str, ...] = ()  # not compiled, where batches are on
    targets: tuple[str, ...] = ()  # where build.sh cannot be told: the only Ninja targets to build
    environment: Mapping[str, str] = field(default_factory=dict)  # for the compile and the smoke test
    remedies: tuple[str, ...] = ()  # what the plan mends in this release, a sentence each
    findings: tuple[Finding, ...] = ()
    version_assumed: bool = False  # the recipe states none, and the tree has not been read
    tree_parser: str | None = None  # the onnx-tensorrt commit that the tree pins, once it has been read
    arguments: tuple[str, ...] = ()  # as `command`, but with no job count: these decide the bytes
    unity_batched: tuple[str, ...] = ()
    unity_heavy: tuple[str, ...] = ()
    trimmed_protobuf: tuple[int, int] = (0, 0)
    kernel_families: tuple[Mapping[str, object], ...] = ()

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.jobs, self.heavy_jobs, self.nvcc_threads)

    @property
    def unity(self) -> Unity:
        return Unity(
            size=self.unity_batch,
            batched=self.unity_batched,
            exclude=self.unity_exclude,
            apart=self.unity_apart,
            unused=self.unity_unused,
            asked_alone=tuple(sorted(self.recipe.build.unity_exclude)),
            heavy=self.unity_heavy,
            trimmed_protobuf=self.trimmed_protobuf,
            families=self.kernel_families,
        )

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def refused(self) -> bool:
        return bool(self.errors)
