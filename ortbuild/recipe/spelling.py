"""The canonical spelling of versions, platforms, systems, sizes and CUDA architectures."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from ortbuild.errors import InputError

MANYLINUX = ("2_17", "2_28", "2_34")

_FIRST_FREE_THREADED = 13
_SMALLEST_MEMORY = 64 << 20
_NUMBER = r"[0-9]{1,6}"
_X64 = r"(x64|x86-?64|amd64)"
_PLATFORMS = {
    "x64": rf"(linux-)?{_X64}(-linux(-gnu)?)?",
    "aarch64": r"(linux-)?(aarch64|arm64(-v8)?|armv8|(arm64-)?sbsa)(-linux(-gnu)?)?",
    "windows-x64": rf"win64|win(dows)?(-{_X64})?",
}
_CODENAMES = {
    "bionic": "ubuntu-18.04",
    "focal": "ubuntu-20.04",
    "jammy": "ubuntu-22.04",
    "noble": "ubuntu-24.04",
    "bullseye": "debian-11",
    "bookworm": "debian-12",
    "trixie": "debian-13",
}

_ARCHITECTURE = re.compile(
    r"(?:(?P<prefix>sm|compute)[_-]?)?(?P<major>[1-9]\d?)\.?(?P<minor>\d)(?P<suffix>[af])?"
    r"(?:[-_](?P<code>real|virtual)|\+ptx)?",
    re.ASCII,
)
# What is meant as an architecture; a mistyped one must not pass for the name of a GPU.
_ATTEMPT = re.compile(r"(sm|compute)([\W_\d]|$)|\d{1,3}(\D|$)|[^a-z0-9]", re.ASCII)
_FORMS = 'Write architectures like 86, "8.6", "sm_86", "90a" or "90-virtual", or name a GPU: "rtx-4090".'


def fold(key: str) -> str:
    """Keys match in any letter case, with dashes for underscores."""
    return unicodedata.normalize("NFKC", key).strip().lower().replace("-", "_")


def nearest(typed: str, valid: Iterable[str]) -> str | None:
    import difflib  # Only a mistake should wait for it.

    choices = {fold(choice): choice for choice in valid}
    word = fold(typed)[:100]
    close = difflib.get_close_matches(word, choices, n=1, cutoff=0.7)
    overlapping = [key for key in choices if min(len(word), len(key)) > 2 and (word in key or key in word)]
    found = close or overlapping or difflib.get_close_matches(word, choices, n=1)
    return choices[found[0]] if found else None


def suggest(typed: str, valid: Iterable[str]) -> str:
    """A fix that names the nearest valid spelling, or all of them where none is near."""
    choices = list(valid)
    near = nearest(typed, choices)
    return f"Did you mean {near!r}?" if near else f"Use one of: {', '.join(choices)}."


def with_nearest(typed: str, valid: Iterable[str], fix: str) -> str:
    """The fix, after the nearest valid spelling if there is one."""
    near = nearest(typed, valid)
    return f"Did you mean {near!r}? {fix}" if near else fix


def quote(typed: object) -> str:
    text = str(typed)
    return repr(text if len(text) <= 100 else text[:100] + "...")


def _dashed(typed: str) -> str:
    return re.sub(r"[\s_:/-]+", "-", fold(typed))


def _parts(number: str) -> list[str]:
    return [str(int(part)) for part in number.split(".")]


def version(typed: str, product: str, example: str, fewest: int = 1, most: int = 3) -> str:
    """Takes "11.8", "v11.8" and "CUDA 11.8"; `product` is a pattern. At most three parts are kept."""
    number = rf"{_NUMBER}(?:\.{_NUMBER}){{{fewest - 1},{most - 1}}}"
    found = re.fullmatch(rf"(?:(?:{product})-?)?v?({number})", _dashed(typed))
    if not found:
        raise InputError(f"{quote(typed)} is not a version", f'Write it like "{example}".')
    return ".".join(_parts(found[1])[:3])


def python(typed: str) -> str:
    found = re.fullmatch(rf"(?:c?python|py|cp)?-?v?3\.?([0-9]{{1,2}})(?:\.{_NUMBER})?(t?)", _dashed(typed))
    if not found:
        raise InputError(f"{quote(typed)} is not a version of Python 3", 'Write it like "3.10".')
    if found[1] == "1":
        raise InputError("no ONNX Runtime supports Python 3.1", 'For 3.10, write "3.10" in quotes.')
    if found[2] and int(found[1]) < _FIRST_FREE_THREADED:
        raise InputError(f"Python 3.{found[1]} has no free-threaded build", 'The first is "3.13t".')
    return f"3.{int(found[1])}{found[2]}"


def manylinux(typed: str) -> str:
    """Takes "2_28", "2.28" and a whole tag. TOML reads 2_28 without quotes as the number 228."""
    digits = re.sub(r"^manylinux_?|_(x86_64|aarch64)$|[._]", "", fold(typed))
    known = {tag.replace("_", ""): tag for tag in MANYLINUX} | {"2014": "2_17"}
    if digits not in known:
        raise InputError(
            f"{quote(typed)} is not a tag that can be built", f"Use one of: {', '.join(MANYLINUX)}."
        )
    return known[digits]


def msvc_toolset(typed: str) -> str:
    """Takes a toolset such as "14.39" or "14.39.33519", and the compiler's own "19.39"."""
    found = re.fullmatch(r"(?:msvc-?)?v?1[49](\.[0-9]{2}(?:\.[0-9]{5})?)", _dashed(typed))
    if not found:
        raise InputError(
            f"{quote(typed)} is not an MSVC toolset",
            'Write it like "14.39", as the folders in Visual Studio\'s VC\\Tools\\MSVC begin.',
        )
    return f"14{found[1]}"


