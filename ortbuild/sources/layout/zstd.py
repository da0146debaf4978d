"""Reads zstd, which Ubuntu's debs use. A rendered folder has no library for it, and runs a program."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Iterator, List, Optional

from ortbuild.errors import HostError

LIBRARY = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_BLOCK = 1 << 20


class ZstdError(Exception):
    """The data is damaged or cut short."""


@contextmanager
def decompressed(stream: IO[bytes], size: int, deb: Optional[Path]) -> Iterator[IO[bytes]]:
    """What the next `size` bytes unpack to. They are copied first, as neither reader would stop there."""
    with tempfile.TemporaryFile() as copy:
        for start in range(0, size, _BLOCK):
            copy.write(stream.read(min(_BLOCK, size - start)))
        copy.seek(0)
        try:
            library = importlib.import_module(LIBRARY)
        except ImportError:
            # Ubuntu's images have no zstd program, but their dpkg reads it.
            by_dpkg = deb and not shutil.which("zstd")
            command = ["dpkg-deb", "--fsys-tarfile", str(deb)] if by_dpkg else ["zstd", "-d", "--stdout"]
            with _through_program(command, copy) as data:
                yield data
            return
        try:
            with library.open(copy) as data:
                yield data
        except library.ZstdError as error:
            raise ZstdError(str(error)) from None


@contextmanager
def _through_program(command: List[str], file: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        process = subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE)
    except OSError as error:
        raise HostError(f"{command[0]} cannot be run: {error}", "Install zstd.") from None
    with process:
        assert process.stdout
        yield process.stdout
        while process.stdout.read(_BLOCK):
            pass
        if process.wait():
            raise ZstdError(f"{command[0]} could not read it")
