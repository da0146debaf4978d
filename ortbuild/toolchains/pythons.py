"""This host's Pythons, and private environments of them: for a build's tools, and for testing a wheel."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ortbuild.catalog.versions import series
from ortbuild.errors import CheckError, HostError, SourceError
from ortbuild.plan.model import Plan
from ortbuild.plan.portable import may_take_only_python, uses_conda_forge
from ortbuild.render.toolchain import requirements
from ortbuild.runners.native import run_isolated
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.wheels import Interpreter, python_wheels
from ortbuild.support.processes import Completed, answer_of, output_of
from ortbuild.toolchains.base import Installation, Toolchain, made_once
from ortbuild.toolchains.conda.packages import CHANNEL
from ortbuild.toolchains.conda.python import conda_python

_PIP_OPTIONS = ("--isolated", "--no-compile", "--no-index", "--no-deps", "--disable-pip-version-check")
_OFTEN_IMPORTED = "numpy.random, setuptools.command.egg_info, setuptools.command.install, wheel.bdist_wheel"
_FREE_THREADED = re.compile(r"cpython-\d+t")
_DESCRIBE = """import sys, sysconfig
print(sys.executable, "%d.%d" % sys.version_info[:2], sep="\\n")
print(sysconfig.get_config_var("SOABI") or sysconfig.get_platform())"""


class PythonEnvironments(Toolchain):
    """An environment for each of the target's Pythons. The first also holds CMake and Ninja."""

    def fetch(self) -> None:
        for python, packages in requirements(self.plan).items():
            environment_wheels(interpreter_for(self.plan, python, self.fetcher), packages, self.fetcher)

    def install(self, installation: Installation) -> None:
        installation.details["tools"] = " ".join(self.plan.tools)
        for python, packages in requirements(self.plan).items():
            interpreter = interpreter_for(self.plan, python, self.fetcher)
            pip, *wheels = environment_wheels(interpreter, packages, self.fetcher)
            installation.links[f"envs/{python}"] = _environment_of(interpreter, pip, wheels)
            installation.wheel_facts[python] = [
                answer_of([interpreter.path, "-V"]),
                *(each.name for each in wheels),
            ]
            installation.details[f"python{python}"] = " ".join(self.plan.python_packages[python])
        installation.locations.append(str(installation.links[f"envs/{self.plan.target.pythons[0]}"]))


@dataclass(frozen=True)
class VenvSandbox:
    """A venv that holds only `requirements`, and the wheel in a fresh folder beside it."""

    python: Interpreter
    requirements: Sequence[str]
    environment: Mapping[str, str]
    fetcher: Fetcher

    def run(self, wheel: Path | None, folder: Path, args: Sequence[str]) -> Completed:
        base = environment_with(self.python, self.requirements, self.fetcher)
        with tempfile.TemporaryDirectory(prefix="ortbuild-sandbox-") as site:
            if wheel and (installed := _pip_install(base, [wheel.absolute()], "--target", site)).code:
                raise CheckError(
                    f"pip would not install {wheel.name}:\n{installed.output.strip()}",
                    "Run `ortbuild audit` on it to see its machine and Python tags.",
                )
            environment = {"PYTHONPATH": site, "PYTHONDONTWRITEBYTECODE": "1", **self.environment}
            return run_isolated([base / "bin/python", *args], folder, environment)


def environment_wheels(interpreter: Interpreter, packages: Sequence[str], fetcher: Fetcher) -> list[Path]:
    """The first is pip's, since a Python's own pip may be missing (Debian) or too old for today's wheels."""
    return [*python_wheels(fetcher, interpreter, ["pip"]), *python_wheels(fetcher, interpreter, packages)]


def environment_with(interpreter: Interpreter, packages: Sequence[str], fetcher: Fetcher) -> Path:
    """A venv that is kept, and shared by all that need these very wheels."""
    pip, *wheels = environment_wheels(interpreter, packages, fetcher)
    return _environment_of(interpreter, pip, wheels)