def is_commit(ref: str) -> bool:
    """Whether this is a full commit id, as against a branch, a tag or a short hash."""
    return bool(re.fullmatch("[0-9a-f]{40}", ref))


def commit(typed: str) -> str:
    """A full commit id in lower case. A branch, tag or short hash stays as it is."""
    if is_commit(bare := re.sub(r"^sha1[:=]", "", typed.lower())):
        return bare
    if not re.fullmatch(r"[^\s-]\S*", typed):
        raise InputError(
            f"{quote(typed)} is not a commit, branch or tag", "Copy it from `git rev-parse REF`."
        )
    return typed


def platform(typed: str) -> str:
    text = _dashed(typed)
    for name, pattern in _PLATFORMS.items():
        if re.fullmatch(pattern, text):
            return name
    number = rf"({_NUMBER}(?:\.{_NUMBER}){{0,2}})"
    if found := re.fullmatch(rf"(?:nvidia-)?(?:jet-?pack|jetson|jp)-?v?{number}", text):
        parts = _parts(found[1])
        return "jetpack-" + ".".join(parts[:2] if parts[2:] == ["0"] else parts)
    if found := re.fullmatch(rf"(?:(?:l4t|jetson-linux)-?r?|r){number}", text):
        return "l4t-" + ".".join(_parts(found[1]))
    if re.search(r"(^|-)(arm(32|hf|el|v[67]\w*)?|aarch32|armeabi)(-|$)", text):
        raise InputError("32-bit ARM is not supported", 'For a board with a 64-bit system, use "aarch64".')
    jetpack = "jetpack-" + (found[0] if (found := re.search(number, text)) else "6.2")
    valid = [*_PLATFORMS, *([jetpack] if text.startswith("j") else [])]
    fix = 'Use "x64", "aarch64", "windows-x64", or a JetPack such as "jetpack-4.5".'
    raise InputError(f"{quote(typed)} is not a platform", with_nearest(text, valid, fix))


