"""What these scripts share: the workspace, the tools that CMake chose, and the lines that ortbuild reads."""

import os
import re
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, Optional, Pattern, Sequence, Tuple

# The batches' sources and objects, inside CMake's build folder.
FOLDER = "unity"

Settings = Dict[str, Any]  # batching.json, which ortbuild writes from the plan, or a table in it

_MACHINE_FAULT = re.compile(
    r"(Killed|Terminated|Interrupt|Hangup)( signal| \(program|$)|signal (2|9|15)\b"
    r"|[Oo]ut of memory|Cannot allocate|memory exhausted"
    r"|No space left|quota exceeded|Input/output error|Read-only file system"
)
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_QUOTED_CODE = re.compile(r"\s*\d* \||  ")


def root() -> Path:
    return Path(os.environ["ORTBUILD_WORKSPACE"])


def path_of(name: str) -> str:
    """The path from the workspace, for a name in build.ninja."""
    return os.path.relpath(name, str(root()))


def listed_name(path: str) -> str:
    """The name that lists use for a path in the workspace: from ORT's tree, or `_deps/NAME-src/...`."""
    return re.sub(r"^(src|build/[^/]+(/op_reduction\.generated)?)/", "", path)


def matches(name: str, globs: Sequence[str]) -> bool:
    """In a glob, `*` matches any text and nothing else is special."""
    return bool(_pattern(tuple(globs)).fullmatch(name))


@lru_cache(maxsize=None)
def _pattern(globs: Tuple[str, ...]) -> Pattern[str]:
    return re.compile("|".join(re.escape(glob).replace(r"\*", ".*") for glob in globs))


def binary_tool(name: str) -> str:
    """The path of LINKER or NM, which in a cross build are the target's."""
    found = re.search(rf"^CMAKE_{name}:\w+=(.*)$", read(Path("CMakeCache.txt")), re.MULTILINE)
    return found.group(1) if found else {"LINKER": "ld", "NM": "nm"}[name]


def read(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape")


def write_if_changed(path: Path, text: str) -> None:
    """An unchanged file keeps its time, so Ninja leaves alone what depends on it."""
    if not path.exists() or read(path) != text:
        unfinished = path.with_name(path.name + ".partial")
        unfinished.write_text(text, "utf-8", "surrogateescape")
        unfinished.replace(path)


def run(command: Sequence[str], environment: Optional[Dict[str, str]] = None) -> Tuple[int, str]:
    """Returns the exit status, and both output streams as one text."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment)
    return done.returncode, done.stdout.decode("utf-8", "replace")


def shell_status(status: int) -> int:
    """Python gives a signal as a negative status, and a shell as one above 128."""
    return status if status >= 0 else 128 - status


def machine_failed(output: str) -> bool:
    """Whether a kill or a full disk stopped a tool. That says nothing of the code, so it changes no batch."""
    return any(_MACHINE_FAULT.search(line) for line in output.splitlines() if not _QUOTED_CODE.match(line))


def note_progress() -> None:
    """If this run is killed, driver/seal.py keeps what it wrote until now. The time is the disk's own."""
    if os.environ.get("ORTBUILD_SEALING"):
        with (root() / "progress").open("a") as progress:
            os.utime(progress.fileno())
            boot = read(_BOOT_ID).strip() if _BOOT_ID.exists() else "unknown"
            progress.write(f"{boot} {os.fstat(progress.fileno()).st_ctime_ns}\n")


def tell(kind: str, message: str) -> None:
    """ortbuild shows a `note` or a `warning` to the user, and reads the others."""
    print(f"ortbuild: {kind}: {message}", flush=True)
