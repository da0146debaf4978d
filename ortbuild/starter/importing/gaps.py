"""Chooses the versions that an input leaves open, and removes the keys that repeat what the plan does."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ortbuild.catalog import cuda, jetpack, ort
from ortbuild.catalog.versions import parts, series, within
from ortbuild.plan import flags
from ortbuild.plan.command import all_defines, build_command
from ortbuild.plan.configuration import Configuration
from ortbuild.plan.model import WORKSPACE, Host
from ortbuild.plan.rules import all_rules
from ortbuild.recipe.schema import Recipe
from ortbuild.starter.draft import Draft
from ortbuild.starter.proposal import releases_for

_SUITS = "the input names none, and this one suits the rest"


def choose_versions(draft: Draft, with_cuda: bool, arguments: Sequence[str]) -> None:
    """Takes the first candidate that no rule objects to, or else the one with the fewest objections."""
    stand_ins = [] if draft.has("ort") else ["ort.version=1.0"]
    stand_ins += [] if draft.has("target.platform") else ["target.platform=x64"]
    # A command that ortbuild planned fits only some versions word for word.
    is_ours = any(WORKSPACE in word or word.endswith("/tools/hooks.cmake") for word in arguments)
    planned = set(_command_words(arguments)) if is_ours else set()
    scored = []
    for recipe in _candidates(draft.recipe(stand_ins), draft, with_cuda):
        scored.append((_objections(recipe, planned), recipe))
        if not any(scored[-1][0]):
            break
    _, best = min(scored, key=lambda each: each[0])
    draft.set("target.platform", best.target.platform, f"the build is for a Jetson; {_SUITS}")
    if not draft.has("ort"):
        draft.set("ort.version", best.ort.version, _SUITS)
    draft.set("target.cuda", best.target.cuda, _SUITS)


def _candidates(recipe: Recipe, draft: Draft, with_cuda: bool) -> Iterator[Recipe]:
    platforms = [recipe.target.platform] if draft.has("target.platform") else _jetpacks(recipe)
    for platform in platforms:
        for version in [recipe.ort.version] if draft.has("ort") else releases_for(platform):
            toolkits = [recipe.target.cuda]
            if with_cuda and not recipe.target.cuda and not platform.startswith(("jetpack", "l4t")):
                toolkits = _toolkits(recipe, version or [*ort.commits()][-1])
            for toolkit in toolkits:
                target = replace(recipe.target, platform=platform, cuda=toolkit)
                yield replace(recipe, ort=replace(recipe.ort, version=version), target=target)


def _jetpacks(recipe: Recipe) -> list[str]:
    """Lists the last of each series: first those with the recipe's CUDA and boards, then the newest."""
    wanted = {each.partition("-")[0] for each in recipe.target.cuda_architectures}

    def fit(row: jetpack.JetPack) -> tuple[object, ...]:
        boards = -len(wanted ^ {*row.boards}) if wanted else 0
        # Most boards in use are of a JetPack with an image of its own, which the newest may lack.
        has_image = "l4t" in row.image
        has_cuda = within(row.cuda, recipe.target.cuda or "")
        return has_cuda, wanted <= {*row.boards}, boards, has_image, parts(row.version)

    releases = {series(row.version): row for row in jetpack.releases().values()}.values()
    return [f"jetpack-{row.version}" for row in sorted(releases, key=fit, reverse=True)]


def _toolkits(recipe: Recipe, version: str) -> list[str | None]:
    if recipe.target.cuda_from == "wheels":
        return [*cuda.whole_in_wheels()]
    needs = ort.series_of(version).cuda
    others = (each for each in reversed(cuda.toolkits()) if needs.suits(each) or not recipe.ort.version)
    return list(dict.fromkeys([needs.default, *others]))


def _configuration(recipe: Recipe) -> Configuration:
    on_x64 = recipe.target.platform.endswith("x64") or recipe.build.cross
    return Configuration(recipe, Host(cpus=4, memory=16 << 30, machine="x86_64" if on_x64 else "aarch64"))


def _command_words(arguments: Sequence[str]) -> Iterator[str]:
    """The flags and variables, without job counts and paths, which differ between machines."""
    words = (word.partition("/")[0] for word in arguments if word.startswith("--") or "=" in word)
    return (
        word.replace(",", ";").removesuffix(WORKSPACE)
        for word in words
        if not word.endswith(("--parallel", "_threads"))
    )


def _objections(recipe: Recipe, planned: set[str]) -> tuple[int, int, int]:
    config = _configuration(recipe)
    clashes = [(rule.id, clash) for rule in all_rules().values() for clash in rule.check(config)]
    # A misspelt flag is only a warning in a release that the catalog has not read, which is no merit of it.
    errors = sum(clash.severity == "error" or rule == "unknown-flag" for rule, clash in clashes)
    differences = planned ^ {*_command_words(build_command(config, None))} if planned else ()
    return len(differences), errors, len(clashes)


def remove_repeats(draft: Draft) -> None:
    """A shorter recipe also follows the plan when a version in it is changed."""
    recipe = draft.recipe()
    whole = _configuration(recipe)
    for key in ("target.image", "target.cudnn", "target.cuda_home", "target.cudnn_home", "tensorrt.home"):
        if draft.has(key) and _configuration(draft.recipe([f"unset={key}"])).target == whole.target:
            draft.remove(key)
    if not recipe.ort.version:
        return  # The tree may turn out to be a release whose plan differs.
    bare = _configuration(replace(recipe, build=replace(recipe.build, args=(), cmake={})))
    for name, value in all_defines(bare).items():
        if recipe.build.cmake.get(name) == value:
            draft.remove(f"build.cmake.{name}")
    planned = flags.grouped(build_command(bare, None))
    own = [group for group in flags.grouped(draft.get("build.args") or ()) if group not in planned]
    draft.remove("build.args")
    draft.set("build.args", [word for group in own for word in group])
