"""Reads what users write and keep: text in any Unicode encoding, and files that state their format."""

import json
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from ortbuild.errors import InputError

T = TypeVar("T")


class NewerFormatError(InputError):
    """A later ortbuild wrote the file."""


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. PowerShell redirects to UTF-16."""
    # A log that was emptied while a program wrote to it begins with zeros, which are no part of its text.
    return json.detect_encoding(re.sub(rb"\A\0{4,}", b"", start))


def decode_text(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")


def check_format(found: object, newest: int, file: Path | str) -> None:
    if isinstance(found, int) and found > newest:
        raise NewerFormatError(
            f"{file} has format {found}, which is newer than this ortbuild's {newest}.", "Upgrade ortbuild."
        )


def decode_versioned(data: bytes, shape: type[T], newest: int, file: Path, fix: str) -> T:
    """Reads JSON with a `format` field. That is checked first, as a newer one may have another shape."""
    try:
        content = json.loads(data)
        check_format(msgspec.convert(content, _Versioned).format, newest, file)
        return msgspec.convert(content, shape)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{file} is damaged: {error}.", fix) from None


def encode_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_json(path: Path, value: object) -> None:
    from ortbuild.support.files import write_file  # It is slow to import, and `plan` only reads.

    write_file(path, encode_json(value))


class _Versioned(msgspec.Struct):
    format: int
