"""The target's headers and libraries for a cross build, and its wheel's test under qemu-user."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ortbuild.errors import HostError, InputError
from ortbuild.plan.cross import packaged_sysroot
from ortbuild.recipe.schema import Dependency
from ortbuild.runners.native import run_isolated
from ortbuild.runners.protocol import NoPythonError
from ortbuild.support.files import sha256_of
from ortbuild.support.processes import Completed
from ortbuild.toolchains.base import Installation, Toolchain, made_once, unpack_over
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.python import target_python
from ortbuild.toolchains.conda.sets import target_python_set

# A copy of a whole board is too large to read on every run. These are the parts that reach the binaries.
_COMPILED_AGAINST = ("usr/include/**/*", "usr/lib/gcc/**/*", "lib/*/libc.so.*", "usr/lib/*/libstdc++.so.*")


class CrossSysroot(Toolchain):
    """The recipe's own folder, or else Debian's packages, or else the files of the target's image."""

    def check(self) -> None:
        find_qemu()

    def fetch(self) -> None:
        self._packages()
        self._python_packages()
        for python in self.plan.target.pythons:
            self._numpy(python)

    def install(self, installation: Installation) -> None:
        homes = {python: target_python(self.plan, python, self.fetcher) for python in self._other_pythons}
        if own := self.plan.recipe.build.sysroot:
            folder = Path(own)
            files = (file for pattern in _COMPILED_AGAINST for file in folder.glob(pattern) if file.is_file())
            content: object = {
                str(file.relative_to(folder)): sha256_of(file) for file in files if not file.is_symlink()
            }
        elif packages := self._packages():
            folder = made_once(
                "sysroot", [*packages, *homes.values()], partial(_assemble, packages, homes.values())
            )
            content = [package.name for package in (*packages, *self._python_packages())]
        else:
            folder, content = self._from_image()
        self._require_headers(folder)
        installation.links["sysroot"] = folder
        installation.facts["sysroot"] = content
        # This gives the wheel the target's platform tag.
        installation.environment["_PYTHON_HOST_PLATFORM"] = f"linux-{self.plan.target.machine}"
        installation.sandbox = lambda python: EmulatedSandbox(
            folder.resolve(),
            homes.get(python, folder.resolve() / "usr"),
            python,
            self._numpy(python),
            installation.libraries,
        )

    def _packages(self) -> list[Path]:
        """There are none where the sysroot comes from elsewhere."""
        known = packaged_sysroot(self.plan.recipe, self.plan.target.os)
        if not known:
            return []
        sources = [Dependency(deb=name, suite=known.suite) for name in known.packages]
        return [self.fetcher.file(source, architecture=self.plan.target.machine) for source in sources]

    @property
    def _other_pythons(self) -> list[str]:
        """Those that Debian's packages lack come from conda-forge."""
        known = packaged_sysroot(self.plan.recipe, self.plan.target.os)
        return [python for python in self.plan.target.pythons if known and python != known.python]

    def _python_packages(self) -> list[Path]:
        sets = (target_python_set(self.plan, python) for python in self._other_pythons)
        return [file for wanted in sets for file in channel.download(wanted, self.fetcher)]

    def _numpy(self, python: str) -> Path:
        version = self.plan.python_packages[python][0].partition("==")[2] or None
        source = Dependency(pypi="numpy", version=version)
        return self.fetcher.file(source, f"numpy-{python}", self.plan.target.machine, python=python)

    def _from_image(self) -> tuple[Path, str]:
        """Returns the folder, and the image's digest."""
        # Docker's client is slow to import, and only this way needs it.
        from ortbuild.runners.docker import images
        from ortbuild.runners.docker.engine import require_engine
        from ortbuild.toolchains.image import Image

        engine, target = require_engine(), self.plan.target
        digest = Image(self.plan, self.fetcher, engine).base_digest()

        def create(folder: Path) -> None:
            self.fetcher.reporter.output(f"Copying the sysroot from {target.image}")
            with self.fetcher.store.scratch() as scratch:
                reference = images.reference_for_machine(engine, target.image, target.machine)
                images.export_file_system(engine, reference, scratch / "image.tar")
                _unpack_all([scratch / "image.tar"], folder)

        return made_once("sysroot", [digest], create), digest

    def _require_headers(self, folder: Path) -> None:
        plan = self.plan
        needed = ["usr/include/stdio.h", "usr/include/c++"]
        if "wheel" in plan.recipe.build.artifacts:
            needed += [f"usr/include/python{python}/Python.h" for python in plan.target.pythons]
        if missing := [path for path in needed if not (folder / path).exists()]:
            raise InputError(
                f"The sysroot for {plan.target.os} lacks {', '.join(missing)}.",
                "Set target.python to the target's own, or give build.sysroot a copy of a target that has "
                "g++ and python3-dev installed.",
            )


@dataclass(frozen=True)
class EmulatedSandbox:
    """Runs a cross-compiled wheel with the target's Python, on the sysroot's libraries."""

    sysroot: Path
    home: Path  # Python's
    python: str
    numpy: Path
    libraries: Sequence[str]

    def run(self, wheel: Path | None, folder: Path, args: Sequence[str]) -> Completed:
        if not (self.home / f"bin/python{self.python}").exists() and not wheel:
            raise NoPythonError(f"the sysroot has no Python {self.python} to run it with")
        with tempfile.TemporaryDirectory(prefix="ortbuild-sandbox-") as site:
            # The sysroot has no pip, and unpacking is all that these two wheels need.
            for package in filter(None, (self.numpy, wheel)):
                with zipfile.ZipFile(package) as archive:
                    archive.extractall(site)
            libraries = f"LD_LIBRARY_PATH={':'.join(self.libraries)}"
            emulator = [find_qemu(), "-L", str(self.sysroot), "-E", libraries]
            python = [f"{self.home}/bin/python{self.python}", "-S"]
            environment = {"PYTHONHOME": str(self.home), "PYTHONPATH": site}
            return run_isolated([*emulator, *python, *args], folder, environment)


def find_qemu() -> str:
    if qemu := shutil.which("qemu-aarch64-static") or shutil.which("qemu-aarch64"):
        return qemu
    raise HostError(
        "A cross-compiled wheel is smoke-tested under qemu-user, which is not installed.",
        "Install it: apt-get install qemu-user-static",
    )


def _assemble(packages: list[Path], pythons: Iterable[Path], folder: Path) -> None:
    _unpack_all(packages, folder)
    for headers in (each for home in pythons for each in home.glob("include/python*")):
        shutil.copytree(headers, folder / "usr/include" / headers.name)


def _unpack_all(archives: list[Path], folder: Path) -> None:
    for archive in archives:
        unpack_over(archive, folder)
    # An absolute link would lead the linker to the host's libraries.
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(folder / target.relative_to("/"), link.parent))
