"""Proves a wheel or a C library by running it: in a sandbox here, or through a kit on the device."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from ortbuild.errors import CheckError, input_errors
from ortbuild.plan.model import Plan
from ortbuild.recipe.schema import SmokeModel
from ortbuild.recipe.spelling import parse_architecture
from ortbuild.runners.protocol import NoPythonError, Sandbox
from ortbuild.sources.fetcher import Fetcher
from ortbuild.support.events import Reporter
from ortbuild.support.files import sha256_of
from ortbuild.support.formats import decode_versioned
from ortbuild.support.wheels import read_wheel
from ortbuild.verify import references
from ortbuild.verify.artifacts import is_wheel, read_artifact
from ortbuild.verify.audit.model import SmVersion
from ortbuild.verify.audit.nvidia import ptx_runs, sass_runs
from ortbuild.verify.audit.package_checks import check_record
from ortbuild.verify.checks import Check, Status, failures
from ortbuild.verify.kit import DEFAULT_TIMEOUT, Kit, ProbeError
from ortbuild.verify.probe.common import FORMAT, RESULT_FILES, Json

_EVERY_SM = range(30, 300)
_RETAGGED = (".dist-info/WHEEL",)  # Upstream retagged its early wheels without a new RECORD.


class Gpu(msgspec.Struct, frozen=True):
    name: str
    sm: int
    driver_cuda: str


class SmokeReport(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Literal["smoke"] = "smoke"
    wheel: str
    sha256: str
    summary: str  # says "not run on a GPU" where a GPU wheel was not
    ran_on_gpu: bool = False
    gpu: Gpu | None = None
    ort_version: str | None = None
    python: str | None = None
    machine: str | None = None
    import_output: str = ""
    libraries: tuple[str, ...] = ()  # NVIDIA's, as they were loaded
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return not failures(self.checks)

    def to_json(self) -> dict[str, Any]:
        return {**msgspec.json.decode(msgspec.json.encode(self)), "passed": self.passed}


@dataclass(frozen=True)
class SmokeOptions:
    require_gpu: bool = False
    timeout: float = DEFAULT_TIMEOUT
    on_build_host: bool = False  # A GPU that the plan does not build for then counts as no GPU.
    conformance: bool = False  # The plan can ask for it too.
    models: tuple[SmokeModel, ...] = ()  # beyond the plan's
    fetcher: Fetcher | None = None  # for ONNX's tests and evaluator, and for official wheels


class RecordError(CheckError):
    """The wheel is not what its RECORD says."""


def smoke(artifact: Path, plan: Plan | None, sandbox: Sandbox, options: SmokeOptions) -> SmokeReport:
    """Whatever is wrong with the artifact is a failed check; only a file that cannot be read raises."""
    try:
        kit = smoke_kit(artifact, plan, options)
    except RecordError as error:
        return _not_run(artifact, "wheel.record", "failed", error.message)
    return run_kit(kit, artifact, sandbox)


def installed_kit(options: SmokeOptions) -> Kit:
    return Kit(_job({"cpu"}, None, options) | {"forking": False}, [], options.models)


def smoke_installed(python: Sandbox, options: SmokeOptions) -> SmokeReport:
    return msgspec.convert(installed_kit(options).run(lambda _: python), SmokeReport)


def run_kit(kit: Kit, artifact: Path, sandbox: Sandbox) -> SmokeReport:
    try:
        return msgspec.convert(kit.run(lambda _: sandbox), SmokeReport)
    except NoPythonError as error:
        required: Status = "failed" if kit.job["require_gpu"] else "skipped"
        return _not_run(artifact, "import", required, error.message)
    except CheckError as error:
        return _not_run(
            artifact, "probe" if isinstance(error, ProbeError) else "install", "failed", error.message
        )


def read_report(path: Path) -> SmokeReport:
    fix = f"Give the {RESULT_FILES['smoke']} that the kit wrote."
    with input_errors(f"Cannot read {path}", fix):
        return decode_versioned(path.read_bytes(), SmokeReport, FORMAT, path, fix)


def serves(entry: str, sm: int) -> bool:
    """`entry` is one of target.cuda_architectures; one that names no SM, such as "native", may serve any."""
    built = parse_architecture(entry)
    if not built:
        return True
    runs = ptx_runs if built.code == "virtual" else sass_runs
    return runs(SmVersion(built.number, built.suffix), sm)


def models_of(plan: Plan | None) -> tuple[SmokeModel, ...]:
    """A model of `operators_from` runs with its defaults, unless [[smoke.models]] has it too."""
    if not plan:
        return ()
    listed = plan.recipe.smoke.models
    paths = {model.path for model in listed}
    return (
        *listed,
        *(SmokeModel(path=path) for path in plan.recipe.build.operators_from if path not in paths),
    )


def smoke_kit(artifact: Path, plan: Plan | None, options: SmokeOptions) -> Kit:
    facts = read_artifact(artifact)
    if is_wheel(artifact) and (record := check_record(read_wheel(artifact), _RETAGGED)).status == "failed":
        raise RecordError(f"{artifact.name}: {record.detail}", "Download or build it again.")
    job, models = _job(facts.providers, plan, options), (*models_of(plan), *options.models)
    kit = Kit(job, [artifact], models)
    fetcher = options.fetcher or Fetcher(Reporter())
    if job["reduced_operators"]:
        evaluated = [references.evaluated(model, fetcher, options.timeout) for model in models]
        kit = replace(kit, models=[model for model, _ in evaluated], notes=[notes for _, notes in evaluated])
    if options.conformance or (plan and plan.recipe.smoke.conformance):
        job["conformance"] = {}
        if not job["reduced_operators"]:
            job["conformance"], files = references.node_tests(references.suite_for(artifact, plan), fetcher)
            kit = replace(kit, files=files)
    return kit


def perf_test_kit(program: Path, library: Path, plan: Plan) -> Kit:
    job = _job({"cpu"}, plan, SmokeOptions())
    job["perf_test"] = {"name": program.name, "path": "perf-test", "sha256": sha256_of(program)}
    return Kit(job, [library], [], {"perf-test": program})


def _job(providers: Iterable[str], plan: Plan | None, options: SmokeOptions) -> Json:
    tensorrt = plan.target.tensorrt if plan else None
    if plan:
        wanted = {"cpu": True, "cuda": plan.target.cuda, "tensorrt": tensorrt}
        providers = [name for name in wanted if wanted[name]]
    job: Json = {
        "kind": "smoke",
        "providers": sorted(providers),
        "from_recipe": plan is not None,
        "data_dependent_ops": bool(tensorrt and tensorrt.data_dependent_ops),
        "reduced_operators": bool(plan and references.is_reduced(plan)),
        "require_gpu": options.require_gpu,
        "timeout": options.timeout,
    }
    job["forking"] = job["providers"] == ["cpu"]
    if options.on_build_host and plan and plan.target.cuda and plan.target.cuda_architectures:
        sms = [sm for sm in _EVERY_SM if any(serves(entry, sm) for entry in plan.target.cuda_architectures)]
        job["built_for"] = {"sms": sms, "cuda_major": int(plan.target.cuda.split(".")[0])}
    return job


def _not_run(artifact: Path, check_id: str, status: Status, detail: str) -> SmokeReport:
    summary = f"0 passed, {status == 'failed':d} failed, {status == 'skipped':d} skipped; nothing was run"
    checks = (Check(check_id, status, detail),)
    return SmokeReport(wheel=artifact.name, sha256=sha256_of(artifact), summary=summary, checks=checks)
