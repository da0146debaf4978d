"""The `ortbuild` command: finds the subcommand, and turns every failure into a message and an exit code."""

import gc
import importlib
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ortbuild.errors import INTERRUPTED, InputError, OrtbuildError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each is `command` in cli/commands/NAME.py, imported only when run so that start-up stays quick.
COMMANDS = {
    "build": "Build recipes into proven wheels (the default command).",
    "list": "Show the shipped recipes.",
    "init": "Write a recipe for this device.",
    "doctor": "Check this host.",
    "plan": "Resolve and check a recipe; show what would run.",
    "render": "Write a Dockerfile and scripts that build without ortbuild.",
    "lock": "Pin every input of a recipe.",
    "fetch": "Gather every input for an offline build.",
    "audit": "Read what a wheel needs and holds; runs nothing.",
    "diff": "Show what differs between two wheels, archives or manifests.",
    "smoke": "Install a wheel in a clean environment and run models.",
    "profile": "Show where a model's nodes ran and where the time went.",
    "diagnose": "Give the cause and fix from any ORT build log.",
    "matrix": "Print the CI jobs of recipes.",
    "index": "Write a package index for a folder of wheels.",
    "shell": "Open a shell in a build's workspace.",
    "patch": "Write the edits made in the shell as patches.",
    "cache": "Show and prune what is stored.",
    "schema": "Print the recipe's JSON Schema, for editors.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"ortbuild.cli.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS:
            if not ctx.resilient_parsing and not args[0].startswith("-"):
                _refuse_mistyped_command(args[0])
            args = ["build", *args]
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        from ortbuild.cli import options

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        return [CompletionItem(name) for name in (*names, *options.recipe_names(ctx, None, incomplete))]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _refuse_mistyped_command(typed: str) -> None:
    """`ortbuild paln x` reads as a build of the recipe "paln": say which command was meant."""
    from ortbuild.recipe.load import find_recipe

    try:
        find_recipe(typed)
    except InputError:
        from difflib import get_close_matches

        if meant := get_close_matches(typed, COMMANDS, n=1, cutoff=0.7):
            fix = f"Did you mean `ortbuild {meant[0]}`?"
            raise InputError(f"{typed!r} is no command and no recipe.", fix) from None


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "ignore_unknown_options": True}
)
@click.version_option(package_name="ortbuild")
def cli() -> None:
    """Build ONNX Runtime from a short recipe into a pinned, proven wheel.

    \b
    Examples:
      ortbuild jetson-4.5
      ortbuild plan x64-cuda-12 --set target.cuda_architectures=86
      ortbuild audit wheelhouse/*.whl
    """


def run(args: Sequence[str]) -> int:
    try:
        return cli.main(args, prog_name="ortbuild", standalone_mode=False) or 0
    except OrtbuildError as error:
        return _fail(error.exit_code, error.message, error.fix, args)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        fix = f"See `{context.command_path if context else 'ortbuild'} --help`."
        return _fail(2, error.format_message(), fix, args)
    except (KeyboardInterrupt, click.Abort):
        return _fail(INTERRUPTED, "Interrupted.", "Run the same command again to resume.", args)
    except Exception as error:
        import traceback  # It is slow to import.

        from ortbuild.cli import output

        output.say(traceback.format_exc())
        return _fail(1, f"This is a bug in ortbuild: {error!r}", "Please report it.", args)


def _fail(exit_code: int, message: str, fix: str, args: Sequence[str]) -> int:
    from ortbuild.cli import output  # `--help` would take a tenth longer with it.

    return output.fail(exit_code, message, fix, "--json" in args)


def main() -> None:
    code = run(sys.argv[1:])
    gc.freeze()  # This spares the collection at exit.
    sys.exit(code)
