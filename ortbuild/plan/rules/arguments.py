"""The recipe's own flags and defines against the release and the plan."""

from collections.abc import Iterator

from ortbuild.catalog import ort
from ortbuild.plan import flags
from ortbuild.plan.command import ARCHITECTURES, UNIT_TESTS, planned_flags, planned_values
from ortbuild.plan.configuration import Configuration, is_on
from ortbuild.plan.rules.rule import Clash, Rules, error, warning

RULES = Rules()

# For each flag, the recipe key that says the same.
_KEYS = {
    "--config": "build.config",
    "--parallel": "build.jobs",
    "--nvcc_threads": "build.nvcc_threads",
    "--cuda_home": "target.cuda_home",
    "--cudnn_home": "target.cudnn_home",
    "--tensorrt_home": "tensorrt.home",
    "--msvc_toolset": "target.msvc_toolset",
    "--use_cuda": "target.cuda",
    "--use_tensorrt": "a [tensorrt] table",
    "--use_tensorrt_oss_parser": 'tensorrt.parser = "oss"',
    "--use_oss_trt_parser": 'tensorrt.parser = "oss"',
    "--use_tensorrt_builtin_parser": 'tensorrt.parser = "builtin"',
}


def _nearest(name: str, known: frozenset[str]) -> str:
    from difflib import get_close_matches  # Only a mistake should wait for it.

    near = get_close_matches(name, known, n=1, cutoff=0.8)
    return f" Did you mean {near[0]}?" if near else ""


@RULES.add
def unknown_flag(config: Configuration) -> Iterator[Clash]:
    """The release's build.py has each flag of build.args."""
    known = ort.names("flags", config.version)
    for flag, *_ in config.arguments:
        if flags.accepted(flag, known) or flag.startswith("@"):
            continue
        key = _KEYS.get(flag)
        fix = f"Remove {flag} from build.args" + (f", and use {key}." if key else f".{_nearest(flag, known)}")
        if flag == "--use_oss_trt_parser" and "--use_tensorrt_oss_parser" in known:
            fix += " The plan then passes --use_tensorrt_oss_parser."
        # A fork or a patch may add flags: the fetched tree's own build.py is checked before the compile.
        possible = config.may_be_modified or ort.may_have("flags", config.version, flag)
        if possible and flag != "--use_oss_trt_parser":
            yield warning(f"The catalog knows no flag {flag} in ORT {config.version}.", fix=fix)
        else:
            yield error(f"ORT {config.version} has no flag {flag}.", fix=fix)


@RULES.add
def unknown_option(config: Configuration) -> Iterator[Clash]:
    """The release's top CMakeLists.txt has each onnxruntime_ option that the recipe sets."""
    known = ort.names("options", config.version)
    for name in (each.partition(":")[0] for each in config.defines):
        unknown = name.startswith("onnxruntime_") and name not in known
        if unknown and not ort.may_have("options", config.version, name):
            fix = f"Remove it from build.cmake.{_nearest(name, known)}"
            yield warning(f"ORT {config.version} declares no option {name}, so it may do nothing.", fix=fix)


@RULES.add
def planned_flag(config: Configuration) -> Iterator[Clash]:
    """build.args leaves to the plan what recipe keys decide."""
    planned = planned_flags(config) if config.arguments else set()
    same = planned_values(config, None) if config.arguments else {}
    for flag, *values in config.arguments:
        key = _KEYS.get(flag)
        fix = f"Remove {flag} from build.args" + (f", and use {key}." if key else ".")
        if flag in ("--use_cuda", "--use_tensorrt") and flag not in planned:
            yield error(f"{flag} needs a toolchain that this recipe does not ask for.", fix=fix)
        elif flag in planned and values and flag != "--disable_types" and values != same.get(flag):
            yield warning(f"The plan sets {flag} itself, so the one in build.args is dropped.", fix=fix)


@RULES.add
def planned_define(config: Configuration) -> Iterator[Clash]:
    """The recipe's defines do not undo what the artifacts and the checks rest on."""
    if ARCHITECTURES in config.defines and config.defines[ARCHITECTURES] != ";".join(
        config.target.cuda_architectures
    ):
        yield warning(
            f"{ARCHITECTURES} differs from the architectures that the rules and the audit go by.",
            fix="Remove it, and use target.cuda_architectures.",
        )
    if not is_on(config.defines.get(UNIT_TESTS, "ON")):
        lost = ["onnxruntime_perf_test"] * ("perf-test" in config.recipe.build.artifacts)
        lost += ["the Python binding"] * (config.wheel and config.has("binding_among_unit_tests"))
        if lost:
            message = f"In ORT {config.version}, turning {UNIT_TESTS} off drops {' and '.join(lost)}."
            yield error(message, fix=f"Remove {UNIT_TESTS}: the plan builds no test anyway.")


@RULES.add
def operators_from(config: Configuration) -> Iterator[Clash]:
    """The release can leave operators out without editing its own sources."""
    if not config.recipe.build.operators_from:
        return
    if config.windows:
        yield error(
            "build.operators_from does not work on Windows.", fix="Use --include_ops_by_config in build.args."
        )
    elif not config.has("reduces_operators_out_of_tree"):
        message = f"ORT {config.version} leaves operators out by editing its sources, for later builds too."
        yield error(message, "ort.version", fix="Or remove build.operators_from.")
