"""A Python from conda-forge, with its headers."""

from pathlib import Path

from ortbuild.plan.model import Plan
from ortbuild.sources.fetcher import Fetcher
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.sets import python_set, target_python_set


def conda_python(plan: Plan, python: str, fetcher: Fetcher) -> Path:
    def arrange(folder: Path) -> None:
        # Python.h of older releases includes crypt.h, which the sysroots lack.
        for header in folder.glob("include/python*/Python.h"):
            header.with_name("crypt.h").symlink_to("../crypt.h")

    return channel.folder_of(python_set(plan, python), fetcher, arrange) / "bin/python3"


def target_python(plan: Plan, python: str, fetcher: Fetcher) -> Path:
    """The folder of a Python for a cross build's target, which runs only under emulation."""

    def arrange(folder: Path) -> None:
        # A wheel must be tested with the sysroot's libstdc++, and this Python would find its own first.
        for library in folder.glob("lib/libstdc++.so*"):
            library.unlink()

    return channel.folder_of(target_python_set(plan, python), fetcher, arrange)
