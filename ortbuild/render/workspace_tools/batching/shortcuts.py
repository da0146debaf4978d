"""Chooses the shortcuts of a build: its unity batches, and the files that it need not compile.

Each stands in for some of CMake's objects. Giving it up brings them back, which is the plain build.
"""

import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from . import workspace
from .includes import included_by, own_files
from .ninja_file import NinjaFile, Step, words
from .remember import ALL_READ
from .workspace import FOLDER, Settings, matches

_PER_FILE_VARIABLES = ("DEP_FILE", "OBJECT_FILE_DIR", "FLAGS")
_OTHER_GENERATORS = re.compile(r"/protobuf/compiler/(csharp|java|js|objectivec|php|python|ruby)/")
_PROTOC_MAIN = """\
#include <google/protobuf/compiler/command_line_interface.h>
#include <google/protobuf/compiler/cpp/GENERATOR.h>
int main(int argc, char** argv) {
  google::protobuf::compiler::CommandLineInterface protoc;
  google::protobuf::compiler::cpp::CppGenerator generator;
  protoc.AllowPlugins("protoc-");
  protoc.RegisterGenerator("--cpp_out", "--cpp_opt", &generator, "C++");
  return protoc.Run(argc, argv);
}
"""


class Source(NamedTuple):
    name: str  # as lists have it
    path: str  # from the workspace
    step: Step


class Shortcut(NamedTuple):
    name: str
    replaced: Sequence[Source]
    step: Optional[Step]  # compiles what stands in for them
    is_batch: bool

    @property
    def target(self) -> str:
        return self.replaced[0].step.target


def batch_text(paths: Sequence[str]) -> str:
    """Paths are relative to the workspace, so that ccache finds the same entry from any workspace."""
    text = ""
    for path in paths:
        text += f'#include "{path}"\n'
        if "/google/protobuf/" in path:
            # Some of protobuf's files leave its portability macros defined, which the next one forbids.
            text += "#ifdef PROTOBUF_NAMESPACE_OPEN\n#include <google/protobuf/port_undef.inc>\n#endif\n"
    return text if paths[0].endswith(".cu") else f'{text}#pragma message "{ALL_READ}"\n'


def batch_members(text: str) -> List[str]:
    return re.findall(r'^#include "(.*)"$', text, re.MULTILINE)


def choose_shortcuts(ninja: NinjaFile, settings: Settings) -> List[Shortcut]:
    """Also writes their sources. The choice depends on the build's commands alone, never on the host."""
    if settings["size"] < 2:
        return []
    scripts = " ".join(
        step.variables.get(name, "") for step in ninja.steps for name in ("COMMAND", "PRE_LINK", "POST_BUILD")
    )
    sources = list(_sources(ninja, scripts))
    only_cxx = set(re.findall(r"--(\w+)_out\b", scripts)) <= {"cpp"}
    shortcuts = list(_trimmed_protoc(sources, settings["trimmed_protobuf"])) if only_cxx else []
    trimmed = {source.step for shortcut in shortcuts for source in shortcut.replaced}
    groups: Dict[Tuple[str, str], List[Source]] = defaultdict(list)
    for source in sorted(sources, key=lambda source: source.name):
        batched = matches(source.name, settings["batched"]) and not _uses_cutlass(source)
        if batched and source.step not in trimmed:
            groups[source.step.target, Path(source.path).suffix].append(source)
    batcher = _Batcher(ninja, settings)
    for (target, suffix), group in sorted(groups.items()):
        shortcuts += batcher.shortcuts(target, suffix, group)
    return shortcuts


def _sources(ninja: NinjaFile, scripts: str) -> Iterator[Source]:
    """The files that are in the workspace before the compile, and whose objects only the linker reads."""
    generated = set(map(workspace.path_of, ninja.making))
    read_by_scripts = set(re.findall(r"CMakeFiles/([^/\s]+)\.dir/\S+\.o\b", scripts))
    for step in ninja.steps:
        if step.compiles and step.target not in read_by_scripts:
            path = workspace.path_of(step.inputs[0])
            if path not in generated and re.fullmatch(r"\w[\w/.+-]*", path):
                yield Source(workspace.listed_name(path), path, step)


def _uses_cutlass(source: Source) -> bool:
    """Upstream has split such kernels into files on purpose: each takes minutes, and gigabytes."""
    files = own_files(source.step) if source.path.endswith(".cu") else ()
    return any(name.startswith(("cutlass/", "cute/")) for file in files for name in included_by(file))


