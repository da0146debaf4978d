"""JetPack releases, and how L4T versions map to them."""

from functools import cache

from ortbuild.catalog import tables
from ortbuild.catalog.versions import nearest, parts, series, within


class JetPack(tables.Row, frozen=True, kw_only=True):
    version: str
    l4t: tuple[str, ...]
    os: str
    image: str
    cuda: str
    cudnn: str
    tensorrt: str
    boards: dict[str, str]  # architecture -> the SoC's directory in NVIDIA's apt repository
    cuda_upgrades: str  # the toolkits that run on this release's driver
    apt_folders: tuple[str, ...]  # those of NVIDIA's apt repository that hold its CUDA, cuDNN and TensorRT

    @property
    def suite(self) -> str:
        """Its suite in NVIDIA's apt repository. The first, for L4T 32.3, has no minor version."""
        return "r32" if within(self.l4t[0], "32.3") else f"r{series(self.l4t[0])}"


@cache
def releases() -> dict[str, JetPack]:
    return {row.version: row for row in tables.inheriting_rows("jetpack", "jetpack", JetPack, unverified="")}


def _padded(version: str) -> tuple[int, ...]:
    return (*parts(version), 0, 0)[:3]


@cache
def find(version: str) -> tuple[JetPack, bool]:
    """The row for a JetPack version, and whether it is that very release rather than the nearest."""
    for row in releases().values():
        if len(parts(version)) > 1 and _padded(row.version) == _padded(version):
            return row, True
    row = releases()[nearest(version, releases())]
    return row, len(parts(version)) < 3 and within(row.version, version)


@cache
def for_l4t(version: str) -> tuple[JetPack, bool]:
    """The row for an L4T version such as "32.5.0", and whether the catalog has that very version."""
    by_l4t = {l4t: row for row in releases().values() for l4t in row.l4t}
    l4t = nearest(version, by_l4t)
    return by_l4t[l4t], within(l4t, version)


def for_platform(platform: str) -> tuple[JetPack | None, bool]:
    """The JetPack of "jetpack-6.2" or "l4t-36.4.3", and whether the catalog has that very release."""
    family, _, version = platform.partition("-")
    if family in ("jetpack", "l4t") and parts(version):
        return find(version) if family == "jetpack" else for_l4t(version)
    return None, True
