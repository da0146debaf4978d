"""Damaged files give a clear error, never a crash or a hang."""

import io
import random

import pytest
from elftools.elf.elffile import ELFFile

from ortbuild.errors import InputError
from ortbuild.verify.audit import audit
from ortbuild.verify.audit.fatbins import Place, read_fatbins
from ortbuild.verify.audit.model import DamagedError
from tests.support.packages import make_library, make_wheel, plan_for

PROVIDER = "lib/libonnxruntime_providers_cuda.so"


@pytest.fixture
def section(cuda_library):
    return ELFFile(io.BytesIO(cuda_library.read_bytes())).get_section_by_name(".nv_fatbin").data()


@pytest.fixture(params=["wheel", "library", "binary"])
def sample(request, cuda_library, tmp_path):
    code = cuda_library.read_bytes()
    if request.param == "binary":
        (tmp_path / "provider.so").write_bytes(code)
        return tmp_path / "provider.so"
    return (make_wheel if request.param == "wheel" else make_library)(tmp_path, {PROVIDER: code})


def mutated(data, chance, places):
    changed = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        changed[chance.choice(places)] = chance.choice([0, 0xFF, chance.randrange(256)])
    return bytes(changed)


def test_every_cut_is_an_error(sample):
    data = sample.read_bytes()
    for length in [0, 1, 4, len(data) - 1, *random.Random(1).sample(range(len(data)), 40)]:
        sample.write_bytes(data[:length])
        with pytest.raises(InputError, match=sample.name):
            audit(sample, None)


def test_changed_bytes_give_a_report_or_an_error(sample):
    data, chance, errors = sample.read_bytes(), random.Random(2), 0
    # Every format here keeps its tables at one end or the other.
    places = [*range(1500), *range(-2000, 0)]
    plan = plan_for(cuda="13.0", cudnn="9", cuda_architectures=("80",))
    for _ in range(120):
        sample.write_bytes(mutated(data, chance, places))
        try:
            assert audit(sample, plan).to_json()["checks"]
        except InputError:
            errors += 1
    assert errors


def test_a_cut_fatbin_is_an_error_unless_the_cut_is_between_two(section):
    whole = read_fatbins(io.BytesIO(section), Place(0, len(section)))
    readable = []
    for length in range(1, len(section)):
        try:
            readable.append(read_fatbins(io.BytesIO(section), Place(0, length)))
        except DamagedError:
            continue
    assert readable == [whole[:1]]  # nvcc writes one for the device link and one for the file


def test_changed_fatbin_headers_give_architectures_or_an_error(section):
    chance, errors = random.Random(3), 0
    for _ in range(3000):
        try:
            read_fatbins(io.BytesIO(mutated(section, chance, range(80))), Place(0, len(section)))
        except DamagedError:
            errors += 1
    assert errors > 500


def test_padding_between_fatbins_is_skipped(section):
    padded = section + bytes(5000) + section + bytes(3)
    once = read_fatbins(io.BytesIO(section), Place(0, len(section)))
    assert read_fatbins(io.BytesIO(padded), Place(0, len(padded))) == once * 2


def test_long_padding_is_damage_except_from_microsofts_linker(section):
    padded = (section + bytes(400_000)) * 2
    once = read_fatbins(io.BytesIO(section), Place(0, len(section)))
    assert read_fatbins(io.BytesIO(padded), Place(0, len(padded), roomy=True)) == once * 2
    with pytest.raises(DamagedError, match="wiped out"):
        read_fatbins(io.BytesIO(padded), Place(0, len(padded)))


def test_a_bad_member_is_named(cuda_library, section, tmp_path):
    code = cuda_library.read_bytes()
    bad = {
        PROVIDER: code.replace(section, b"junk" + section[4:]),
        "a.so": b"text",
        "a.dll": b"MZ",
        "b.dll": b"",
    }
    for name, data in bad.items():
        with pytest.raises(InputError, match=f"is damaged: {name}"):
            audit(make_wheel(tmp_path, {name: data}), None)
