"""Compiles one batch for Ninja. If its files collide, compiles it in parts and joins their objects.

The parts follow from the compiler's errors alone, so every host makes the same ones.
"""

import hashlib
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import List, NamedTuple, Optional, Sequence, Tuple

from . import workspace
from .blame import Error, errors_in
from .remember import MARKER
from .shortcuts import batch_members, batch_text

JOIN_FAILED = "ortbuild: the parts of this batch cannot be linked together"
_STOPPED = [128 + each for each in (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)]
# This ends a trial before the costly part of a compile.
_END_OF_TRIAL = 'static_assert(false, "end of the trial");\n'


class Attempt(NamedTuple):
    status: int
    output: str
    object: Path


class Failure(Exception):
    """No other split of the batch would help."""

    def __init__(self, status: int, output: str) -> None:
        self.status = workspace.shell_status(status)
        self.output = output


class Batch:
    def __init__(self, command: List[str]) -> None:
        self._command = command
        self._object = Path(command[command.index("-o") + 1])
        self._source = self._object.with_suffix("")
        self._members = batch_members(workspace.read(self._source))
        self._scratch = self._source.with_name(self._source.name + ".parts")
        self._offenders: List[str] = []

    def compile(self) -> None:
        try:
            self._scratch.mkdir(exist_ok=True)
            parts = self._compile(self._members, None)
            self._join(parts)
        finally:
            shutil.rmtree(str(self._scratch))
        sys.stdout.write("".join(part.output for part in parts))
        names = [workspace.listed_name(each) for each in sorted(set(self._offenders))]
        workspace.write_if_changed(offenders_file(str(self._source)), "".join(f"{name}\n" for name in names))
        if len(parts) > 1:
            # nvcc does not say which file included a header that it refuses.
            blamed = ", ".join(names) or "an error that names none of its files"
            workspace.tell("healed", f"{self._source.name}, in {len(parts)} parts, for {blamed}")

    def _compile(self, members: Sequence[str], earlier: Optional[Error]) -> List[Attempt]:
        attempt = self._attempt(members)
        if attempt.status and not errors_in(attempt.output, members):
            attempt = self._attempt(members)  # a crash that does not repeat must not change the bytes
        if not attempt.status:
            return [attempt]
        if len(members) == 1:
            raise Failure(attempt.status, attempt.output)
        errors = [error for error in errors_in(attempt.output, members) if error.member]
        if set(members) <= set(self._offenders) and 2 * len({error.member for error in errors}) > len(
            members
        ):
            # These have left a batch together, and mostly collide with each other too.
            return [part for member in members for part in self._compile([member], None)]
        leaving, moved_on = self._choose_leaving(members, errors, earlier)
        # Those that leave go first, since a file that is wrong in itself is among them.
        parts = self._compile(leaving, None)
        return self._compile([each for each in members if each not in leaving], moved_on) + parts

    def _choose_leaving(
        self, members: Sequence[str], errors: Sequence[Error], earlier: Optional[Error]
    ) -> Tuple[Sequence[str], Optional[Error]]:
        """Returns some but not all of `members`, and the error that their leaving should end."""
        blamed = [each for each in members if any(error.member == each for error in errors)]
        if not blamed:
            return members[len(members) // 2 :], None
        first = members.index(blamed[0])
        # A guarded header fails only in the first file that includes it, and then in the next.
        came_back = earlier is not None and any(error[1:] == earlier[1:] for error in errors)
        breaks_most = len(blamed) > 2 and 2 * len(blamed) > len(members) - first
        # Files that repeat a definition do so whichever of them comes first.
        breaks_most &= not errors[0].message.startswith("redefinition")
        if len(blamed) == len(members):
            blamed = blamed[:1]
        elif first and (came_back or breaks_most):
            culprit = self._culprit(members[:first], blamed[0])
            blamed = [culprit] if culprit else list(members[first:])
        self._offenders += blamed
        return blamed, errors[0]

    def _culprit(self, before: Sequence[str], victim: str) -> Optional[str]:
        """The first of `before` after which `victim` does not compile, found by halving."""
        low, high = 0, len(before) + 1  # the victim is sound after `low` of them, and broken after `high`
        while high - low > 1:
            middle = (low + high) // 2
            members = [*before[:middle], victim]
            errors = errors_in(self._attempt(members, trial=True).output, members)
            if any("end of the trial" not in error.message for error in errors):
                high = middle
            else:
                low = middle
        return before[low] if low < len(before) else None

    def _attempt(self, members: Sequence[str], trial: bool = False) -> Attempt:
        text = batch_text(members) + (_END_OF_TRIAL if trial else "")
        name = f"{self._source.stem}_{hashlib.sha256(text.encode()).hexdigest()[:8]}{self._source.suffix}"
        source, target = self._scratch / name, self._scratch / f"{name}.o"
        if members == self._members and not trial:
            source = self._source
        elif len(members) == 1:
            source = workspace.root() / members[0]  # exactly as it is compiled without batches
        else:
            source.write_text(text, "utf-8")
        command = [str(source) if word == str(self._source) else word for word in self._command]
        command[command.index("-o") + 1] = str(target)
        if "-MF" in command:
            command[command.index("-MF") + 1] = f"{target}.d"
        if trial and not command[0].endswith("nvcc"):
            command.append("-Wfatal-errors")
        environment = dict(os.environ, DISTCC_FALLBACK="1")
        if len(members) > 1:
            environment["ORTBUILD_BATCH_PREFIX"] = str(workspace.root() / "tools/remember.sh")
        status, output = workspace.run([str(workspace.root() / "tools/launch.sh"), *command], environment)
        if status and (workspace.shell_status(status) in _STOPPED or workspace.machine_failed(output)):
            raise Failure(status, output)
        refused = not status and target.stat().st_size == len(MARKER) and target.read_bytes() == MARKER
        return Attempt(1 if refused else status, output, target)

    def _join(self, parts: Sequence[Attempt]) -> None:
        if "-MF" in self._command:
            # All parts name the batch's object as their target. Their own sources are about to go.
            rules = "".join(workspace.read(Path(f"{part.object}.d")) for part in parts)
            for source in (str(part.object.with_suffix("")) for part in parts):
                rules = rules.replace(source, str(self._source))
            workspace.write_if_changed(Path(self._command[self._command.index("-MF") + 1]), rules)
        if len(parts) == 1:
            parts[0].object.replace(self._object)
            return
        objects = [str(part.object) for part in parts]
        status, output = workspace.run(
            [workspace.binary_tool("LINKER"), "-r", "-o", str(self._object), *objects]
        )
        if status:
            raise Failure(status, f"{output}{JOIN_FAILED}\n")


def offenders_file(batch_source: str) -> Path:
    """Lists the files that had to leave the batch when it was last compiled."""
    return Path(batch_source + ".offenders")


def main(command: List[str]) -> int:
    try:
        Batch(command).compile()
    except Failure as failure:
        sys.stdout.write(failure.output)
        if failure.status == 128 + signal.SIGKILL:
            print("Killed")  # as a shell says it, since a tool that is killed prints nothing
        return failure.status
    return 0
