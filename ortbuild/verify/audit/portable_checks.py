"""Checks that the binaries need nothing of the build machine: the manylinux policy, and run paths."""

import re
from collections.abc import Iterator
from functools import cache

from ortbuild.catalog import systems, tables
from ortbuild.catalog.versions import parts
from ortbuild.plan.model import Plan
from ortbuild.support.locations import home
from ortbuild.verify.audit.model import Contents, first_few
from ortbuild.verify.audit.package_checks import promised_glibc
from ortbuild.verify.audit.system_checks import is_loader, is_nvidia
from ortbuild.verify.checks import Check

# These are the workspace and the tools in a container, and their like in any machine's ORTBUILD_HOME.
_OUR_FOLDERS = re.compile(
    r"^(/opt)?/ortbuild(/|$)|^/var/tmp/ortbuild-|/environments/[\w.-]+-[0-9a-f]{16}(/|$)|/workspaces/[^/]+/root(/|$)"
)


class Policy(tables.Row, frozen=True, kw_only=True):
    name: str
    libraries: frozenset[str]
    more_libraries: frozenset[str] = frozenset()
    unnumbered: frozenset[str]
    newest: dict[str, dict[str, str]]

    def limits(self, machine: str) -> dict[str, str]:
        own = {"GLIBC": self.name.replace("_", "."), "GLIBCXX": systems.manylinux_glibcxx(self.name)}
        return self.newest.get(machine, {}) | own


@cache
def policies() -> dict[str, Policy]:
    return {policy.name: policy for policy in tables.inheriting_rows("manylinux", "policy", Policy)}


def portable_checks(contents: Contents, plan: Plan | None) -> Iterator[Check]:
    if not any(binary.system == "linux" for binary in contents.binaries):
        return
    yield _run_paths(contents)
    platforms = [tag.platform for tag in contents.wheel.tags] if contents.wheel else []
    tagged = sorted(glibc.replace(".", "_") for glibc in map(promised_glibc, platforms) if glibc)
    asked = plan.target.manylinux if plan else None
    if asked and contents.wheel and asked not in tagged:
        detail = (
            f"the recipe asks for manylinux_{asked}, and the wheel is tagged {', '.join(sorted(platforms))}"
        )
        yield Check("manylinux", "failed", detail)
    elif name := asked or next((name for name in tagged if name in policies()), None):
        yield _manylinux(contents, policies()[name])


def _manylinux(contents: Contents, policy: Policy) -> Check:
    title, allowed = f"manylinux_{policy.name}", policy.libraries | policy.more_libraries
    outside = [soname for soname in contents.needs if soname not in allowed and not is_loader(soname)]
    if contents.kind == "binary":  # A program is delivered beside ORT's library.
        outside = [soname for soname in outside if not soname.startswith("libonnxruntime")]
    refused = [soname for soname in outside if not is_nvidia(soname)]
    needed = {
        (binary.machine, version)
        for binary in contents.binaries
        for soname, version in binary.symbol_versions
        if soname in allowed or is_loader(soname)
    }
    refused += sorted({version for machine, version in needed if not _allows(policy, machine, version)})
    if refused:
        return Check("manylinux", "failed", f"needs {first_few(refused)}, which {title} does not allow")
    left_out = f", but for NVIDIA's {first_few(outside)}" if outside else ""
    return Check("manylinux", "passed", f"keeps to {title}{left_out}")


def _allows(policy: Policy, machine: str, version: str) -> bool:
    family, _, number = version.partition("_")
    limit = policy.limits(machine).get(family)
    if not limit or version in policy.unnumbered:
        return True
    return bool(re.fullmatch(r"[\d.]+", number)) and parts(number) <= parts(limit)


def _run_paths(contents: Contents) -> Check:
    paths = [(binary.name, path) for binary in contents.binaries for path in binary.run_paths]
    ours = tuple(f"{folder}/" for folder in (home().absolute(), home().resolve()))
    if found := [
        f"{name} searches {path}"
        for name, path in paths
        if _OUR_FOLDERS.search(path) or path.startswith(ours)
    ]:
        detail = f"{first_few(found)}: a folder of the build, which the target will not have"
        return Check("runpath", "failed", f"{detail}. Remove -rpath from the link flags")
    others = sorted({path for _, path in paths if path.startswith("/")})
    return Check(
        "runpath", "passed", f"also searches {first_few(others)}" if others else "no absolute run path"
    )
