"""Reads CUDA device code: which architectures each compiled file has, and which kernels for each."""

import importlib
import re
import struct
import sys
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

from ortbuild.sources.layout.zstd import LIBRARY as ZSTD_LIBRARY
from ortbuild.verify.audit.model import HOLE, DamagedError, Fatbin, SmVersion

LOADED, RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"  # These are names of sections.
_FATBIN_MAGIC = 0xBA55ED50
_FATBIN = struct.Struct("<I2xHQ")  # magic, header size, size of all images
_IMAGE = struct.Struct("<H2xIQI8xI8xQ8xQ")  # kind; sizes of header, payload and packed code; SM; flags; size
_PTX, _SASS = 1, 2  # other kinds, such as link-time IR, do not run
_ARCHITECTURE_SPECIFIC, _FAMILY_SPECIFIC = 1 << 20, 1 << 21
_LZ4, _ZSTD = 1 << 13, 1 << 15
# Each kernel has a section of this name for its parameters. Other device functions have none.
_KERNEL = re.compile(rb"\.nv\.constant0\.([\w$]+)\0")


class _Image(NamedTuple):
    kind: int
    architecture: SmVersion
    flags: int
    start: int
    stored_size: int
    size: int  # once it is decompressed


class Place(NamedTuple):
    """Where a section lies in its file."""

    start: int
    size: int
    roomy: bool = False  # Microsoft's linker leaves zeros after each file, for it to grow into.


def read_device_code(stream: IO[bytes], sections: Mapping[str, Place]) -> tuple[Fatbin, ...]:
    """A device link keeps only machine code. For any other GPU, the driver links the files' own PTX."""
    if LOADED not in sections:
        return ()
    files = _images_by_fatbin(stream, sections.get(RELOCATABLE, Place(0, 0)))
    linkable = frozenset(image.architecture for images in files for image in images if image.kind == _PTX)
    return read_fatbins(stream, sections[LOADED], linkable)


def read_fatbins(
    stream: IO[bytes], section: Place, linkable_ptx: frozenset[SmVersion] = frozenset()
) -> tuple[Fatbin, ...]:
    fatbins = []
    for images in _images_by_fatbin(stream, section):
        cubins = [image for image in images if image.kind == _SASS]
        sass = frozenset(image.architecture for image in cubins)
        ptx = frozenset(image.architecture for image in images if image.kind == _PTX) or linkable_ptx
        kernels = ((name, image.architecture) for image in cubins for name in _kernel_names(stream, image))
        if sass or ptx:
            fatbins.append(Fatbin(sass, ptx, frozenset(kernels)))
    return tuple(fatbins)


def _images_by_fatbin(stream: IO[bytes], section: Place) -> Iterator[list[_Image]]:
    """A section is a row of fatbins, one per compiled file. Each is a header and a row of images.

    NVIDIA does not publish the layout: the tests compare this reader with cuobjdump.
    """
    end = section.start + section.size
    if end > stream.seek(0, 2):
        raise DamagedError("its CUDA section runs past the end of the file")
    position = _skip_padding(stream, section.start, section)
    while position < end:
        magic, header_size, images_size = _unpack(_FATBIN, stream, position, end)
        following = position + header_size + images_size
        if magic != _FATBIN_MAGIC or header_size < _FATBIN.size or following > end:
            raise DamagedError(f"the CUDA fatbin at byte {position} has a bad header")
        yield list(_images(stream, position + header_size, following))
        position = _skip_padding(stream, following, section)


def _images(stream: IO[bytes], position: int, end: int) -> Iterator[_Image]:
    while position < end:
        kind, header_size, payload_size, packed, sm, flags, size = _unpack(_IMAGE, stream, position, end)
        following = position + header_size + payload_size
        if header_size < _IMAGE.size or following > end or (kind in (_PTX, _SASS) and not 10 <= sm < 1000):
            raise DamagedError(f"the CUDA fatbin image at byte {position} has a bad header")
        suffix = "a" if flags & _ARCHITECTURE_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
        yield _Image(kind, SmVersion(sm, suffix), flags, position + header_size, packed or payload_size, size)
        position = following


def _kernel_names(stream: IO[bytes], cubin: _Image) -> set[str]:
    """An image that cannot be decompressed counts by its header alone: the format is NVIDIA's to change."""
    import lz4.block  # type: ignore[import-untyped]  # Only CUDA builds need these two.

    zstd = importlib.import_module(ZSTD_LIBRARY)
    stream.seek(cubin.start)
    code = stream.read(cubin.stored_size)
    try:
        if cubin.flags & _ZSTD:
            code = zstd.ZstdDecompressor().decompress(code, cubin.size)
        elif cubin.flags & _LZ4:
            code = lz4.block.decompress(code, uncompressed_size=cubin.size)
    except (zstd.ZstdError, lz4.block.LZ4BlockError, ValueError, OverflowError):
        return set()
    return {sys.intern(name.decode()) for name in _KERNEL.findall(code)}


def _unpack(layout: struct.Struct, stream: IO[bytes], position: int, end: int) -> tuple[Any, ...]:
    if position + layout.size > end:
        raise DamagedError(f"the CUDA fatbin at byte {position} is cut short")
    stream.seek(position)
    return layout.unpack(stream.read(layout.size))


def _skip_padding(stream: IO[bytes], position: int, section: Place) -> int:
    """Linkers align each fatbin with zeros."""
    stream.seek(position)
    while (chunk := stream.read(min(len(HOLE), section.start + section.size - position))) == HOLE:
        if not section.roomy:
            raise DamagedError(f"its CUDA section is wiped out with zeros at byte {position}")
        position += len(chunk)
    return position + len(chunk) - len(chunk.lstrip(b"\0"))
