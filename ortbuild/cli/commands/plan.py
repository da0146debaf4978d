from dataclasses import replace

import click

from ortbuild.cli import options, output
from ortbuild.cli.plan_view import plan_json, show_plan
from ortbuild.errors import RefusedError
from ortbuild.host import may_have_an_engine
from ortbuild.plan.planner import make_plan
from ortbuild.recipe import spelling
from ortbuild.recipe.load import load_recipes
from ortbuild.toolchains.fit import planned_host, without_an_engine


@click.command("plan")
@options.recipes
@click.option("--cpus", type=click.IntRange(min=1), metavar="N", help="Plan for a host with N cores.")
@click.option("--memory", type=spelling.memory, metavar="SIZE", help="Plan for a host with this memory: 8G.")
@options.settings
@options.runner
@options.as_json
def command(
    recipes: tuple[str, ...],
    cpus: int | None,
    memory: int | None,
    settings: tuple[str, ...],
    runner: str,
) -> int:
    """Resolve and check a recipe, and show what would run. Exits with 3 if a rule refuses it.

    No network or engine is asked: jobs are sized for this machine, and `--runner auto` plans for Docker
    unless the recipe can only be built natively. Where no engine is set up, a note says what a build
    would use, and `--runner native` shows its plan.

    \b
    Examples:
      ortbuild plan jetson-4.5
      ortbuild plan x64-cuda-12 --set target.cuda_architectures=86 --cpus 32 --memory 64G
      ortbuild plan my-recipe.toml --json
    """
    plans = []
    for recipe in (cell for reference in recipes for cell in load_recipes(reference, settings)):
        host = planned_host(recipe, runner)
        plans.append(make_plan(recipe, replace(host, cpus=cpus or host.cpus, memory=memory or host.memory)))
    for plan in plans:
        show_plan(plan)
        for_docker = runner == "auto" and plan.host.runner == "docker" and plan.target.os != "windows"
        if for_docker and not plan.refused and not may_have_an_engine():
            output.say(f"note: This host has no engine, so {without_an_engine(plan.recipe)}")
    if output.wants_json():
        output.print_json({"builds": [plan_json(plan) for plan in plans]})
    return RefusedError.exit_code if any(plan.refused for plan in plans) else 0
