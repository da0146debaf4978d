"""What cuobjdump and readelf say of a binary."""

import re
import subprocess

from tests.support.cuda import tool


def listed_by_cuobjdump(cuobjdump, path):
    """SASS, PTX, and whether cuobjdump reached the end."""
    # Not --list-elf, whose file names drop the `f` suffix.
    done = subprocess.run([cuobjdump, "--all-fatbin", path], capture_output=True, text=True, check=False)
    images = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", done.stdout)
    sass, ptx = ({name for kind, name in images if kind == wanted} for wanted in ("elf", "ptx"))
    return sass, ptx, "Invalid" not in done.stderr


def listed_by_readelf(path):
    """Needed sonames, and needed symbol versions."""
    text = subprocess.check_output(
        [tool("readelf"), "--wide", "--dynamic", "--version-info", path], text=True
    )
    needed_versions = text.partition("Version needs section")[2]
    return re.findall(r"\(NEEDED\).*\[(.*)\]", text), set(re.findall(r"Name: (\S+)", needed_versions))


def newest(family, versions):
    found = [match[1] for version in versions if (match := re.fullmatch(rf"{family}_([\d.]+)", version))]
    return max(found, key=lambda version: [int(part) for part in version.split(".")], default=None)