class _Batcher:
    def __init__(self, ninja: NinjaFile, settings: Settings) -> None:
        self._settings = settings
        self._linked_twice = _linked_twice(ninja)
        self._users: Dict[str, List[str]] = defaultdict(list)
        for step in ninja.steps:
            for name in step.inputs:
                self._users[name].append(step.output)

    def shortcuts(self, target: str, suffix: str, sources: List[Source]) -> Iterator[Shortcut]:
        """Batches are cut before any file is left out, so leaving one out recompiles that batch alone."""
        size = self._settings["size"]
        if suffix == ".cu":
            size = (size + 2) // 3  # a kernel is compiled once for each architecture
        usual = Counter(map(self._command_of, sources)).most_common(1)[0][0]
        listed: Dict[str, List[Source]] = defaultdict(list)
        batches: List[Tuple[str, List[Source]]] = []
        for number, neighbours in enumerate(_cut(sources, size)):
            for source in neighbours:
                listed[self._list_of(source, usual)].append(source)
            batches.append((str(number), listed.pop("batched", [])))
        for number, members in enumerate(_cut(listed["apart"], size)):
            batches.append((f"apart{number or ''}", members))
        for label, members in batches:
            if len(members) > 1:
                yield _batch(f"{target}_{label}{suffix}", members)
        if listed["unused"]:
            yield Shortcut(f"{target}_unused{suffix}", listed["unused"], None, is_batch=False)

    def _list_of(self, source: Source, usual_command: str) -> str:
        asked = matches(source.name, self._settings["asked_alone"])
        if asked or source.step.inputs[0] in self._linked_twice or self._command_of(source) != usual_command:
            return "exclude"
        lists = (
            name for name in ("unused", "exclude", "apart") if matches(source.name, self._settings[name])
        )
        return next(lists, "batched")

    def _command_of(self, source: Source) -> str:
        """Files share a batch only if all of this is equal. Warnings that some turn off are off for all."""
        step = source.step
        flags = [flag for flag in words(step.variables.get("FLAGS", "")) if not flag.startswith("-Wno-")]
        variables = sorted(item for item in step.variables.items() if item[0] not in _PER_FILE_VARIABLES)
        return repr(
            (step.rule, flags, variables, step.inputs[1:], step.outputs[1:], self._users[step.output])
        )


def _cut(sources: List[Source], size: int) -> List[List[Source]]:
    count, pieces = len(sources), -(-len(sources) // size)
    return [sources[index * count // pieces : (index + 1) * count // pieces] for index in range(pieces)]


def _linked_twice(ninja: NinjaFile) -> Set[str]:
    """The files of which one link sees two objects.

    The linker passes over a library's copy while it is alone. In a batch, its neighbours would pull it in.
    """
    twice: Set[str] = set()
    for link in (step for step in ninja.steps if step.links):
        counts = Counter(ninja.making[name].inputs[0] for name in ninja.objects_in(link))
        twice.update(source for source, count in counts.items() if count > 1)
    return twice


def _batch(name: str, members: Sequence[Source]) -> Shortcut:
    step = _step_like(members[0].step, name, batch_text([member.path for member in members]))
    flags = words(step.variables.get("FLAGS", ""))
    of_all = [flag for member in members for flag in words(member.step.variables.get("FLAGS", ""))]
    step.variables["FLAGS"] = " ".join(flags + sorted(set(of_all) - set(flags)))
    step.variables["INCLUDES"] = f"{step.variables.get('INCLUDES', '')} -I{workspace.root()}"
    step.variables["LAUNCHER"] = f"{sys.executable} -IB {Path(__file__).parent} heal "
    return Shortcut(name, members, step, is_batch=True)


def _step_like(model: Step, name: str, text: str) -> Step:
    source = f"{FOLDER}/{name}"
    workspace.write_if_changed(Path(source), text)
    variables = dict(model.variables, DEP_FILE=f"{source}.o.d", OBJECT_FILE_DIR=FOLDER)
    return Step([f"{source}.o"], model.rule, [source, *model.inputs[1:]], variables)


def _trimmed_protoc(sources: Sequence[Source], known: Sequence[int]) -> Iterator[Shortcut]:
    """The build runs protoc for C++ alone, and its other generators are most of its compile time."""
    for main in (each for each in sources if each.step.target == "protoc" and each.name.endswith("/main.cc")):
        compiler = (workspace.root() / main.path).parent
        header = compiler.parent / "stubs/common.h"
        version = header.exists() and re.search(
            r"define GOOGLE_PROTOBUF_VERSION (\d+)", workspace.read(header)
        )
        if not version or not known[0] <= int(version.group(1)) <= known[1]:
            continue
        generator = "generator" if (compiler / "cpp/generator.h").exists() else "cpp_generator"
        step = _step_like(main.step, "protoc_main.cc", _PROTOC_MAIN.replace("GENERATOR", generator))
        yield Shortcut("protoc_main.cc", [main], step, is_batch=False)
        generators = [each for each in sources if _OTHER_GENERATORS.search(each.path)]
        if generators:
            yield Shortcut("protoc_generators", generators, None, is_batch=False)
