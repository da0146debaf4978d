"""Spares a CUDA file the architectures that would gain nothing from it.

nvcc reads and compiles a file once for each architecture, and that is nearly all of a CUDA build's time.
"""

import re
from functools import lru_cache
from typing import List, NamedTuple, Sequence

from . import workspace
from .includes import code_of, own_files
from .ninja_file import Step, words

# CMake writes one such flag for each entry of CMAKE_CUDA_ARCHITECTURES.
_FLAG = re.compile(r'"?--generate-code=arch=compute_((\d+)[a-z]?),code=\[([\w,]+)\]"?')
_ANY_FLAG = re.compile(r'"?(-gencode|--generate-code|-arch|--gpu-architecture)\b')
_RELOCATABLE = re.compile(r"--relocatable-device-code=true|-rdc=true")
# Code that names sm 89, or that asks a question to which sm 86 and sm 89 may answer differently.
_TELLS_89_FROM_86 = re.compile(r"sm_?89|ARCH.*\b8[6-9]0\b|\b8[6-9]0\b.*ARCH", re.IGNORECASE)
# Only sm 89 converts these in hardware. Every file includes them, so only its own text tells.
_FP8 = re.compile(r"fp8|float8|e4m3|e5m2", re.IGNORECASE)


class Code(NamedTuple):
    name: str  # "86", "90a"
    number: int
    native: bool
    ptx: bool

    @property
    def flag(self) -> str:
        kinds = [f"compute_{self.name}"] * self.ptx + [f"sm_{self.name}"] * self.native
        return '"--generate-code=arch=compute_{},code=[{}]"'.format(self.name, ",".join(kinds))


def narrow(step: Step, families: Sequence[workspace.Settings]) -> None:
    """Rewrites the step's flags. Architectures that were not given through CMake are left alone."""
    flags = words(step.variables.get("FLAGS", ""))
    matches = [_FLAG.fullmatch(flag) for flag in flags if _ANY_FLAG.match(flag)]
    asked = [
        Code(found.group(1), int(found.group(2)), "sm_" in found.group(3), "compute_" in found.group(3))
        for found in matches
        if found
    ]
    if len(asked) < 2 or len(asked) < len(matches):
        return
    codes = _sharing_sm_86(sorted(asked, key=lambda code: code.number), step)
    name = workspace.listed_name(workspace.path_of(step.inputs[0]))
    for family in (each for each in families if workspace.matches(name, each["files"])):
        codes = _within(codes, family["oldest"], family["newest"], any(map(_RELOCATABLE.match, flags)))
    if set(codes) != set(asked):
        others = [flag for flag in flags if not _ANY_FLAG.match(flag)]
        step.variables["FLAGS"] = " ".join([*others, *(code.flag for code in codes)])


def _sharing_sm_86(codes: List[Code], step: Step) -> List[Code]:
    """A GPU of sm 89 runs sm 86's machine code as it is."""
    native = {code.name: code for code in codes if code.native}
    if not {"86", "89"} <= set(native) or _FP8.search(code_of(step.inputs[0])):
        return codes
    if any(map(_tells_89_from_86, own_files(step))):
        return codes
    shared = native["86"]._replace(ptx=native["86"].ptx or native["89"].ptx)
    return [shared if code == native["86"] else code for code in codes if code != native["89"]]


@lru_cache(maxsize=None)
def _tells_89_from_86(file: str) -> bool:
    return bool(_TELLS_89_FROM_86.search(code_of(file)))


def _within(codes: List[Code], oldest: int, newest: int, relocatable: bool) -> List[Code]:
    """If no GPU runs the family, one architecture stays, since the host's code must still be compiled."""
    kept = [code for code in codes if oldest <= code.number <= newest] or codes[:1]
    if relocatable and kept[-1] != codes[-1]:
        # The device linker would compile that PTX for each newer architecture after all.
        return [code._replace(ptx=not code.native) for code in kept]
    return kept
