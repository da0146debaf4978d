"""The files of a workspace's tools/ folder: fixed scripts, and the settings that a plan gives them."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import asdict

from ortbuild.identity import configuration, nvidia_homes
from ortbuild.plan.model import WORKSPACE, Parallelism, Plan
from ortbuild.sources.named import with_copies
from ortbuild.sources.operators import operators_config

_FIXED = Path(__file__).parent / "workspace_tools"


def workspace_tools(plan: Plan) -> dict[str, str]:
    """The text of every file, by its name."""
    batching = json.dumps(asdict(plan.unity), indent=2) + "\n"
    settings = _shell_settings(plan if plan.host.runner == "native" else with_copies(plan))
    return {**workspace_scripts(plan), "settings.sh": settings, "batching.json": batching}


def workspace_scripts(plan: Plan) -> dict[str, str]:
    """All but the plan's settings."""
    paths = [*_FIXED.iterdir(), *(_FIXED.glob("cross/*") if plan.recipe.build.cross else ())]
    files = {path.name: path for path in sorted(paths) if path.is_file()}
    files |= {f"{path.parent.name}/{path.name}": path for path in sorted(_FIXED.glob("*/*.py"))}
    texts = {name: path.read_text("utf-8") for name, path in files.items()}
    if models := plan.recipe.build.operators_from:
        texts["operators.config"] = operators_config(models)
    return texts


def compile_variables(parallelism: Parallelism) -> dict[str, str]:
    """For ortbuild's own run of compile.sh, which is the only kind whose work the next build trusts."""
    return {**_job_counts(parallelism), "ORTBUILD_SEALING": "1"}


def _job_counts(parallelism: Parallelism) -> dict[str, str]:
    """compile.sh reads these, so that parallelism can change without changing a command line."""
    return {f"ORTBUILD_{name.upper()}": str(value) for name, value in asdict(parallelism).items()}


def _library_name(plan: Plan) -> str:
    kind = "-gpu" if plan.target.cuda else ""
    return f"onnxruntime-{plan.ort_version}-linux-{plan.target.machine}{kind}"


def _shell_word(text: str) -> str:
    return '"$work"'.join(shlex.quote(part) if part else "" for part in text.split(WORKSPACE)) or "''"


def _shell_array(name: str, values: Iterable[str]) -> str:
    return "\n".join([f"{name}=(", *(f"    {_shell_word(value)}" for value in values), ")"])


def _shell_settings(plan: Plan) -> str:
    target = plan.target
    defaults = _job_counts(plan.parallelism)
    lines = [
        "# shellcheck shell=bash disable=SC1003,SC1110,SC1111,SC1112,SC2016,SC2034,SC2154",
        "# Written by ortbuild from the recipe's plan.",
        f"config={_shell_word(plan.recipe.build.config)}",
        f"ort_version={_shell_word(plan.ort_version)}",
        f"library_name={_shell_word(_library_name(plan))}",
        f"configuration={configuration(plan)}",
        _shell_array("pythons", target.pythons),
        _shell_array("artifacts", plan.recipe.build.artifacts),
        _shell_array("arguments", plan.command),
        *(f"export {name}=${{{name}:-{value}}}" for name, value in defaults.items()),
        f"export ORTBUILD_NVIDIA_HOMES={_shell_word(':'.join(nvidia_homes(target)))}",
        f"export ORTBUILD_TARGETS={_shell_word(' '.join(plan.targets))}",
        *(f"export {name}={_shell_word(value)}" for name, value in sorted(plan.environment.items())),
    ]
    return "\n".join(lines) + "\n"