def system(typed: str) -> str:
    text = _dashed(typed).removesuffix("-lts")
    if text == "windows":
        return text
    if known := _CODENAMES.get(text.removeprefix("ubuntu-").removeprefix("debian-")):
        return known
    if found := re.fullmatch(r"ubuntu-?([0-9]{2})(?:\.?(04|10)(?:\.[0-9]+)?)?", text):
        return f"ubuntu-{found[1]}.{found[2] or '04'}"
    if found := re.fullmatch(r"debian-?([0-9]+)(?:\.[0-9]+)?", text):
        return f"debian-{found[1]}"
    if found := re.fullmatch(r"(alma|rocky)(?:-?linux)?-?([0-9]+)(?:\.[0-9]+)?", text):
        return f"{'almalinux' if found[1] == 'alma' else 'rocky'}-{found[2]}"
    if found := re.fullmatch(r"(?:sles|sle|suse)-?([0-9]+)(?:-?sp-?|\.)([0-9]+)", text):
        return f"sles-{found[1]}.{found[2]}"
    if found := re.fullmatch(r"([a-z]+(?:-[a-z]+)*)-?([0-9]+(?:\.[0-9]+)?)", text):
        return f"{found[1]}-{found[2]}"
    raise InputError(
        f"{quote(typed)} is not a system with its version",
        'Write it like "ubuntu-22.04", "debian-12" or "sles-15.4".',
    )


def size(typed: str) -> int:
    """A size in bytes. Every unit is a power of 1024, as in Docker: 8G, 8GB and 8192M are the same."""
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)\s*(?:([kmgt])i?)?b?", typed.strip().lower())
    if not found:
        raise InputError(f"{quote(typed)} is not a size", 'Write it like "8G", "7.5 GiB" or "8192M".')
    return int(Decimal(found[1]) * (1 << 10 * " kmgt".index(found[2] or " ")))


def memory(typed: str) -> int:
    if (amount := size(typed)) < _SMALLEST_MEMORY:
        raise InputError(f"{quote(typed)} is only {amount} bytes", 'Give the unit: "8G" or "8192M".')
    return amount


class CudaArchitecture(NamedTuple):
    number: int  # 86
    suffix: str = ""  # "a": this SM alone; "f": its family
    code: str = ""  # "real": SASS alone; "virtual": PTX alone; otherwise both

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}{'-' if self.code else ''}{self.code}"


def parse_architecture(word: str) -> CudaArchitecture | None:
    """Returns None for a word that is no architecture, such as the name of a GPU."""
    found = _ARCHITECTURE.fullmatch(word.lower())
    if not found:
        return None
    code = found["code"] or ("virtual" if found["prefix"] == "compute" else "")
    return CudaArchitecture(int(found["major"] + found["minor"]), found["suffix"] or "", code)


def parse_architectures(typed: str | Iterable[str | int]) -> tuple[str, ...]:
    """Gives the sorted architectures, and then the GPU names, which are left for the catalog to resolve."""
    text = typed if isinstance(typed, str) else ";".join(map(str, typed))
    text = re.sub(r"\b(sm|compute) (?=\d)", r"\1_", text.lower())
    architectures: set[CudaArchitecture] = set()
    names: set[str] = set()
    for entry in re.split(r"[;,\n]", re.sub(r" ?\+ ?ptx", "+ptx", text)):
        name: list[str] = []
        for word in entry.split():
            # Inside a name, a plain number is part of it: "GeForce GTX 960".
            in_name = name and not word.startswith(("sm_", "compute_"))
            if not in_name and (architecture := parse_architecture(word)):
                architectures.add(architecture)
            elif not in_name and _ATTEMPT.match(word):
                raise InputError(f"{word!r} is not a CUDA architecture", _FORMS)
            else:
                name.append(word)
        if name:
            names.add("-".join(re.findall("[a-z0-9]+", " ".join(name))))
    return (*map(str, sorted(architectures)), *sorted(names))
