"""Fills a draft from a build.sh, build.bat or build.py line, a script or a Dockerfile."""

import sys
from collections.abc import Mapping
from pathlib import Path

from ortbuild.errors import InputError, input_errors
from ortbuild.recipe.document import FILE_BYTES
from ortbuild.starter.draft import Draft
from ortbuild.starter.importing import arguments as flags
from ortbuild.starter.importing import gaps, source, toolchain
from ortbuild.starter.proposal import fit_batches_to_board
from ortbuild.starter.reading.build import FoundBuild, find_build
from ortbuild.starter.reading.words import shown
from ortbuild.support.formats import decode_text


def import_file(path: Path, variables: Mapping[str, str], draft: Draft) -> None:
    """`-` is standard input, and a folder stands for its Dockerfile."""
    name = "standard input" if str(path) == "-" else str(path)
    fix = "Give a Dockerfile or a script, or paste the command into `ortbuild init --from -`."
    with input_errors(name, fix):
        if str(path) == "-":
            data = sys.stdin.buffer.read(FILE_BYTES + 1)
        else:
            path = path / "Dockerfile" if path.is_dir() else path
            with path.open("rb") as file:
                data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise InputError(f"{name}: is larger than the limit, {FILE_BYTES >> 20} MiB", fix)
    import_build(find_build(decode_text(data), name, path.parent, variables), draft)


def import_build(found: FoundBuild, draft: Draft) -> None:
    for guess in found.command.guesses:
        draft.assume(shown(guess), "only running the input could tell")
    if found.command.skipped:
        draft.assume("the build is run", "with no arguments, the input would pass it by")
    for other in found.others:
        draft.drop(shown(*other.words), "a recipe holds one build, and this is another")

    arguments = flags.Arguments(found.arguments)
    with_cuda = flags.read_providers(arguments, draft)
    source.read_source(found, draft)
    if with_cuda:
        flags.read_architectures(found, arguments, draft)
    toolchain.read_platform(found, arguments, with_cuda, draft)
    toolchain.read_image(found, draft)
    if with_cuda:
        toolchain.read_nvidia(found, arguments, draft)
    toolchain.read_compiler(found, arguments, draft)
    toolchain.read_python(found, arguments, draft)
    flags.read_build(found, arguments, draft)

    gaps.choose_versions(draft, with_cuda, found.arguments)
    fit_batches_to_board(draft)
    gaps.remove_repeats(draft)
