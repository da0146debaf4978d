"""build.sh's arguments and CMake variables, as each release reads them."""

from ortbuild.catalog import cuda, ort, tensorrt
from ortbuild.catalog.versions import series, within
from ortbuild.plan import flags
from ortbuild.plan.configuration import Configuration, is_on
from ortbuild.plan.model import WORKSPACE, Parallelism

# Flags whose values add up, so that the plan's and the recipe's can stand together.
_LISTS = ("--disable_types",)
THREAD_FLAGS = ("--nvcc_threads", "--flash_nvcc_threads")

UNIT_TESTS = "onnxruntime_BUILD_UNIT_TESTS"
ARCHITECTURES = "CMAKE_CUDA_ARCHITECTURES"
_FLASH = "onnxruntime_USE_FLASH_ATTENTION"
_LEAN = "onnxruntime_USE_LEAN_ATTENTION"
_EFFICIENT = "onnxruntime_USE_MEMORY_EFFICIENT_ATTENTION"
_FUSED = "onnxruntime_USE_TRT_FUSED_ATTENTION"
_FLASH_ARCHITECTURE = 80


def build_command(config: Configuration, parallelism: Parallelism | None) -> tuple[str, ...]:
    """Without `parallelism` the command holds no job count, and so is the same on every host."""
    planned = planned_values(config, parallelism)
    own = []
    for flag, *values in config.arguments:
        if not parallelism and flag in ("--parallel", *THREAD_FLAGS):
            continue
        if flag not in planned:
            own += [f"{flag}={values[0]}"] if values[:1] and values[0].startswith("-") else [flag, *values]
        elif flag in _LISTS:
            planned[flag] = list(dict.fromkeys(planned[flag] + values))
    # One flag for all defines: up to 1.11 a second one discards the first.
    defines = [f"{name}={value}" for name, value in all_defines(config).items()]
    arguments = [word for flag, values in planned.items() for word in (flag, *values)]
    return (*arguments, *own, flags.EXTRA_DEFINES, *defines)


def planned_values(config: Configuration, parallelism: Parallelism | None) -> dict[str, list[str]]:
    return {group[0]: group[1:] for group in flags.grouped(_planned(config, parallelism))}


def planned_flags(config: Configuration) -> set[str]:
    return set(planned_values(config, Parallelism(1, 1, 1)))


def _planned(config: Configuration, parallelism: Parallelism | None) -> list[str]:
    build, has = config.recipe.build, config.tree.flags or ort.names("flags", config.version)
    command = ["--build_dir", f"{WORKSPACE}/build", "--config", build.config, "--update", "--build"]
    command += ["--skip_tests", "--skip_submodule_sync", "--cmake_generator", config.generator]
    if parallelism:
        command += ["--parallel", str(parallelism.jobs)]
    if "--allow_running_as_root" in has and not config.windows:
        command.append("--allow_running_as_root")
    if config.wheel:
        command.append("--build_wheel")
    if set(build.artifacts) - {"wheel", "image"}:
        command.append("--build_shared_lib")
    if "nuget" in build.artifacts:
        command.append("--build_nuget")
    if build.operators_from:
        command += ["--include_ops_by_config", f"{WORKSPACE}/tools/operators.config"]
    if build.cross:
        command += ["--path_to_protoc_exe", f"{WORKSPACE}/host/protoc"]
    if config.target.msvc_toolset:
        command += ["--msvc_toolset", config.target.msvc_toolset]
    command += _providers(config)
    if parallelism and takes_nvcc_threads(config):
        for flag in THREAD_FLAGS:
            command += [flag, str(parallelism.nvcc_threads)] if flag in has else []
    return command + [argument for remedy in config.remedies for argument in remedy.args]


def takes_nvcc_threads(config: Configuration) -> bool:
    return bool(config.target.cuda) and "--nvcc_threads" in ort.names("flags", config.version)


