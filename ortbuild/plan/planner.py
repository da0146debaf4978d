"""Makes the Plan from a recipe, the catalog and the host, with no network, engine or subprocess."""

import re
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from ortbuild.catalog import ort, systems
from ortbuild.catalog.versions import series
from ortbuild.plan.command import attention_left_out, build_command, ninja_targets
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.cross import assembles_jetpack
from ortbuild.plan.findings import count_errors, find_all
from ortbuild.plan.jobs import size_jobs, threads_follow_jobs
from ortbuild.plan.model import Host, Plan
from ortbuild.plan.sources import expected_stale_pins, extra_downloads, plan_sources
from ortbuild.plan.tree import TreeFacts
from ortbuild.plan.windows import stated_toolset
from ortbuild.recipe.schema import Recipe
from ortbuild.support import locations

DEFAULT_UNITY_BATCH = 24
_FLATBUFFERS = "flatbuffers==24.3.25"  # upstream's script that leaves operators out imports it


def make_plan(recipe: Recipe, host: Host, tree: TreeFacts | None = None) -> Plan:
    """What the rules find is in the plan's findings; only a recipe that names nothing real raises."""
    config = _with_best_guess(Configuration(recipe, host, tree))
    jobs = size_jobs(config)
    pythons = config.target.pythons
    colliding = ort.unity_list("exclude", config.version)
    return Plan(
        name=recipe.name,
        recipe=recipe,
        host=host,
        ort_version=config.tree.release or config.version,
        target=config.target,
        sources=plan_sources(_with_remedied_sources(config)),
        tools=_tools(config),
        python_packages={python: _python_packages(python, config) for python in pythons},
        jobs=jobs.jobs,
        heavy_jobs=jobs.heavy_jobs,
        nvcc_threads=jobs.nvcc_threads,
        unity_batch=_unity_batch(config),
        unity_exclude=tuple(dict.fromkeys([*colliding, *recipe.build.unity_exclude])),
        unity_apart=ort.unity_list("apart", config.version),
        unity_unused=ort.unity_list("unused", config.version),
        unity_batched=ort.unity_list("batched", config.version),
        unity_heavy=ort.unity_list("heavy", config.version),
        trimmed_protobuf=ort.trimmed_protobuf(),
        kernel_families=tuple(map(asdict, ort.kernel_families())) if config.target.cuda else (),
        command=build_command(config, jobs),
        arguments=build_command(config, None),
        targets=ninja_targets(config),
        environment=_environment(config),
        remedies=tuple(_describe_remedies(config)),
        findings=find_all(config),
        version_assumed=bool(config.assumed),
        tree_parser=config.tree.parser,
    )


def plan_on_typical_host(recipe: Recipe) -> Plan:
    """Plans for a modest machine of the target's own kind, or for an x64 one if the recipe cross-compiles."""
    on_x64 = recipe.target.platform.endswith("x64") or recipe.build.cross
    return make_plan(recipe, Host(cpus=4, memory=16 << 30, machine="x86_64" if on_x64 else "aarch64"))


def _with_best_guess(config: Configuration) -> Configuration:
    """Without a version, takes the release that the ref names, or else the newest that the rules accept.

    So a recipe is refused before its tree is read only if no release could build it.
    """
    if not config.assumed:
        return config
    named = re.fullmatch(r"(?:refs/\w+/)?(?:rel-|v)(1\.\d+(?:\.\d+)?)", config.recipe.ort.ref or "")
    if named:
        return Configuration(config.recipe, config.host, assumed=ort.complete(named[1]))
    guesses = (
        Configuration(config.recipe, config.host, assumed=version) for version in reversed(ort.commits())
    )
    return min(guesses, key=count_errors) if count_errors(config) else config


def _with_remedied_sources(config: Configuration) -> Configuration:
    """The remedies' patches and dependencies are planned as if the recipe had named them before its own."""

    def shipped(patches: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(locations.shipped("patches") / patch) for patch in patches)

    recipe = config.recipe
    for remedy in reversed(config.remedies):
        deps = {name: replace(table, patches=shipped(table.patches)) for name, table in remedy.deps.items()}
        build = replace(recipe.build, patches=shipped(remedy.patches) + recipe.build.patches)
        recipe = replace(recipe, build=build, deps=deps | recipe.deps)
    return config if recipe == config.recipe else config.with_recipe(recipe)


def _tools(config: Configuration) -> tuple[str, ...]:
    usual = systems.pins(config.target.pythons[0]).tools
    return tuple(
        f"cmake=={config.cmake}" if config.cmake and pin.startswith("cmake==") else pin for pin in usual
    )


def _environment(config: Configuration) -> dict[str, str]:
    environment = {name: value for remedy in config.remedies for name, value in remedy.environment.items()}
    # CMake 4 refuses dependencies that ask for less than 3.5. Unlike a define, this reaches their own runs.
    return environment | ({"CMAKE_POLICY_VERSION_MINIMUM": "3.5"} if config.has_newer_cmake else {})


def _python_packages(python: str, config: Configuration) -> tuple[str, ...]:
    pins = systems.pins(python)
    # A binding built with numpy 2 loads under numpy 1 too.
    numpy = pins.numpy2 or pins.numpy1 if config.has("numpy_2") else pins.numpy1 or pins.numpy2
    reducing = config.recipe.build.operators_from or "include_ops_by_config" in config.switches
    extra = [_FLATBUFFERS] if reducing else []
    return (f"numpy=={numpy}" if pins.version == series(python) else "numpy", *pins.packages, *extra)


def _unity_batch(config: Configuration) -> int:
    asked = config.recipe.build.unity
    if asked is False or config.windows:
        return 0
    return DEFAULT_UNITY_BATCH if asked is True or asked == "auto" else asked


def _describe_remedies(config: Configuration) -> Iterator[str]:
    """What the plan does beyond what the recipe says, in one sentence each."""
    target = config.target
    yield from (remedy.text for remedy in config.remedies)
    if config.has_newer_cmake:
        who = "this tree" if config.cmake_needed == config.tree.cmake else config.generator
        yield f"CMake {config.cmake} is used: {who} needs {config.cmake_needed} or newer."
    if target.msvc_toolset and not stated_toolset(config.recipe):
        yield f"MSVC {target.msvc_toolset} or older is used: a newer one fails with this release or CUDA."
    if config.python_for_tree:
        yield f"Python {config.python_for_tree} is used: this tree does not take the release's usual one."
    for pin in expected_stale_pins(config):
        yield f"If the tree has upstream's pin: {pin.remedy}" if config.own_source else pin.remedy
    for row in extra_downloads(config):
        yield f"{row.name} is fetched first: this release would download it in mid-build."
    if ninja_targets(config):
        yield "Unit tests stay configured, since an artifact is defined among them, but none is built."
    if assembles_jetpack(config.recipe):
        yield "CUDA and cuDNN are linked from NVIDIA's wheels, with no image. On the board its own serve."
    if threads_follow_jobs(config):
        yield "This release gives nvcc as many threads as there are jobs, so the jobs are sized for that."
    if attention_left_out(config) and config.recipe.build.attention == "auto":
        yield "Flash attention is left out: none of these architectures can run it."
    asked, tensorrt = config.recipe.tensorrt, target.tensorrt
    if asked and tensorrt and not asked.commit and tensorrt.parser_commit not in (None, config.needs.parser):
        yield f"The parser is pinned to {tensorrt.parser_commit}, for TensorRT {tensorrt.version}."
