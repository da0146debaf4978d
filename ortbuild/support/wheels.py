"""Reads wheels, for audit, smoke, the labelling of a build and the index alike."""

import base64
import csv
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from ortbuild.errors import InputError, input_errors
from ortbuild.support.files import hash_stream

_LARGEST_TEXT = 16 << 20
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_WHEEL_NAME_FORM = "NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
_COPY_MARK = re.compile(r"(?:[ (][^.]*|(?:(?<=64)|(?<=-any))[-_.]\d{1,2})(?=\.whl$)")
_PRELOAD = re.compile(r"""^[^#\n]*CDLL\(["']([^"']+)["']""", re.MULTILINE)
_PROVIDER_LIBRARY = re.compile(r"onnxruntime_providers_(cuda|tensorrt)\.(?:so|dll)$")
# The standard library's archive readers raise all of these on bad bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, csv.Error),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError),
)


@dataclass(frozen=True)
class WheelFacts:
    version: str
    tags: frozenset[Tag]
    record: dict[str, str] | None  # path -> hash as RECORD gives it, which may be empty
    hashes: dict[str, str]  # path -> hash of the bytes, spelt the same way
    preloads: tuple[str, ...]  # Official wheels up to 1.15 move their CUDA sonames into _ld_preload.py.

    @property
    def release(self) -> str:
        """The version without its label or suffix."""
        return Version(self.version).base_version

    @property
    def python(self) -> str | None:
        """As a recipe spells it: "3.10", or "3.13t" for the free-threaded one."""
        version = python_of(self.tags)
        return version and version + "t" * any(re.fullmatch(r"cp\d+t", tag.abi) for tag in self.tags)

    @property
    def providers(self) -> frozenset[str]:
        """The CPU's, and those with a library of their own. Old releases link theirs into the module."""
        found = map(_PROVIDER_LIBRARY.search, self.hashes)
        return frozenset({"cpu", *(match[1] for match in found if match)})


def python_of(tags: Iterable[Tag]) -> str | None:
    """The version of CPython that can use a wheel, such as "3.10", if there is only one."""
    named = (re.fullmatch(r"cp(\d)(\d+)", tag.interpreter) for tag in tags if tag.abi != "abi3")
    versions = {f"{match[1]}.{match[2]}" for match in named if match}
    return versions.pop() if len(versions) == 1 else None


def record_hash(stream: IO[bytes]) -> str:
    """The stream's hash, as RECORD spells it."""
    return "sha256=" + base64.urlsafe_b64encode(hash_stream(stream)).decode().rstrip("=")


@contextmanager
def open_artifact(path: Path) -> Iterator[IO[bytes]]:
    """Whatever bad bytes cause within the block becomes an InputError."""
    with input_errors(f"Cannot read {path}", "Check the path."):
        stream = path.open("rb")
    try:
        with stream:
            yield stream
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged: {str(error) or 'it is cut short'}.", "Download or build it again."
        ) from error


@contextmanager
def open_wheel(path: Path) -> Iterator[zipfile.ZipFile]:
    with open_artifact(path) as stream:
        _require_wheel_name(path.name)
        with zipfile.ZipFile(stream) as archive:
            yield archive


def _require_wheel_name(name: str) -> None:
    """A browser or file manager marks a second copy in the platform's tag, where it passes for one."""
    first = _COPY_MARK.sub("", unquote(name))
    if first != name or not _is_wheel_name(name):
        raise InputError(
            f"{name} is not a wheel's name, so pip would refuse it.",
            f"Restore its first name: {first if _is_wheel_name(first) else _WHEEL_NAME_FORM}",
        )


def _is_wheel_name(name: str) -> bool:
    try:
        parse_wheel_filename(name)
    except ValueError:
        return False
    return re.fullmatch(r"[\w.+!-]+", name, re.ASCII) is not None


def metadata_path(archive: zipfile.ZipFile) -> str:
    found = [name for name in archive.namelist() if _METADATA.fullmatch(name)]
    if len(found) != 1:
        raise zipfile.BadZipFile(f"it has {len(found)} .dist-info/METADATA files, not one")
    return found[0]


def zip_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, IO[bytes]]]:
    for member in archive.infolist():
        if not member.filename.endswith("/"):
            with archive.open(member) as stream:
                yield member.filename, stream


def scan_wheel(path: Path, hash_member: Callable[[str, IO[bytes]], str]) -> WheelFacts:
    """Unpacks each member once. `hash_member` returns its `record_hash`, and may learn more from it."""
    record = None
    preloads = []
    with open_wheel(path) as archive:
        hashes = {name: hash_member(name, stream) for name, stream in zip_members(archive)}
        for name in hashes:
            if _RECORD.fullmatch(name):
                rows = csv.reader(io.StringIO(_text(archive, name), newline=""))
                record = {row[0].replace("\\", "/"): row[1] for row in rows if len(row) > 1}
            elif name.endswith("/_ld_preload.py"):
                preloads += _PRELOAD.findall(_text(archive, name))
    _, version, _, tags = parse_wheel_filename(path.name)
    return WheelFacts(str(version), tags, record, hashes, tuple(preloads))


def read_wheel(path: Path) -> WheelFacts:
    """Reads a wheel of ORT whole, so that a damaged file is an input error rather than a failed check."""
    with open_artifact(path):
        status = path.stat()
    return _read_once(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=8)
def _read_once(path: Path, revision: tuple[int, int, int]) -> WheelFacts:
    facts = scan_wheel(path, lambda name, stream: record_hash(stream))
    if not any(name.endswith("onnxruntime/__init__.py") for name in facts.hashes):
        raise InputError(f"{path} holds no onnxruntime package.", "Give a wheel of ONNX Runtime.")
    return facts


def _text(archive: zipfile.ZipFile, name: str) -> str:
    if archive.getinfo(name).file_size > _LARGEST_TEXT:
        raise zipfile.BadZipFile(f"{name} is far too large")
    return archive.read(name).decode(errors="replace")
