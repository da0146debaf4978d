"""A kit: a folder with the probe, a job and its models, which runs in a sandbox or on a device."""

import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ortbuild.errors import CheckError, InputError, input_errors
from ortbuild.recipe.schema import SmokeModel
from ortbuild.runners.protocol import Sandbox
from ortbuild.support.files import sha256_of
from ortbuild.verify import probe
from ortbuild.verify.artifacts import is_wheel, read_artifact
from ortbuild.verify.probe.common import (
    BAD_INPUT_FILE,
    FORMAT,
    JOB_FILE,
    RESULT_FILES,
    Json,
    read_json,
    write_json,
)

# The limit is for each model. TensorRT may build engines for many minutes, and emulation is slower still.
DEFAULT_TIMEOUT = 1800.0

SandboxFor = Callable[[Path], Sandbox]

_RUN_PY = '''\
"""Run `python3 run.py` on the device. It needs Python 3.6 or newer and numpy, and no network."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True

if __name__ == "__main__":
    from probe.main import main

    sys.exit(main(Path(__file__).resolve().parent))
'''
# The entry of a TensorProto that names the file of its data: key "location", then the value's length.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


class ProbeError(CheckError):
    """The probe itself ended without a result."""


@dataclass(frozen=True)
class Kit:
    job: Json
    wheels: Sequence[Path]  # or C libraries; with none, it runs on what the sandbox has
    models: Sequence[SmokeModel]
    files: Mapping[str, Path] = field(default_factory=dict)  # more that the job names, by its path in the kit
    notes: Sequence[Json] = ()  # more for each model's entry in the job

    def run(self, sandbox_for: SandboxFor) -> Json:
        """Runs the job with each wheel in its own sandbox, and returns the report or the recording."""
        with tempfile.TemporaryDirectory(prefix="ortbuild-kit-") as scratch:
            folder = Path(scratch)
            self._write(folder)
            result = folder / RESULT_FILES[self.job["kind"]]
            for index in self.job.get("visits", range(len(self.wheels) or 1)):
                wheel = self.wheels[index] if self.wheels else Path()
                to_install = wheel if is_wheel(wheel) else None
                done = sandbox_for(wheel).run(to_install, folder, ["run.py", "--installed", str(index)])
                if (folder / BAD_INPUT_FILE).exists():
                    message = read_json(folder / BAD_INPUT_FILE)["message"]
                    raise InputError(
                        message, "See `ortbuild profile --help` for --shape, --inputs and the other options."
                    )
                if done.code not in (0, CheckError.exit_code) or not result.exists():
                    ending = f"signal {-done.code}" if done.code < 0 else f"status {done.code}"
                    raise ProbeError(f"The probe ended with {ending}: {done.output.strip()[-1000:]}")
            return read_json(result)

    def export(self, destination: Path) -> None:
        """The folder appears whole or not at all. Files already there may be a device's results."""
        with input_errors(f"Cannot write a kit to {destination}", "Choose another folder."):
            if destination.exists() and any(destination.iterdir()):
                raise InputError(
                    f"{destination} is not empty.", "Export into a new folder, or remove this one."
                )
            destination.absolute().parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=destination.absolute().parent) as scratch:
                folder = Path(scratch)
                self._write(folder)
                for index, wheel in enumerate(self.wheels):
                    if is_wheel(wheel):
                        _copy(wheel, folder / _wheel_path(self.wheels, index))
                destination.mkdir(exist_ok=True)
                for entry in list(folder.iterdir()):
                    shutil.move(entry, destination)

    def _write(self, folder: Path) -> None:
        """Fills an empty folder with all but the wheels, which a sandbox installs itself."""
        (folder / "run.py").write_text(_RUN_PY)
        shutil.copytree(
            Path(probe.__file__).parent, folder / "probe", ignore=shutil.ignore_patterns("__pycache__")
        )
        names = _distinct([Path(model.path).stem for model in self.models])
        models = [_add_model(folder, index, names[index], model) for index, model in enumerate(self.models)]
        for entry, notes in zip(models, self.notes, strict=False):
            entry |= notes
        wheels = _wheel_entries(self.wheels)
        for path, entry in zip(self.wheels, wheels, strict=True):
            if not is_wheel(path):
                _add_library(folder, path, entry)
        for relative, source in self.files.items():
            _copy(source, folder / relative)
        write_json(folder / JOB_FILE, {"format": FORMAT, **self.job, "wheels": wheels, "models": models})


def _wheel_path(wheels: Sequence[Path], index: int) -> str:
    """Several wheels get a folder each, since two builds often have one file name."""
    return wheels[0].name if len(wheels) == 1 else f"wheels/{index + 1}/{wheels[index].name}"


def _wheel_entries(wheels: Sequence[Path]) -> list[Json]:
    labels = _distinct(
        ["-".join(path.name.split("-")[:2]) if is_wheel(path) else path.name for path in wheels]
    )
    return [
        {"name": wheel.name, "label": labels[i], "path": _wheel_path(wheels, i), "sha256": sha256_of(wheel)}
        for i, wheel in enumerate(wheels)
    ]


def _add_library(folder: Path, path: Path, entry: Json) -> None:
    """A bare library takes along the providers beside it, which is where ORT looks for them."""
    library = read_artifact(path)
    entry |= {"kind": library.kind, "library": library.member, "platform": library.platforms[0]}
    destination = folder / entry["path"]
    _copy(path, destination)
    for provider in library.beside:
        _copy(provider, destination.with_name(provider.name))


def _distinct(names: Sequence[str]) -> list[str]:
    return [name if names.count(name) == 1 else f"{name}#{index + 1}" for index, name in enumerate(names)]


def _add_model(folder: Path, index: int, name: str, model: SmokeModel) -> Json:
    """The copies get ASCII names, which Python 3.6 can open in any locale."""
    source, home = Path(model.path), f"models/{index + 1}"
    entry: Json = {**msgspec.to_builtins(model), "name": name}
    entry["path"] = f"{home}/model{'.ort' if source.suffix == '.ort' else '.onnx'}"
    _copy(source, folder / entry["path"])
    for relative in _external_data(source):
        _copy(source.parent / relative, folder / home / relative)
    for key, arrays in (("inputs", model.inputs), ("outputs", model.outputs)):
        if arrays:
            entry[key] = f"{home}/{key}.npz"
            _copy(Path(arrays), folder / entry[key])
    return entry


def files_of(model: SmokeModel) -> list[Path]:
    """All that a model's test reads."""
    path = Path(model.path)
    weights = [path.parent / name for name in sorted(_external_data(path))]
    return [path, *weights, *(Path(arrays) for arrays in (model.inputs, model.outputs) if arrays)]


def _external_data(model: Path) -> set[Path]:
    """The files beside a model that hold its weights. ORT accepts none outside the model's folder."""
    if not model.stat().st_size:
        raise InputError(f"{model} is empty.", "Give an ONNX model.")
    found = set()
    with model.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for end, length in [(match.end(), match[1]) for match in _EXTERNAL_DATA.finditer(data)]:
            size = length[0] & 0x7F | (length[1] << 7 if len(length) > 1 else 0)
            found.add(Path(os.fsdecode(data[end : end + size])))
    inside = (path for path in found if not path.is_absolute() and ".." not in path.parts)
    return {path for path in inside if (model.parent / path).is_file()}


def _copy(source: Path, destination: Path) -> None:
    if not source.is_file():
        raise InputError(f"There is no file at {source}.", "Correct the path.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
