"""Every key of a recipe file. The reader, the JSON Schema and the manual all come from this table."""

from collections.abc import Mapping
from typing import get_args

from msgspec import Struct

from ortbuild.recipe import kinds, spelling
from ortbuild.recipe.kinds import Kind, choice, list_of, matching, or_auto, version, whole
from ortbuild.recipe.schema import Artifact, Provider

KeyPath = tuple[str, ...]


class Key(Struct, frozen=True):
    kind: Kind
    doc: str
    appends: bool = False  # to the inherited list, instead of replacing it


class Table(Struct, frozen=True):
    keys: "Mapping[str, Node]"
    doc: str


class Named(Struct, frozen=True):
    """A table whose keys the user chooses."""

    each: Key | Table
    doc: str
    pattern: str = ".+"
    folded: bool = False  # letter case and dashes do not tell names apart


class Rows(Struct, frozen=True):
    """An array of tables, which appends."""

    each: Table
    doc: str


Node = Key | Table | Named | Rows

_IMAGE = matching("image name", r"[A-Za-z0-9][\w./:@-]*", 'Write it like "registry.example/team/base:1.2".')
_JOBS = or_auto(whole(1, 4096))
_COUNT = whole(0, 1_000_000)
_SHA256 = kinds.digest("SHA-256", 64, "Copy it from `sha256sum FILE`.")
_SHA1 = kinds.digest("SHA-1", 40, "Copy it from `sha1sum FILE`.")
_COMMIT = kinds.spelled("git ref", spelling.commit)
_PACKAGE = matching("package name", r"[A-Za-z0-9][\w.+-]*", "Give the name alone, without a version.")
_PATCHES = list_of(kinds.PATCH)
_INNER_PATH = matching(
    "path inside the source", r"(?!/)(?!(.*/)?\.\.(/|$)).+", "Give a relative path without `..`."
)

_SOURCE = {
    "git": Key(kinds.REPOSITORY, "Source: a git repository, with `ref`."),
    "ref": Key(
        matching("git ref", r"[^\s-]\S*", "Give a commit, tag or branch."),
        "The commit, tag or branch of `git`.",
    ),
    "url": Key(kinds.URL, "Source: an archive to download, with `sha256`."),
    "path": Key(kinds.PATH, "Source: a folder or an archive on this machine. It is never changed."),
    "apt": Key(_PACKAGE, "Source: the upstream tarball of a Debian source package."),
    "suite": Key(
        matching("suite", r"[A-Za-z0-9][\w.-]*", 'Write it like "trixie".'),
        "The Debian suite that holds the package.",
    ),
    "sha256": Key(_SHA256, "The hash of the archive or package."),
}

_ORT = {
    "version": Key(
        version("onnxruntime|ort|rel", "1.18.0", fewest=2),
        "The release, whose commit the catalog gives. With a source, it may be left out: the tree says.",
    ),
    **_SOURCE,
}

_TARGET = {
    "platform": Key(
        kinds.spelled(
            "platform",
            spelling.platform,
            {"type": "string", "examples": ["x64", "aarch64", "windows-x64", "jetpack-4.5", "jetpack-6.2"]},
        ),
        "Where the build will run: `x64`, `aarch64`, `windows-x64` or `jetpack-VERSION`. Required.",
    ),
    "cuda": Key(version("cuda", "11.8"), "A JetPack brings its own; elsewhere, absent means CPU only."),
    "cudnn": Key(version("cudnn", "8.9", most=4), "Default: one that suits the CUDA and ORT versions."),
    "gcc": Key(version(r"gcc|g\+\+", "11"), "Default: one that suits the platform, CUDA and ORT."),
    "python": Key(
        kinds.PYTHONS,
        "One wheel for each, from one compile; `3.13t` is free-threaded. "
        "Default: the platform's, or natively ortbuild's own.",
    ),
    "interpreters": Key(
        list_of(kinds.PROGRAM), "Pythons that the native runner tries before those it finds."
    ),
    "cuda_architectures": Key(kinds.ARCHITECTURES, "The GPUs to compile for, by number or by name."),
    "os": Key(
        kinds.spelled(
            "system",
            spelling.system,
            {"type": "string", "examples": ["ubuntu-22.04", "debian-12", "almalinux-8", "sles-15.4"]},
        ),
        "The distribution that the toolchain image is based on.",
    ),
    "image": Key(_IMAGE, "A base image of your own."),
    "runtime_image": Key(_IMAGE, "The base of the runtime image, where `build.artifacts` has `image`."),
    "cuda_home": Key(kinds.TOOLCHAIN_PATH, "Where the CUDA toolkit is."),
    "cudnn_home": Key(kinds.TOOLCHAIN_PATH, "Where cuDNN is."),
    "cuda_from": Key(choice("installed", "wheels"), "`wheels` takes CUDA and cuDNN from NVIDIA's wheels."),
    "toolchain": Key(
        choice("auto", "system", "conda-forge", conda="conda-forge"),
        "Where the compiler comes from. `auto`: the system's or the image's, or else conda-forge's.",
    ),
    "manylinux": Key(
        kinds.spelled(
            "tag", spelling.manylinux, {"type": ["string", "number"], "examples": list(spelling.MANYLINUX)}
        ),
        "Make a portable wheel with this tag: `2_17`, `2_28` or `2_34`.",
    ),
    "msvc_toolset": Key(
        kinds.spelled(
            "version", spelling.msvc_toolset, {"type": ["string", "number"], "examples": ["14.39"]}
        ),
        "On Windows, the MSVC toolset to compile with. Default: the newest installed one that works.",
    ),
}