def _providers(config: Configuration) -> list[str]:
    target = config.target
    if not (target.cuda and target.cuda_home and target.cudnn_home):
        return []
    command = ["--use_cuda", "--cuda_home", target.cuda_home, "--cudnn_home", target.cudnn_home]
    # Our toolkits lack the version.json by which a wheel learns to preload pip's CUDA. A board has its own.
    if config.windows or (target.cuda_home.startswith(WORKSPACE) and not config.jetpack):
        command += ["--cuda_version", series(target.cuda)]
    if target.tensorrt:
        command += ["--use_tensorrt", "--tensorrt_home", target.tensorrt.home]
        default = "builtin" if config.has("builtin_parser_by_default") else "oss"
        if config.has("builtin_parser") and target.tensorrt.parser != default:
            command.append(f"--use_tensorrt_{target.tensorrt.parser}_parser")
    return command


def ninja_targets(config: Configuration) -> tuple[str, ...]:
    """Where unit tests must be configured, the targets that the artifacts need, so that no test is built."""
    if config.windows or not configures_unit_tests(config):
        return ()
    artifacts, target = config.recipe.build.artifacts, config.target
    wanted = {
        "onnxruntime_pybind11_state": config.wheel,
        "onnxruntime": "library" in artifacts or "perf-test" in artifacts,
        "onnxruntime_perf_test": "perf-test" in artifacts,
        "onnxruntime_providers_shared": config.has("providers_shared") or target.tensorrt,
        "onnxruntime_providers_cuda": target.cuda,
        "onnxruntime_providers_tensorrt": target.tensorrt,
    }
    return tuple(name for name, needed in wanted.items() if needed)


def all_defines(config: Configuration) -> dict[str, str]:
    target = config.target
    defines = {UNIT_TESTS: "ON" if configures_unit_tests(config) else "OFF"}
    if not config.windows:
        defines["CMAKE_PROJECT_onnxruntime_INCLUDE"] = f"{WORKSPACE}/tools/hooks.cmake"
    if config.wheel and config.has("binding_among_unit_tests"):
        # The binding names the folder of onnxruntime_test_all, which the old policy takes for a dependency.
        defines["CMAKE_POLICY_DEFAULT_CMP0112"] = "NEW"
    if config.recipe.build.cross:
        defines["CMAKE_TOOLCHAIN_FILE"] = f"{WORKSPACE}/tools/cross.cmake"
    if target.cuda:
        defines[ARCHITECTURES] = ";".join(target.cuda_architectures)
        if not config.windows:  # --cuda_home does not put nvcc on CMake's path
            defines["CMAKE_CUDA_COMPILER"] = f"{target.cuda_home}/bin/nvcc"
    defines |= dict.fromkeys(attention_left_out(config), "OFF") | _parser_defines(config)
    for remedy in config.remedies:
        defines |= remedy.defines
    overridden = {name.partition(":")[0] for name in config.defines}  # NAME:TYPE is NAME
    return {name: value for name, value in defines.items() if name not in overridden} | config.defines


def configures_unit_tests(config: Configuration) -> bool:
    """onnxruntime_perf_test is defined among them, and so is the Python binding of old releases."""
    return "perf-test" in config.recipe.build.artifacts or (
        config.wheel and config.has("binding_among_unit_tests")
    )


def attention_left_out(config: Configuration) -> list[str]:
    """The options of the attention kernels that the recipe, or its architectures, have no use for."""
    switch = config.recipe.build.attention
    if not config.target.cuda or switch is True:
        return []
    if switch is False:
        options = [_FLASH, _LEAN, _EFFICIENT, _FUSED]
    else:
        too_old = all(cuda.number(each) < _FLASH_ARCHITECTURE for each in config.target.cuda_architectures)
        options = [_FLASH, _LEAN] if too_old and config.has("separate_flash_attention") else []
    return [name for name in options if name in ort.names("options", config.version)]


def builds_attention(config: Configuration) -> bool:
    if not within(config.target.cuda, ">=11.6") or "disable_contrib_ops" in config.switches:
        return False
    defines, options = all_defines(config), ort.names("options", config.version)
    return any(name in options and is_on(defines.get(name, "ON")) for name in (_FLASH, _EFFICIENT))


def _parser_defines(config: Configuration) -> dict[str, str]:
    plan = config.target.tensorrt
    if not plan or not plan.parser_commit:
        return {}
    known = tensorrt.parser(plan.parser_commit)
    defines = {"CUDA_INCLUDE_DIR": f"{config.target.cuda_home}/include"}
    if within(plan.version, "<10") or not known or known.full_protobuf:
        defines["onnxruntime_USE_FULL_PROTOBUF"] = "ON"
    return defines