def _environment_of(interpreter: Interpreter, pip: Path, wheels: Sequence[Path]) -> Path:
    def create(folder: Path) -> None:
        output_of(
            [interpreter.path, "-I", "-m", "venv", "--without-pip", folder],
            f"{interpreter.path} could not make a virtual environment",
            "On Debian and Ubuntu: apt-get install python3-venv",
        )
        shutil.unpack_archive(pip, folder / "pip.whl", "zip")  # In a folder it can keep its bytecode.
        if wheels and (installed := _pip_install(folder, wheels)).code:
            raise HostError(
                f"pip could not install {', '.join(each.name for each in wheels)}:\n{installed.output}"
            )
        # Builds and tests write no bytecode. Compiling only what they import is quicker than pip's --compile.
        run_isolated([folder / "bin/python", "-c", f"import {_OFTEN_IMPORTED}"], folder, {})

    return made_once("python", [interpreter.path, pip, *wheels], create)


def _pip_install(environment: Path, wheels: Sequence[Path], *options: str) -> Completed:
    pip = [environment / "bin/python", environment / "pip.whl/pip"]
    return run_isolated([*pip, "install", *_PIP_OPTIONS, *options, *wheels], environment, {})


def interpreter_for(plan: Plan, python: str, fetcher: Fetcher) -> Interpreter:
    """conda-forge's gcc gets conda-forge's Python, since a host's headers may rely on its other headers."""
    if uses_conda_forge(plan.recipe, plan.host):
        return find_interpreter(str(conda_python(plan, python, fetcher)))
    try:
        return find_interpreter(python, plan.recipe.target.interpreters)
    except HostError as missing:
        if not may_take_only_python(plan.recipe):
            raise
        try:
            return find_interpreter(str(conda_python(plan, python, fetcher)))
        except SourceError as error:
            raise HostError(
                f"{missing.message} {CHANNEL} could stand in, but is out of reach:\n  {error.message}",
                f"{missing.fix} Or, for {CHANNEL}: {error.fix}",
            ) from error


def require_headers(interpreter: Interpreter) -> None:
    folder = answer_of(
        [interpreter.path, "-I", "-c", "import sysconfig; print(sysconfig.get_path('include'))"]
    )
    if not Path(folder, "Python.h").exists():
        raise HostError(
            f"{interpreter.path} has no headers.",
            f"Install them: apt-get install python{interpreter.version}-dev.",
        )


def find_interpreter(python: str, preferred: Sequence[str] = ()) -> Interpreter:
    """`python` is a version such as "3.10", or a path."""
    if os.sep in python:
        if found := _describe(Path(python)):
            return found
        raise HostError(
            f"{python} is not a Python that runs here.", "Give the path of a Python 3.6 or newer."
        )
    for candidate in _candidates(python, preferred):
        found = _describe(candidate)
        if found and found.version + "t" * bool(_FREE_THREADED.match(found.abi)) == python:
            return found
    raise HostError(
        f"No Python {python} was found on PATH, nor among pyenv's or uv's.",
        f'Install it (`uv python install {python}`), or name it: target.interpreters = ["/path/to/python"].',
    )


def _candidates(version: str, preferred: Sequence[str]) -> Iterator[Path]:
    yield from (Path(shutil.which(name) or name) for name in preferred)
    yield Path(sys.base_prefix, "bin", f"python{version}")
    yield from (Path(folder, f"python{version}") for folder in os.get_exec_path())
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from _installed(pyenv, f"versions/{series(version)}[.t]*")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")
    yield from _installed(uv, f"cpython-{series(version)}.*")
    yield Path(sys.executable)


def _installed(root: Path, pattern: str) -> list[Path]:
    try:
        return sorted(root.glob(f"{pattern}/bin/python3"), reverse=True)
    except OSError:  # such as another user's folder, named by a variable that `su` kept
        return []


def _describe(candidate: Path) -> Interpreter | None:
    """It gives its own path, since a name on PATH may be a shim, or a shim that fails."""
    lines = answer_of([candidate, "-I", "-c", _DESCRIBE]).splitlines()
    return Interpreter(Path(lines[0]).resolve(), *lines[1:]) if len(lines) == 3 else None
