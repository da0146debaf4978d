"""Reads an input of any kind, and picks the command that builds ONNX Runtime."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ortbuild.catalog import ort
from ortbuild.errors import InputError, input_errors
from ortbuild.recipe.document import FILE_BYTES
from ortbuild.recipe.named_files import is_file
from ortbuild.starter.reading import dockerfile, pasted, windows
from ortbuild.starter.reading.shell import Command, Shell, file_name
from ortbuild.starter.reading.syntax import parse
from ortbuild.support.formats import decode_text

_SCRIPT = re.compile(r"(?:^|[^\w.-])build(?:\.(?:sh|bat|py))?$", re.IGNORECASE)
_ONLY_NAME_IT = "echo printf chmod cat sed cp mv rm ls grep git patch vi vim nano dos2unix ln COPY ADD"
_PASTE_IT = "Give the file that holds that command, or paste the command into `ortbuild init --from -`."


@dataclass(frozen=True)
class FoundBuild:
    command: Command
    arguments: tuple[str, ...]
    before: Sequence[Command]  # those that run before it
    others: Sequence[Command]  # further builds, with other arguments
    text: str
    windows: bool
    files: "LocalFiles"


@cache
def known_flags() -> frozenset[str]:
    """The flags of every release."""
    return frozenset().union(*(ort.names("flags", version) for version in ort.commits()))


class LocalFiles:
    """Finds the files that the input names. Their paths are those of another machine, or of an image."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.commands: Sequence[Command] = ()

    def find(self, path: str) -> Path | None:
        names = [name for name in re.split(r"[/\\]", path) if name not in ("", ".", "..")]
        copied = [
            word for each in self.commands if each.program in ("COPY", "ADD") for word in each.words[1:-1]
        ]
        folders = [
            self.folder,
            *(self.folder / name for word in copied for name in (word, Path(word).parent)),
        ]
        places = [folder.joinpath(*names[start:]) for start in range(len(names))[-8:] for folder in folders]
        places.append(self.folder / path)
        return next((place.absolute() for place in places if is_file(place)), None)

    def script(self, words: Sequence[str]) -> str | None:
        is_script = words[0].endswith((".sh", ".bash", ".env")) and not _score(_arguments(words))
        file = self.find(words[0]) if is_script else None
        if not file:
            return None
        with input_errors(str(file), "Make the file readable to this user."), file.open("rb") as stream:
            return pasted.plain(decode_text(stream.read(FILE_BYTES)))


def find_build(text: str, source: str, folder: Path, given: Mapping[str, str]) -> FoundBuild:
    """`given` holds variables from outside, and `folder` the scripts and patches that the input names."""
    text, files = pasted.plain(text), LocalFiles(folder)
    try:
        commands = _commands(text, files, given)
    except RecursionError:
        raise InputError(f"{source}: is too long or too deeply nested to follow", _PASTE_IT) from None
    builds = _builds(commands)
    if not builds:
        raise InputError(
            f"{source}: found no call of ONNX Runtime's build.sh, build.bat or build.py", _PASTE_IT
        )
    best = max(builds, key=_rank)
    arguments = _arguments(best.words) or ()
    before = commands[: next(at for at, each in enumerate(commands) if each is best)]
    others = [
        each for each in builds if _arguments(each.words) != arguments and _rank(each)[1] >= _rank(best)[1]
    ]
    on_windows = any(word.lower().endswith("build.bat") for word in best.words) or windows.is_windows(text)
    taken = [each for each in before if best.skipped or not each.skipped]
    return FoundBuild(best, arguments, taken, others, text, on_windows, files)


def _commands(text: str, files: LocalFiles, given: Mapping[str, str]) -> list[Command]:
    def follow(script: str, is_dockerfile: bool = False) -> list[Command]:
        shell = Shell(given, files.script)
        files.commands = shell.commands
        if is_dockerfile:
            dockerfile.follow(script, shell)
        else:
            shell.run(script)
            shell.run_uncalled_functions()
        return shell.commands

    bare = pasted.without_decoration(text)
    if dockerfile.is_dockerfile(text) and _builds(commands := follow(text, is_dockerfile=True)):
        return commands
    if windows.is_windows(text):
        bare = windows.to_shell(bare)
    script = text if text.startswith("#!") else bare
    if (text.startswith("#!") or not parse(script).has_error) and _builds(commands := follow(script)):
        return commands
    return follow(pasted.without_prose(bare))


def _arguments(words: Sequence[str]) -> tuple[str, ...] | None:
    """The words after the build script, which may follow an interpreter, a wrapper or a sentence."""
    if file_name(words[0]) in _ONLY_NAME_IT.split():
        return None
    for at, word in enumerate(words):
        if _SCRIPT.search(word) and "." in word and (at + 1 == len(words) or not words[at + 1].isalpha()):
            return tuple(words[at + 1 :])
    return None


def _score(arguments: Sequence[str] | None) -> int:
    return sum(word.partition("=")[0] in known_flags() for word in arguments or ())


def _builds(commands: Sequence[Command]) -> list[Command]:
    """Other projects have a build.sh too, so one with no flag of ORT's counts only in ORT's folder."""
    return [
        each
        for each in commands
        if (arguments := _arguments(each.words)) is not None
        and "--help" not in arguments
        and (_score(arguments) or "onnxruntime" in file_name(each.folder).lower() or len(commands) == 1)
    ]


def _rank(build: Command) -> tuple[bool, bool, bool, int]:
    """A build that runs, and compiles rather than only tests, comes first; then the fullest one."""
    arguments = _arguments(build.words) or ()
    compiles = "--build" in arguments or "--test" not in arguments
    return bool(_score(arguments)), not build.skipped, compiles, _score(arguments)