_TENSORRT = {
    "version": Key(version("tensorrt|trt", "10.0", most=4), "Default: the platform's."),
    "home": Key(kinds.TOOLCHAIN_PATH, "Source: an unpacked TensorRT, instead of NVIDIA's packages."),
    "archive": Key(kinds.PATH_OR_URL, "Source: NVIDIA's tar archive. A URL needs `sha256`."),
    "sha256": Key(_SHA256, "The hash of `archive`."),
    "parser": Key(
        choice("builtin", "oss", built_in="builtin", open_source="oss"),
        "TensorRT's own ONNX parser, or onnx-tensorrt built from source.",
    ),
    "commit": Key(_COMMIT, "The commit, branch, tag or short hash of onnx-tensorrt to build."),
    "sha1": Key(_SHA1, "The hash of that commit's zip. Computed and locked when absent."),
    "patches": Key(_PATCHES, "Patches for the parser's sources.", appends=True),
    "data_dependent_ops": Key(
        kinds.SWITCH, "Pick a parser that accepts NonMaxSuppression, NonZero and RoiAlign."
    ),
}

_BUILD: dict[str, Node] = {
    "config": Key(choice("Release", "RelWithDebInfo", "MinSizeRel", "Debug"), "CMake's build type."),
    "jobs": Key(_JOBS, "Ninja's `-j`. A number is a ceiling."),
    "heavy_jobs": Key(_JOBS, "How many memory-hungry files compile at once."),
    "nvcc_threads": Key(_JOBS, "How many architectures one nvcc compiles at once."),
    "memory": Key(or_auto(kinds.MEMORY), "The memory that the compile may use."),
    "artifacts": Key(
        list_of(
            kinds.refusing(
                choice(*get_args(Artifact), lib="library", onnxruntime_perf_test="perf-test"),
                {"Java": "java|jar|jni|aar|maven", "Node.js": r"node([-_.]?js)?|npm|js|javascript"},
            ),
            kinds.commas,
            at_least_one=True,
        ),
        "What to build. `library` is the headers and shared libraries. "
        "`image` is a runtime image of the wheel or library; alone, it brings the wheel.",
    ),
    "unity": Key(or_auto(kinds.UNITY), "Compile files in batches, of this size where it is a number."),
    "unity_exclude": Key(
        list_of(kinds.WORD), "Files or globs, relative to the ORT tree, to keep out of batches.", appends=True
    ),
    "attention": Key(
        or_auto(kinds.SWITCH), "Build the CUDA attention kernels. `auto`: where a requested GPU can run them."
    ),
    "operators_from": Key(
        list_of(kinds.PATH),
        "ONNX models. Only the operators that they need are built in, and they are smoke-tested.",
    ),
    "cross": Key(kinds.SWITCH, "Compile on x64 for an aarch64 target."),
    "sysroot": Key(kinds.PATH, "A folder with the target's root file system, for `cross`."),
    "label": Key(kinds.SWITCH, "Add a local label that tells builds apart to the wheel's version."),
    "package_name": Key(
        matching(
            "distribution name",
            r"[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?",
            'Use letters, digits and inner dashes, like "onnxruntime-gpu".',
        ),
        "The wheel's distribution name. Default: upstream's, such as `onnxruntime-gpu`.",
    ),
    "patches": Key(_PATCHES, "Patches for the ORT tree.", appends=True),
    "cmake": Named(Key(kinds.DEFINE, "A CMake variable."), "CMake variables.", r"\w[\w.+/-]*(:[A-Z]+)?"),
    "args": Key(kinds.ARGUMENTS, "Further arguments for `build.sh`.", appends=True),
}

