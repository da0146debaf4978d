import subprocess
import sys

import pytest


def test_the_recipe_that_the_product_is_named_for(ortbuild):
    result = ortbuild("plan", "jetson-4.5", "--json", "--cpus", 4, "--memory", "64G")
    [build] = result.json["builds"]
    assert (result.code, result.json["format"], build["name"]) == (0, 1, "jetson-4.5")
    assert (build["ort_version"], build["cuda_architectures"]) == ("1.7.0", ["53", "62", "72"])
    assert (build["jobs"], build["heavy_jobs"], build["nvcc_threads"]) == (4, 4, 1)
    assert (build["target"]["cuda"], build["target"]["pythons"]) == ("10.2", ["3.6"])
    assert "CMAKE_CUDA_ARCHITECTURES=53;62;72" in build["command"]
    assert "numpy 1.19.4 is pinned" in result.stderr


def test_a_refused_cell_exits_with_3_and_the_json_stays_whole(ortbuild, tmp_path):
    (tmp_path / "both.toml").write_text(
        'extends = "jetson-4.5"\n[matrix]\n"ort.version" = ["1.7.0", "1.18.0"]\n'
    )
    result = ortbuild("plan", "both.toml", "--json")
    good, bad = result.json["builds"]
    assert (result.code, good["refused"], bad["refused"]) == (3, False, True)
    assert bad["command"]
    assert set(bad["findings"][0]) == {"id", "severity", "message", "fix"}
    assert "--set ort.version=1.12.1" in result.stderr


@pytest.mark.parametrize("option", [("--memory", "lots"), ("--memory", "8"), ("--cpus", "0")])
def test_a_bad_host_size_is_bad_usage(ortbuild, option):
    assert ortbuild("plan", "cpu", *option).code == 2


def test_planning_loads_nothing_slow_and_starts_nothing(tmp_path):
    script = (
        "import sys; from ortbuild.cli.main import run\n"
        "def forbid(event, _): assert not event.startswith(('socket.', 'subprocess.')), event\n"
        "sys.addaudithook(forbid); assert run(['plan', 'jetson-6.2']) == 0\n"
        "print(*{'rich', 'requests', 'docker', 'jinja2', 'rattler', 'hashlib', 'difflib'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == ""
