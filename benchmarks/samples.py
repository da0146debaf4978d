"""Compiles a few files of a finished or configured workspace again, timing the compilers' CPU use."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from ortbuild.workspaces import Workspace


class Cost(NamedTuple):
    seconds: float
    gibibytes: float  # the peak of the largest process


class Sampler:
    def __init__(self, recipe):
        self.root = Workspace(f"{recipe}-native").root.resolve()
        self.folder = self.root / "build/Release"
        self.commands = self.commands_in("build.ninja")

    def commands_in(self, manifest):
        ninja = next(self.root.glob("envs/*/bin/ninja"))
        return json.loads(subprocess.check_output([ninja, "-f", manifest, "-t", "compdb"], cwd=self.folder))

    def compiler(self, target, suffix):
        """The compiler and flags of a target's files, without launcher, input and outputs."""
        entry = next(
            each
            for each in self.commands
            if f"/{target}.dir/" in each["output"] and each["output"].endswith(f"{suffix}.o")
        )
        words = shlex.split(entry["command"].split(" && ")[0])[1:]
        kept = words[: words.index("-MD")]
        return [*kept, f"-I{self.root}", *(["-x", "cu", "-rdc=true"] if suffix == ".cu" else [])]

    def files(self, names):
        return [self.root / "src/onnxruntime" / name for name in names]

    def seconds(self, commands):
        """CPU time, which other work on the machine disturbs less than wall time."""
        return sum(self.cost(command).seconds for command in commands)

    def cost(self, command):
        environment = dict(os.environ, ORTBUILD_WORKSPACE=str(self.root), LC_ALL="C.UTF-8")
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=output, stderr=output
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)  # other threads' commands do not count
            if process.returncode:
                output.seek(0)
                raise SystemExit(f"{command} failed:\n{output.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def compile_each(compiler, files, scratch: Path):
    return [[*compiler, "-c", file, "-o", scratch / "sample.o"] for file in files]
