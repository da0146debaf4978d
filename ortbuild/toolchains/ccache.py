"""A recent ccache for a native build: the host's, or else conda-forge's."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ortbuild.catalog.versions import within
from ortbuild.errors import OrtbuildError
from ortbuild.plan.model import WORKSPACE
from ortbuild.sources.fetcher import Fetcher
from ortbuild.support.processes import answer_of
from ortbuild.toolchains.base import Installation, Toolchain
from ortbuild.toolchains.conda import channel
from ortbuild.toolchains.conda.sets import program_set

RECENT = ">=4.4"  # Older ones pass over nvcc's calls without a word.
_FAILURE = ["last failure to get ccache"]
_SECONDS_BETWEEN_TRIES = 3600
_SECONDS_OF_SILENCE = 3


def host_ccache() -> str | None:
    """Its version, if it is recent."""
    found = re.match(r"ccache version (\d[\d.]*)", answer_of(["ccache", "--version"]))
    return found[1] if found and within(found[1], RECENT) else None


class CompilerCache(Toolchain):
    """It cannot change the bytes, so it is in no lock, and a build goes on without it."""

    def lock(self, locked: Mapping[str, Any]) -> dict[str, Any]:
        return {}

    def fetch(self) -> None:
        if not host_ccache():
            with suppress(OrtbuildError):
                channel.download(program_set(self.plan, "ccache"), self.fetcher)

    def install(self, installation: Installation) -> None:
        if host_ccache():
            return
        if folder := self._from_conda_forge():
            installation.links["ccache"] = folder
            installation.programs.append(f"{WORKSPACE}/ccache")
        else:
            self.fetcher.reporter.note(
                "This host has no ccache 4.4 or newer, and conda-forge's cannot be had, so this build has no "
                "compiler cache. Install one to make a new workspace quick."
            )

    def _from_conda_forge(self) -> Path | None:
        """A firewall may answer only with silence, so it is not asked again soon after a failure."""
        store, settings = self.fetcher.store, self.fetcher.settings
        failed_lately = time.time() - (store.recall(_FAILURE) or 0) < _SECONDS_BETWEEN_TRIES
        fetcher = Fetcher(self.fetcher.reporter, self.fetcher.offline or failed_lately, store.bundle)
        fetcher.settings = replace(
            settings, retries=min(settings.retries, 1), timeout=min(settings.timeout, _SECONDS_OF_SILENCE)
        )
        try:
            return channel.program_folder(program_set(self.plan, "ccache"), fetcher)
        except OrtbuildError as error:
            self.fetcher.reporter.output(f"ccache: {error.message}")
            if not fetcher.offline:
                store.remember(_FAILURE, time.time())
            return None
