import json
import re
from pathlib import Path

from ortbuild.catalog import ort, tables, tensorrt
from ortbuild.catalog.versions import within
from ortbuild.plan import planner
from tests.catalog import interfaces


def test_the_catalog_agrees_with_upstream(shared):
    releases = json.loads((shared / "upstream/releases.json").read_text())
    assert (tables.DATA / "interfaces.json").read_text() == interfaces.compact(releases)
    for name, release in releases.items():
        assert ort.names("flags", name) == set(release["build_flags"])
        assert ort.names("options", name) == set(release["cmake_options"])
        assert release["commit"] in (None, ort.commits().get(name))
        assert within(ort.series_of(name).cmake, f">={release['cmake_minimum']}")
        if within(name, ">=1.6"):
            assert release["onnx_tensorrt_submodule"] in (None, ort.series_of(name).parser)
    for file in (shared / "upstream/deps").iterdir():
        line = next(line for line in file.read_text().splitlines() if line.startswith("onnx_tensorrt;"))
        parser = tensorrt.parser(ort.series_of(file.stem).parser)
        assert line.endswith(f"/{parser.commit}.zip;{parser.sha1}")


def test_every_range_in_the_data_can_be_read():
    """Some are compared only for a rare build, where a slip would show late."""
    data = "".join(file.read_text() for file in tables.DATA.glob("*.toml"))
    ranges = set(re.findall(r'= "(?:not )?([<>=!~][^"]*)"', data))
    assert len(ranges) > 100
    for bounds in ranges:
        assert not within(None, bounds)


def test_the_code_asks_for_just_the_traits_that_are_listed():
    package = Path(planner.__file__).parents[1]
    code = "".join(file.read_text() for part in ("plan", "verify") for file in (package / part).rglob("*.py"))
    assert set(re.findall(r'\.has\((?:[\w.]+, )?"(\w+)"', code)) == set(tables.document("ort")["traits"])
