"""Stands in for Ninja: builds from a copy of build.ninja with the shortcuts, until every link is sound."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from . import links, workspace
from .architectures import narrow
from .heal import offenders_file
from .includes import is_switched_off
from .links import LinkFault
from .ninja_file import NinjaFile, Statement, Step, substituted, text_of, words
from .schedule import scheduled
from .shortcuts import Shortcut, choose_shortcuts
from .time_left import EMPTY_FILE, TimeLeft, weight
from .workspace import FOLDER

_MANIFEST = f"{FOLDER}/build.ninja"
_FAILED = re.compile(r"FAILED: (?:\[code=\d+\] )?(\S+)")
_NEXT_JOB = re.compile(r"\[\d+/\d+\] |ninja: ")
_SECONDS_BETWEEN_ESTIMATES = 5
# Distributions remove ORT's test models, and CMake takes the copy of an empty list for an error.
_COPY_OF_NOTHING = re.compile(r" && \S+/cmake -E copy \S+(?= &&|$)")


class GivenUp:
    """The shortcuts that links have failed on. Kept for the same inputs only, so history changes no bytes."""

    def __init__(self) -> None:
        inputs = [
            workspace.root() / name
            for name in ("sources.stamp", "build/configuration", "tools/batching.json")
        ]
        self._key = hashlib.sha256(
            b"".join(path.read_bytes() for path in inputs if path.exists())
        ).hexdigest()
        self._file = Path(FOLDER, "given-up.json")
        stored = json.loads(workspace.read(self._file)).get(self._key, {}) if self._file.exists() else {}
        self.names: List[str] = stored.get("names", [])
        self.complaints: List[List[str]] = stored.get("complaints", [])

    def add(self, shortcuts: Sequence[Shortcut], faults: Sequence[LinkFault]) -> None:
        self.names = sorted({*self.names, *(each.name for each in shortcuts)})
        self.complaints += [[fault.output, fault.complaint] for fault in faults]
        workspace.write_if_changed(
            self._file, json.dumps({self._key: {"names": self.names, "complaints": self.complaints}})
        )

    def forget(self) -> None:
        workspace.write_if_changed(self._file, "{}")

    def tries(self, fault: LinkFault) -> int:
        return self.complaints.count([fault.output, fault.complaint])


class BatchedBuild:
    def __init__(self, arguments: Sequence[str]) -> None:
        Path(FOLDER).mkdir(exist_ok=True)
        self._settings = json.loads(workspace.read(workspace.root() / "tools/batching.json"))
        self._ninja = NinjaFile(workspace.read(Path("build.ninja")))
        for step in self._ninja.steps:
            if step.compiles and step.inputs[0].endswith(".cu") and self._settings["size"]:
                narrow(step, self._settings["families"])
        self._shortcuts = choose_shortcuts(self._ninja, self._settings)
        self._weights = _weights(self._ninja, self._shortcuts)
        heavy = self._settings["heavy"]
        self._heavy = {step.output for step in self._weights if any(part in step.output for part in heavy)}
        self._given_up = GivenUp()
        self._jobs, self._heavy_jobs = (
            int(os.environ[f"ORTBUILD_{name}"]) for name in ("JOBS", "HEAVY_JOBS")
        )
        self._command = [os.environ["ORTBUILD_NINJA"], "-f", _MANIFEST, *arguments, "-j", str(self._jobs)]

    def run(self) -> int:
        running = Path(FOLDER, "running")
        if running.exists():  # A kill may have cut short a library that Ninja's log holds to be whole.
            self._remove_libraries()
        running.touch()
        status = self._run_until_sound()
        running.unlink()
        return status

    def _run_until_sound(self) -> int:
        keep_going = False
        while True:
            self._write_manifest()
            status, faults = self._run_ninja(keep_going)
            if status and not faults:
                return status
            if status and not keep_going:
                # Which link fails first depends on the host, so nothing is decided until all have been tried.
                keep_going = True
                continue
            if not self._give_up_for(faults or list(links.lost_symbols(self._linked_libraries()))):
                sys.stdout.write("".join(fault.text for fault in faults))
                self._write_excluded()
                if status:  # The shortcuts were not to blame, so the mended build must take them again.
                    self._given_up.forget()
                return status

    @property
    def _taken(self) -> List[Shortcut]:
        return [each for each in self._shortcuts if each.name not in self._given_up.names]

    def _give_up_for(self, faults: Sequence[LinkFault]) -> bool:
        """Returns whether another run could mend all of them."""
        taken = self._taken
        chosen = [links.suspects(fault, self._ninja, taken, self._given_up.tries(fault)) for fault in faults]
        if not chosen or not all(chosen):
            return False
        self._given_up.add([each for shortcuts in chosen for each in shortcuts], faults)
        for fault, shortcuts in zip(faults, chosen):
            reason = f"{Path(fault.output).name} does not link ({fault.complaint})."
            names = ", ".join(each.name for each in shortcuts)
            workspace.tell("note", f"{reason} Trying again without {names}.")
        before, after = ({each.target for each in which if each.is_batch} for which in (taken, self._taken))
        if before - after:
            emptied = ", ".join(sorted(before - after))
            workspace.tell(
                "warning", f"No unity batches are left in {emptied}, which will compile more slowly."
            )
        # Upstream copies the providers into the package only when it links the binding.
        self._remove_libraries()
        return True

    def _remove_libraries(self) -> None:
        for library in self._linked_libraries():
            Path(library.output).unlink()

    def _linked_libraries(self) -> List[Step]:
        return [
            step for step in self._ninja.steps if step.links_shared_library and Path(step.output).exists()
        ]

    def _write_excluded(self) -> None:
        """For the manifest: the files that did not stay in their batch."""
        names: Set[str] = set()
        for batch in (each for each in self._shortcuts if each.is_batch):
            offenders = offenders_file(f"{FOLDER}/{batch.name}")
            if batch.name in self._given_up.names:
                names.update(source.name for source in batch.replaced)
            elif offenders.exists():
                names.update(workspace.read(offenders).splitlines())
        workspace.write_if_changed(
            Path(FOLDER, "excluded.txt"), "".join(f"{name}\n" for name in sorted(names))
        )

    def _write_manifest(self) -> None:
        # CMake tidies the logs beside its own build.ninja, and would drop the batches from them.
        header = f"builddir = {FOLDER}"
        workspace.write_if_changed(Path(_MANIFEST), text_of([header, *self._statements()]))

    def _statements(self) -> Iterator[Statement]:
        """All compiles stay in the file, so that their objects stay valid. Only what is linked changes."""
        substitutes = {
            source.step.output: each.step.output if each.step else ""
            for each in self._taken
            for source in each.replaced
        }
        for statement in self._ninja.statements:
            if isinstance(statement, str):
                yield statement
            elif not statement.compiles:
                variables = dict(statement.variables)
                if "POST_BUILD" in variables:
                    variables["POST_BUILD"] = _COPY_OF_NOTHING.sub("", variables["POST_BUILD"])
                if "LINK_LIBRARIES" in variables:
                    variables["LINK_LIBRARIES"] = " ".join(
                        substituted(words(variables["LINK_LIBRARIES"]), substitutes)
                    )
                yield Step(
                    statement.outputs, statement.rule, substituted(statement.inputs, substitutes), variables
                )
        yield from scheduled(self._weights, self._heavy, self._jobs, self._heavy_jobs)

    def _time_left(self) -> TimeLeft:
        _, planned = workspace.run([*self._command, "-n"])
        objects = set(re.findall(r"Building \w+ object (\S+)$", planned, re.MULTILINE))
        weights = {step.output: cost for step, cost in self._weights.items() if step.output in objects}
        return TimeLeft(Path(FOLDER, ".ninja_log"), weights, self._heavy, self._jobs, self._heavy_jobs)

    def _run_ninja(self, keep_going: bool) -> Tuple[int, List[LinkFault]]:
        """Returns its status, and its failures, unprinted, if all may be a shortcut's fault."""
        time_left, last_estimate = self._time_left(), time.monotonic()
        failed: Dict[str, str] = {}
        current: Optional[str] = None
        command = [*self._command, "-k", "0" if keep_going else "1"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", errors="replace") as ninja:
            for line in ninja.stdout or ():
                failure = _FAILED.match(line)
                if failure or _NEXT_JOB.match(line):
                    workspace.note_progress()
                    if keep_going and not all(map(links.may_be_a_shortcuts_fault, failed.values())):
                        ninja.send_signal(signal.SIGINT)
                    current = failure.group(1) if failure else None
                if current:
                    failed[current] = failed.get(current, "") + line
                elif not (failed and line.startswith("ninja: build stopped")):
                    print(line, end="", flush=True)
                if not current and time.monotonic() - last_estimate > _SECONDS_BETWEEN_ESTIMATES:
                    last_estimate, seconds = time.monotonic(), time_left.seconds()
                    if seconds >= 0:
                        workspace.tell("seconds left", f"{seconds:.0f}")
        real = [text for text in failed.values() if not links.may_be_a_shortcuts_fault(text)]
        if real:
            print("".join(real) + "ninja: build stopped: subcommand failed.")
        status = workspace.shell_status(ninja.returncode)
        return status, [] if real else [LinkFault(output, text) for output, text in sorted(failed.items())]


def _weights(ninja: NinjaFile, shortcuts: Sequence[Shortcut]) -> Dict[Step, float]:
    """The expected cost of every compile, whether CMake's or a shortcut's."""
    files = {step: [Path(step.inputs[0])] for step in ninja.steps if step.compiles}
    for each in shortcuts:
        if each.step:
            files[each.step] = [workspace.root() / source.path for source in each.replaced]
    empty = {step for step in ninja.steps if step.output.endswith(".cu.o") and is_switched_off(step)}
    return {step: EMPTY_FILE if step in empty else weight(paths) for step, paths in files.items()}


def main(arguments: List[str]) -> int:
    return BatchedBuild(arguments).run()
