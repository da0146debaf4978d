"""All that is asked of py-rattler. It is slow to import, so this module is loaded only when it is needed."""

import asyncio
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, InvalidChannelError, SolverError
from rattler.networking import AuthenticationMiddleware, Client, RetryMiddleware

from ortbuild.errors import HostError, SourceError
from ortbuild.sources.settings import Settings
from ortbuild.support.locations import home
from ortbuild.support.redaction import redact
from ortbuild.toolchains.conda.packages import CHANNEL, Package, PackageSet, UnsolvableError

# The settings limit a server's silence. py-rattler can limit only a whole request, and an index may be large.
_SILENCES_PER_REQUEST = 10


def channel_url(settings: Settings) -> str:
    """A rewrite rule may give the channel by its name, or by its address."""
    by_name = settings.rewritten(f"{CHANNEL}/")
    return by_name if by_name != f"{CHANNEL}/" else settings.rewritten(rattler.Channel(CHANNEL).base_url)


def solve(wanted: PackageSet, settings: Settings) -> list[Package]:
    # The host's own kernel and GPU are left out, so that every host gets the same answer.
    offered = {"__unix": "0", "__linux": "4.18", "__glibc": wanted.glibc}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in offered.items()
    ]
    with _index(settings) as (gateway, channels):
        try:
            subdirs = [rattler.Subdir(wanted.subdir), rattler.Subdir("noarch")] if wanted.subdir else None
            solving = rattler.solve(channels, wanted.specs, gateway, subdirs, virtual_packages=virtual)
            records = asyncio.run(solving)
        except SolverError as error:
            raise UnsolvableError(wanted, str(error)) from None
    return sorted(
        Package(
            each.name.normalized,
            str(each.version),
            f"{each.subdir}/{each.file_name}",
            (each.sha256 or b"").hex(),
            each.size or 0,
        )
        for each in records
    )


def versions_of(name: str, settings: Settings) -> set[str]:
    with _index(settings) as (gateway, channels):
        query = gateway.query(channels, [rattler.Subdir.current(), "noarch"], [name], recursive=False)
        return {str(record.version) for records in asyncio.run(query) for record in records}


def install(files: Sequence[Path], folder: Path, scratch: Path) -> None:
    """No script of a package is run."""

    async def link() -> None:
        records = [await rattler.RepoDataRecord.from_package_archive(file) for file in files]
        await rattler.install(records, folder, scratch, execute_link_scripts=False, show_progress=False)

    try:
        asyncio.run(link())
    except InstallerError as error:
        raise HostError(
            f"{CHANNEL}'s packages cannot be installed in {folder}: {error}",
            "Check the free space. ORTBUILD_HOME moves ortbuild's own files, and its path must be short.",
        ) from None


@contextmanager
def _index(settings: Settings) -> Iterator[tuple[rattler.Gateway, list[rattler.Channel]]]:
    url = channel_url(settings)
    with _trusting(settings.trusted_certificates()):
        middlewares = RetryMiddleware(settings.retries), AuthenticationMiddleware()
        client = Client(list(middlewares), timeout=math.ceil(_SILENCES_PER_REQUEST * settings.timeout))
        try:
            gateway = rattler.Gateway(home() / "environments/conda-index", client=client)
            yield gateway, [rattler.Channel(url)]
        except (GatewayError, InvalidChannelError) as error:
            raise SourceError(
                f"The index of {CHANNEL} cannot be read from {redact(url)}: {redact(str(error))}",
                f"Check the network and HTTPS_PROXY, or name a mirror: ORTBUILD_URL_REWRITES={CHANNEL}/=URL/",
            ) from None


@contextmanager
def _trusting(certificates: str | None) -> Iterator[None]:
    """py-rattler takes a private CA only from this variable."""
    before = os.environ.get("SSL_CERT_FILE")
    if certificates:
        os.environ["SSL_CERT_FILE"] = certificates
    try:
        yield
    finally:
        os.environ.pop("SSL_CERT_FILE", None)
        if before is not None:
            os.environ["SSL_CERT_FILE"] = before
