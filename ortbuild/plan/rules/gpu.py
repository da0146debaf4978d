"""CUDA and cuDNN against ORT, each other, the board and the architectures."""

from collections.abc import Iterator

from ortbuild.catalog import cuda
from ortbuild.catalog.versions import in_words, major, parts, within
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.cross import assembles_jetpack
from ortbuild.plan.rules.rule import Clash, Rules, against_ort, error, unless_patched, warning

RULES = Rules()
_ARCHITECTURES = "target.cuda_architectures"
_MANY_ARCHITECTURES = 7


@RULES.add
def ort_cuda(config: Configuration) -> Iterator[Clash]:
    """CUDA is in the release's range."""
    change = ("ort.version", "target.cuda", "target.platform")
    return against_ort(config, "CUDA", config.target.cuda, config.needs.cuda, *change)


@RULES.add
def ort_cudnn(config: Configuration) -> Iterator[Clash]:
    """cuDNN is in the release's range."""
    change = ("ort.version", "target.platform") if config.jetpack else ("target.cudnn", "ort.version")
    return against_ort(config, "cuDNN", config.target.cudnn, config.needs.cudnn, *change, "target.cudnn")


@RULES.add
def cudnn_cuda(config: Configuration) -> Iterator[Clash]:
    """That cuDNN exists for that CUDA."""
    target = config.target
    if target.cuda and target.cudnn and not within(target.cuda, made_for := cuda.cudnn(target.cudnn).cuda):
        # A board's own cuDNN goes on using the CUDA that it came with.
        clash = warning if config.jetpack and target.cudnn == config.jetpack.cudnn else error
        message = f"cuDNN {target.cudnn} is made for CUDA {in_words(made_for)}, not {target.cuda}."
        yield clash(message, "target.cudnn", "target.cuda")


@RULES.add
def jetpack_cuda(config: Configuration) -> Iterator[Clash]:
    """The board's driver runs that CUDA."""
    jetpack, version = config.jetpack, config.target.cuda
    if jetpack and not within(version, jetpack.cuda_upgrades):
        clash = error if config.jetpack_is_known else warning
        message = f"JetPack {jetpack.version} runs CUDA {in_words(jetpack.cuda_upgrades)}, not {version}."
        yield clash(message, "target.cuda", "target.platform")


@RULES.add
def jetpack_cudnn(config: Configuration) -> Iterator[Clash]:
    """The board has the cuDNN that the wheel will need."""
    jetpack, version = config.jetpack, config.target.cudnn
    if jetpack and version and major(version) != major(jetpack.cudnn):
        # NVIDIA offers other cuDNN releases for Jetson only from JetPack 6.
        clash = warning if within(jetpack.version, ">=6") else error
        message = f"JetPack {jetpack.version} has cuDNN {jetpack.cudnn}, and no libcudnn.so.{major(version)}."
        yield clash(message, "target.cudnn")


@RULES.add
def needs_cuda(config: Configuration) -> Iterator[Clash]:
    """Whatever needs CUDA has it."""
    asked = config.recipe.target
    if config.target.cuda:
        return
    if config.recipe.tensorrt:
        yield error("TensorRT needs CUDA, and without target.cuda the build is for the CPU.", "target.cuda")
    elif asked.cuda_architectures or asked.cudnn or asked.cuda_home or asked.cuda_from == "wheels":
        yield warning(
            "Without target.cuda the build is for the CPU: its CUDA keys do nothing.", "target.cuda"
        )


@RULES.add
def cuda_wheels(config: Configuration) -> Iterator[Clash]:
    """NVIDIA's wheels hold a whole toolkit for that CUDA."""
    recipe = config.recipe
    if (
        recipe.target.cuda_from == "wheels"
        and within(config.target.cuda, "<13")
        and not assembles_jetpack(recipe)
    ):
        message = f"NVIDIA's wheels hold nvcc only from CUDA 13, not for {config.target.cuda}."
        yield error(message, "target.cuda_from", "target.cuda")


@RULES.add
def architecture_cuda(config: Configuration) -> Iterator[Clash]:
    """nvcc knows each architecture."""
    version = config.target.cuda
    if not version:
        return
    toolkit = cuda.toolkit(version)
    if unknown := [each for each in config.target.cuda_architectures if not toolkit.knows(each)]:
        newer = parts(version)[:2] > parts([*cuda.toolkits()][-1])
        oldest = cuda.number(toolkit.architectures.split()[0])
        clash = warning if newer and cuda.number(unknown[0]) > oldest else error
        message = f"CUDA {version} cannot compile for architecture {', '.join(unknown)}."
        yield clash(message, "target.cuda", "target.platform", _ARCHITECTURES)


@RULES.add
def architecture_board(config: Configuration) -> Iterator[Clash]:
    """The architectures are those of the platform's GPUs: on Tegra only the exact one runs."""
    target, tegra = config.target, cuda.tegra_architectures()
    numbers = [str(cuda.number(each)) for each in target.cuda_architectures]
    if config.jetpack:
        foreign = [each for each in numbers if each not in config.jetpack.boards]
        why = f"JetPack {config.jetpack.version} runs on architecture {', '.join(config.jetpack.boards)}"
    else:
        foreign = [each for each in numbers if each in tegra and target.machine == "x86_64"]
        why = "An x64 machine has no Jetson GPU"
    if not foreign:
        return
    # The driver compiles PTX for any later GPU, slowly, at the first run.
    newest = max(map(int, config.jetpack.boards)) if config.jetpack else 0
    by_ptx = any("virtual" in each and cuda.number(each) <= newest for each in target.cuda_architectures)
    clash = error if foreign == numbers and config.jetpack_is_known and not by_ptx else warning
    yield clash(
        f"{why}: code for {', '.join(foreign)} is for another GPU.", _ARCHITECTURES, "target.platform"
    )


@RULES.add
def architecture_spelling(config: Configuration) -> Iterator[Clash]:
    """The release reads the architecture list as it is meant."""
    listed = config.target.cuda_architectures
    if config.has("refuses_family_architectures") and any("f" in each for each in listed):
        clash = error(f"ORT {config.version} refuses family architectures.", _ARCHITECTURES, "ort.version")
        yield unless_patched(clash, config.patched)
    virtual = [each for each in listed if each.endswith("-virtual")]
    if config.has("one_virtual_architecture") and len(virtual) > 1:
        message = f"ORT {config.version} keeps only the last virtual architecture, {virtual[-1]}."
        yield warning(message, fix="List one virtual architecture.")


@RULES.add
def architecture_count(config: Configuration) -> Iterator[Clash]:
    """The device code stays within the 2 GB that a shared library can address."""
    count = len({cuda.number(each) for each in config.target.cuda_architectures})
    if count > _MANY_ARCHITECTURES:
        yield warning(
            f"Code for {count} architectures can push the CUDA provider past 2 GB, which fails at the link.",
            fix=f"List in {_ARCHITECTURES} only the GPUs that you have.",
        )
