"""Brings a set of packages through the store into a folder, so that locks and bundles cover it."""

import platform
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from ortbuild.sources.download import Download
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.layout.origins import Expected
from ortbuild.sources.store import Input
from ortbuild.support.files import disk_errors
from ortbuild.toolchains.base import made_once
from ortbuild.toolchains.conda.packages import CHANNEL, Package, PackageSet, UnsolvableError


def packages_of(wanted: PackageSet, fetcher: Fetcher) -> list[Package]:
    """The lock's, or else those of the last run. Only `ortbuild lock` solves a set again."""
    store, key = fetcher.store, [CHANNEL, wanted.name, wanted.specs, wanted.glibc, platform.machine()]
    prefix = f"{wanted.name}/"
    packages = [
        Package(
            each.name.removeprefix(prefix), each.version or "", each.origin.partition("/")[2], each.sha256
        )
        for each in fetcher.locked
        if each.kind == "conda" and each.name.startswith(prefix)
    ]
    if not packages:
        if not fetcher.is_stale(key) and (known := store.recall(key, for_bundle=True)):
            return [Package(*each) for each in known]
        fetcher.require_network(wanted.name, CHANNEL)
        packages = _solve(wanted, fetcher)
    packages.sort()
    with disk_errors():
        store.remember(key, packages, for_bundle=True)
    return packages


def _solve(wanted: PackageSet, fetcher: Fetcher) -> list[Package]:
    from ortbuild.toolchains.conda.solver import solve

    try:
        return solve(wanted, fetcher.settings)
    except UnsolvableError:
        if not wanted.looser:
            raise
        return solve(replace(wanted, specs=wanted.looser), fetcher.settings)


def download(wanted: PackageSet, fetcher: Fetcher) -> list[Path]:
    files, store = [], fetcher.store
    for package in packages_of(wanted, fetcher):
        origin = f"{CHANNEL}/{package.path}"
        with disk_errors():
            if not (stored := store.find(package.sha256)):
                fetcher.require_network(package.name, origin)
                from ortbuild.toolchains.conda.solver import channel_url

                url = channel_url(fetcher.settings) + package.path
                expected = Expected(package.name, package.sha256)
                stored = Download(url, expected, store, fetcher.settings, fetcher.reporter).fetch()
            files.append(store.named(stored, package.path))
        name = f"{wanted.name}/{package.name}"
        fetcher.fetched.append(Input(name, "conda", origin, stored.sha256, version=package.version))
    return files


def folder_of(
    wanted: PackageSet,
    fetcher: Fetcher,
    arrange: Callable[[Path], None],
    inputs: Sequence[object] = (),
) -> Path:
    """Installs the set once, and lets `arrange` finish the folder. `inputs` are what that depends on."""
    files = download(wanted, fetcher)

    def create(folder: Path) -> None:
        from ortbuild.toolchains.conda.solver import install

        fetcher.reporter.output(f"Unpacking {wanted.name} from {CHANNEL}")
        with fetcher.store.scratch() as scratch:
            install(files, folder, scratch)
        arrange(folder)

    return made_once(wanted.name, [*files, *inputs], create)


def program_folder(wanted: PackageSet, fetcher: Fetcher) -> Path:
    """A folder for PATH that holds only the program that the set is named after.

    Such a program cannot change the bytes, so it does not count among the build's inputs.
    """

    def arrange(folder: Path) -> None:
        (folder / "tools").mkdir()
        (folder / "tools" / wanted.name).symlink_to(f"../bin/{wanted.name}")

    uncounted = copy(fetcher)
    uncounted.fetched = []
    return folder_of(wanted, uncounted, arrange) / "tools"