_DEPENDENCY = {
    **_SOURCE,
    "commit": Key(_COMMIT, "Source: another commit, branch or tag of the repository that ORT names."),
    "pypi": Key(_PACKAGE, "Source: a wheel that holds the headers."),
    "deb": Key(_PACKAGE, "Source: a Debian package that holds the headers."),
    "empty": Key(kinds.SWITCH, "Source: an empty folder, for what ORT declares but does not use."),
    "version": Key(
        matching("version", r"[0-9][\w.+:~!-]*", 'Give one exact version, like "2.13.6".'),
        "The version of the package.",
    ),
    "sha1": Key(_SHA1, "The hash of the archive, as deps.txt gives it."),
    "subdir": Key(_INNER_PATH, "Keep only this folder of the source."),
    "keep": Key(list_of(_INNER_PATH), "Keep only the paths, inside `subdir`, that match one of these globs."),
    "into": Key(_INNER_PATH, "Put what is kept in this folder of the dependency's tree."),
    "patches": Key(_PATCHES, "Patches for the dependency.", appends=True),
    "needed": Key(kinds.SWITCH, "Fetch it, with all its submodules, even where the plan thinks it unused."),
}

_MODEL: dict[str, Node] = {
    "path": Key(kinds.PATH, "The ONNX model. Required."),
    "shapes": Named(
        Key(kinds.SHAPE, "The shape of that input."), "Shapes of inputs with dynamic dimensions."
    ),
    "inputs": Key(kinds.PATH, "An `.npz` of real inputs."),
    "outputs": Key(kinds.PATH, "An `.npz` of the outputs that `inputs` must give."),
    "provider": Key(
        choice(
            *get_args(Provider), trt="tensorrt", **{f"{p}executionprovider": p for p in get_args(Provider)}
        ),
        "The provider that must run the model.",
    ),
    "provider_options": Named(
        Key(kinds.SCALAR, "An option of that provider."), "Options of the provider.", folded=True
    ),
    "io_binding": Key(kinds.SWITCH, "Keep inputs and outputs on the device."),
    "max_other_nodes": Key(_COUNT, "Fail above this many nodes on any other provider."),
    "max_copy_nodes": Key(_COUNT, "Fail above this many copies between host and device."),
    "max_partitions": Key(_COUNT, "Fail above this many TensorRT partitions."),
    "max_latency_ms": Key(kinds.AMOUNT, "Fail above this median latency."),
    "max_difference": Key(kinds.AMOUNT, "Fail above this difference from the CPU's outputs."),
}

RECIPE = Table(
    {
        "description": Key(kinds.TEXT, "One line for `ortbuild list`."),
        "waive": Key(
            list_of(kinds.spelled("rule id", str.lower), kinds.words),
            "Rules that must not refuse this build.",
            appends=True,
        ),
        "ort": Table(_ORT, "The ONNX Runtime to build."),
        "target": Table(_TARGET, "Where the build will run, and its toolchain."),
        "tensorrt": Table(_TENSORRT, "Absent: no TensorRT provider. Empty: the platform's version."),
        "build": Table(_BUILD, "What is built, and how."),
        "deps": Named(
            Table(_DEPENDENCY, "Replaces or patches that line of deps.txt, or that submodule."),
            "ORT's dependencies, by name.",
            r"[A-Za-z0-9][\w.+-]*",
            folded=True,
        ),
        "smoke": Table(
            {
                "models": Rows(Table(_MODEL, "A model that the wheel must run."), "Your own models."),
                "conformance": Key(kinds.SWITCH, "Also run ONNX's node tests on the wheel."),
            },
            "Tests of the built wheel.",
        ),
    },
    "An ortbuild recipe.",
)

# These steer the loading, and leave no trace in the loaded recipe.
DIRECTIVES = {
    "format": Key(whole(1, 1_000_000), "The version of the recipe format: 1."),
    "extends": Key(kinds.WORD, "The name or path of the recipe that this one changes."),
    "unset": Key(list_of(kinds.WORD, kinds.commas), "Inherited keys or tables to remove."),
}


def node_at(path: KeyPath) -> Node:
    node: Node = RECIPE
    for name in path:
        assert isinstance(node, Table | Named)
        node = node.keys[name] if isinstance(node, Table) else node.each
    return node


def appends(path: KeyPath) -> bool:
    node = node_at(path)
    return isinstance(node, Rows) or (isinstance(node, Key) and node.appends)
