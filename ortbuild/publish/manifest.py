"""The record beside each artifact: what went into it, how it was built, and what was proven of it."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from ortbuild.errors import InputError, input_errors
from ortbuild.identity import ToolchainRecord
from ortbuild.plan.model import Plan
from ortbuild.publish.label import target_name
from ortbuild.sources.lock import portable_recipe
from ortbuild.sources.store import Input
from ortbuild.support.files import sha256_of
from ortbuild.support.formats import decode_versioned, write_json
from ortbuild.support.redaction import redact_data

FORMAT = 1
NOT_RUN_ON_A_GPU = "not run on a GPU"

Json = dict[str, Any]


class ArtifactFile(msgspec.Struct, frozen=True):
    name: str
    sha256: str
    size: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    artifact: ArtifactFile
    gpu: str = NOT_RUN_ON_A_GPU
    created: str
    ortbuild: str
    ort_version: str
    target_name: str
    target: Json
    recipe: Json
    inputs: list[Input]
    remedies: list[str] = []
    command: list[str]
    environment: dict[str, str] = {}
    toolchain: Json
    host: Json = {}
    unity: Json = {}
    timings: dict[str, float] = {}  # seconds per stage
    ccache: Json = {}
    audit: Json | None = None
    smoke: Json | None = None  # None: not run
    device_reports: list[Json] = []  # smoke reports attached later
    image: Json | None = None  # of a runtime image: its tag, id, base and packages


def make_manifest(
    artifact: Path,
    plan: Plan,
    *,
    inputs: Sequence[Input],
    toolchain: ToolchainRecord,
    unity_excluded: Sequence[str] = (),
    timings: Mapping[str, float] = {},
    ccache: Mapping[str, Any] = {},
    audit: Json | None = None,
    smoke: Json | None = None,
    device_reports: Sequence[Json] = (),
    image: Mapping[str, object] | None = None,
) -> Manifest:
    """`unity_excluded` are the files that recovery left out of batches, beyond the plan's own."""
    fields = {
        "artifact": ArtifactFile(artifact.name, sha256_of(artifact), artifact.stat().st_size),
        "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "ortbuild": version("ortbuild"),
        "ort_version": plan.ort_version,
        "target_name": target_name(plan.target),
        "target": plan.target,
        "recipe": {"name": plan.name, **portable_recipe(plan.recipe)},
        "inputs": inputs,
        "remedies": plan.remedies,
        "command": plan.command,
        "environment": dict(plan.environment),
        "toolchain": {"identity": toolchain.identity, "details": dict(toolchain.details)},
        "host": plan.host,
        "unity": {"batch": plan.unity_batch, "excluded": sorted({*plan.unity_exclude, *unity_excluded})},
        "timings": {stage: round(seconds, 2) for stage, seconds in timings.items()},
        "ccache": dict(ccache),
        "audit": audit,
        "smoke": smoke,
        "image": image,
    }
    plain = redact_data(msgspec.to_builtins(fields, enc_hook=str))
    return with_device_reports(msgspec.convert(plain, Manifest), redact_data(list(device_reports)))


def manifest_path(artifact: Path) -> Path:
    return artifact.with_name(f"{artifact.name}.manifest.json")


def read_manifest(path: Path) -> Manifest:
    with input_errors(f"Cannot read {path}", "A build writes WHEEL.manifest.json beside its wheel."):
        return decode_versioned(path.read_bytes(), Manifest, FORMAT, path, "Restore it, or build again.")


def attach_smoke_report(path: Path, report: Json) -> Manifest:
    """Adds a report from a device, once it is shown to be about this very wheel."""
    manifest = read_manifest(path)
    if report["sha256"] != manifest.artifact.sha256:
        raise InputError(
            f"The report is about a wheel with SHA-256 {report['sha256']}, "
            f"and {manifest.artifact.name} has {manifest.artifact.sha256}.",
            "Export a kit from this wheel, and run that on the device.",
        )
    manifest = with_device_reports(manifest, [redact_data(report)])
    write_json(path, manifest)
    return manifest


def with_device_reports(manifest: Manifest, reports: Sequence[Json]) -> Manifest:
    attached = [*manifest.device_reports, *(new for new in reports if new not in manifest.device_reports)]
    on_gpus = [run for run in (manifest.smoke, *attached) if run and run.get("ran_on_gpu")]
    verdicts = [bool(run.get("passed")) for run in on_gpus]
    if not verdicts:
        gpu = NOT_RUN_ON_A_GPU
    elif all(verdicts):
        gpu = "passed on a GPU"
    else:
        gpu = f"failed in {verdicts.count(False)} of {len(verdicts)} runs on a GPU"
    return msgspec.structs.replace(manifest, device_reports=attached, gpu=gpu)
