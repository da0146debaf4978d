"""Hashes of files and values, and writes that a reader never sees half done."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from ortbuild.errors import HostError

CHUNK = 1 << 20
_ABANDONED_SECONDS = 600


def hash_stream(stream: IO[bytes]) -> bytes:
    digest = hashlib.sha256()
    while chunk := stream.read(CHUNK):
        digest.update(chunk)
    return digest.digest()


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hash_stream(stream).hex()


def sha256_of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(value: object) -> str:
    """The SHA-256 of a value that JSON can hold. Bundles name their notes by it, so it must never change."""
    return sha256_of_bytes(json.dumps(value, sort_keys=True).encode())


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turns a full, read-only or forbidden disk into an error with a fix, since it is no bug of ours."""
    try:
        yield
    except OSError as error:
        raise HostError(
            f"Cannot read or write {error.filename or 'a file'}: {error.strerror or error}.",
            "Check its permissions and the free space. ORTBUILD_HOME moves ortbuild's own files.",
        ) from error


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    with disk_errors():
        folder.mkdir(parents=True, exist_ok=True)
        yield


class Draft:
    """A file that has no name until it is committed, so that even a killed run leaves nothing behind.

    Where the file system cannot do that, it has a hidden name, which `sweep_drafts` knows.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        # A file from tempfile would be private, and a web server under another user could not read it.
        self._hidden = path.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            self.stream: BinaryIO = os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
        except (AttributeError, OSError):
            self.stream = self._hidden.open("xb")

    def sync(self) -> None:
        """A full disk shows here at the latest."""
        self.stream.flush()
        os.fsync(self.stream.fileno())

    def commit(self) -> None:
        self.sync()
        if not self._hidden.exists():
            self._link()
        self.stream.close()
        self._hidden.replace(self.path)

    def _link(self) -> None:
        descriptor = self.stream.fileno()
        try:  # Only with a descriptor does Python call linkat, which follows the link in /proc.
            os.link(f"/proc/self/fd/{descriptor}", self._hidden, src_dir_fd=descriptor)
        except OSError:  # A chroot may have no /proc.
            self.stream.seek(0)
            with self._hidden.open("xb") as copy:
                shutil.copyfileobj(self.stream, copy)
            self._hidden.chmod(os.fstat(descriptor).st_mode)

    def close(self) -> None:
        with suppress(OSError):  # Bytes that could not be written are tried again, and fail again.
            self.stream.close()
        self._hidden.unlink(missing_ok=True)


def sweep_drafts(folder: Path) -> None:
    """Removes the drafts of killed runs. A newer one may belong to a run that is still writing."""
    for path in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes become `path` when the block ends well."""
    with writing_to(path.parent), closing(Draft(path)) as draft:
        yield draft.stream
        draft.commit()


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)
