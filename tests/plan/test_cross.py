"""Which JetPack builds take their CUDA from packages."""

import pytest

from ortbuild.plan.model import WORKSPACE
from tests.plan.helpers import plan_for

ORIN = "platform=jetpack-6.2 build.cross=true"


@pytest.mark.parametrize(
    ("text", "packaged"),
    [
        ("", True),
        ("cudnn=9", True),
        ("cudnn=9.3", True),
        ("cudnn=8.9", False),
        ("cudnn=9.10", False),
        ("build.sysroot=/", False),
        ("target.image=my/jetpack", False),
    ],
)
def test_packages_never_replace_a_part_that_the_recipe_names(text, packaged):
    assert plan_for(f"{ORIN} {text}", runner="native").target.cuda_home.startswith(WORKSPACE) == packaged


@pytest.mark.parametrize(
    ("text", "told"), [("cuda=12.8 target.toolchain=conda-forge", True), ("cuda=12.8", False), (ORIN, False)]
)
def test_a_wheel_for_a_server_is_told_the_version_of_a_packaged_toolkit(text, told):
    assert ("--cuda_version" in plan_for(text, runner="native").command) == told
