"""Reads a Linux or Windows library or program."""

import mmap
import struct
from itertools import chain, islice, repeat
from typing import IO

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import Section

from ortbuild.verify.audit.fatbins import LOADED, RELOCATABLE, Place, read_device_code
from ortbuild.verify.audit.model import HOLE, Binary, DamagedError, Import

ELF_MAGIC = b"\x7fELF"
_ELF_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_386": "i686", "EM_ARM": "armv7l"}
_VERSION_ENTRY_SIZE = 16
_LOCAL, _GLOBAL = 0, 1  # These are bindings of symbols. A weak symbol may stay undefined.

_PE_MACHINES = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "i686"}
_PE_SECTIONS = {name[:8].encode(): name for name in (LOADED, RELOCATABLE)}  # PE keeps eight characters.


def read_binary(path: str, stream: IO[bytes]) -> Binary | None:
    """Returns None for what no loader maps, such as an object file or a cubin."""
    stream.seek(0)
    is_elf = stream.read(len(ELF_MAGIC)) == ELF_MAGIC
    try:
        return _read_elf(path, stream) if is_elf else _read_pe(path, stream)
    except (DamagedError, ImportError):
        raise
    except Exception as error:  # On bad offsets, pyelftools and pefile raise almost any built-in error.
        kind = "ELF" if is_elf else "PE"
        raise DamagedError(f"its {kind} structure is cut short or corrupt ({error})") from error


def _read_elf(path: str, stream: IO[bytes]) -> Binary | None:
    elf = ELFFile(stream)
    if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] == "EM_CUDA":
        return None
    if not elf.num_sections():
        raise DamagedError("it has no ELF section table")
    soname = None
    needs: list[str] = []
    run_paths: list[str] = []
    versions: list[tuple[str, str]] = []
    places: dict[str, Place] = {}
    _require_whole(elf)
    for section in elf.iter_sections():
        if isinstance(section, DynamicSection):
            needs += [vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED")]
            soname = next((vars(tag)["soname"] for tag in section.iter_tags("DT_SONAME")), None)
            for kind in ("rpath", "runpath"):
                tags = section.iter_tags(f"DT_{kind.upper()}")
                run_paths += [path for tag in tags for path in vars(tag)[kind].split(":")]
        elif isinstance(section, GNUVerNeedSection):
            needed = ((str(file.name), each.name) for file, own in section.iter_versions() for each in own)
            # A corrupt count must not make us read one entry for ever.
            versions += islice(needed, min(section["sh_size"] // _VERSION_ENTRY_SIZE, 4096))
        elif section["sh_type"] != "SHT_NOBITS":
            places[section.name] = Place(section["sh_offset"], section["sh_size"])
    imports, exports = _dynamic_symbols(elf)
    return Binary(
        path=path,
        system="linux",
        machine=_elf_machine(elf),
        soname=soname,
        needs=tuple(needs),
        symbol_versions=tuple(versions),
        run_paths=tuple(run_paths),
        executable_stack=any(stack["p_flags"] & P_FLAGS.PF_X for stack in elf.iter_segments("PT_GNU_STACK")),
        fatbins=read_device_code(stream, places),
        imports=frozenset(imports),
        exports=frozenset(exports),
    )


def _require_whole(elf: ELFFile) -> None:
    """Zeros are valid in most of ELF's tables, so a file with a part wiped would else read as a plain one."""
    sections = list(elf.iter_sections())
    if any(elf.iter_segments("PT_DYNAMIC")) and not any(
        isinstance(section, DynamicSection) and any(section.iter_tags("DT_SYMTAB")) for section in sections
    ):
        raise DamagedError("its dynamic section is wiped out")
    with mmap.mmap(elf.stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for section in sections:
            start, size = section["sh_offset"], section["sh_size"]
            dense = section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR or section.name == ".eh_frame"
            if dense and size >= 16 and data.find(HOLE[:size], start, start + size) >= 0:
                raise DamagedError(f"part of its section {section.name} is wiped out with zeros")


def _dynamic_symbols(elf: ELFFile) -> tuple[list[Import], list[str]]:
    """The table is unpacked here, as pyelftools takes seconds over a library that exports everything."""
    imports, exports = [], []
    order = "<" if elf.little_endian else ">"
    entry = order + ("IBxH16x" if elf.elfclass == 64 else "I8xBxH")
    versions = b"".join(_bytes_of(section) for section in elf.iter_sections("SHT_GNU_versym"))
    for table in elf.iter_sections("SHT_DYNSYM"):
        names = _bytes_of(elf.get_section(table["sh_link"])).decode("latin-1")
        numbered = chain(struct.iter_unpack(f"{order}H", versions), repeat((0,)))
        symbols = zip(struct.iter_unpack(entry, _bytes_of(table)), numbered, strict=False)
        for (start, info, defined_in), (version,) in symbols:
            name, binding = names[start : names.index("\0", start)], info >> 4
            if defined_in and binding != _LOCAL:
                exports.append(name)
            elif binding == _GLOBAL:
                imports.append(Import(name, versioned=version > 1))
    return imports, exports


def _bytes_of(section: Section) -> bytes:
    if section["sh_offset"] + section["sh_size"] > section.elffile.stream_len:
        raise DamagedError(f"its section {section.name} is cut short")
    return section.data()


def _elf_machine(elf: ELFFile) -> str:
    """The machine's name, as `uname -m` and wheel tags spell it."""
    name = str(elf["e_machine"])
    if name == "EM_PPC64" and elf.little_endian:
        return "ppc64le"
    return _ELF_MACHINES.get(name, name.removeprefix("EM_").lower())


def _read_pe(path: str, stream: IO[bytes]) -> Binary:
    import pefile  # type: ignore[import-untyped]  # It is slow to import, and seldom needed.

    if not stream.seek(0, 2):
        raise DamagedError("it is empty")
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        image = pefile.PE(data=data, fast_load=True)
        image.parse_data_directories(
            [pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]], import_dllnames_only=True
        )
        places: dict[str, Place] = {}
        for section in image.sections:
            if section.PointerToRawData + section.SizeOfRawData > len(data):
                raise DamagedError("it is cut short")
            if section.Name in _PE_SECTIONS:
                places[_PE_SECTIONS[section.Name]] = Place(
                    section.PointerToRawData, section.SizeOfRawData, roomy=True
                )
    imports = getattr(image, "DIRECTORY_ENTRY_IMPORT", ())
    return Binary(
        path=path,
        system="windows",
        machine=_PE_MACHINES.get(image.FILE_HEADER.Machine, hex(image.FILE_HEADER.Machine)),
        needs=tuple(entry.dll.decode(errors="replace").lower() for entry in imports),
        fatbins=read_device_code(stream, places),
    )
