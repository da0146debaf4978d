"""Fetches a plan's sources into the store, as a lock has them, and lays them out in a workspace."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ortbuild.plan.model import SourcePlan
from ortbuild.plan.sources import PARSER, without_stale_guesses
from ortbuild.plan.tree import FILES, TreeFacts, read_facts
from ortbuild.recipe.schema import Dependency
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.layout import dependencies
from ortbuild.sources.layout.dependencies import DepsLine, ExtraEntry, SourceTable, StaleEntry, Submodule
from ortbuild.sources.layout.origins import Expected, HashedFile, hash_file
from ortbuild.sources.layout.patches import Patch, is_url
from ortbuild.sources.layout.resolver import Resolver
from ortbuild.sources.layout.trees import Layout, Tree, pack_tree
from ortbuild.sources.store import Input
from ortbuild.support.files import digest_of, disk_errors, sha256_of_bytes
from ortbuild.support.redaction import public

_PARSER_SUBMODULE = "cmake/external/onnx-tensorrt"


class Resolved(Layout):
    """A layout, with what locks and fingerprints record of it."""

    @property
    def inputs(self) -> tuple[Input, ...]:
        trees = [self.ort, *self.listed.values(), *self.extra.values()]
        return tuple(each for tree in trees for each in _inputs_of(tree))

    @property
    def deps_digest(self) -> str:
        """Covers all but the ORT tree and its patches."""
        return digest_of(
            [
                {path: _tree_digest(module) for path, module in self.ort.submodules},
                {name: archive.sha256 for name, archive in self.archives.items()},
                {name: _tree_digest(tree) for name, tree in self.extra.items()},
            ]
        )

    @property
    def digest(self) -> str:
        """What may be unused counts by its pin, so that a build has one name, fetched or not."""
        modules = tuple(each for each in self.ort.submodules if each[0] not in self.doubtful)
        archives = {name: each for name, each in self.archives.items() if name not in self.doubtful}
        sure = self._replace(ort=self.ort._replace(submodules=modules), archives=archives)
        return digest_of(
            [_tree_digest(sure.ort), sure.deps_digest, self.redirects, *sorted(self.doubtful.items())]
        )


def resolve(plan: SourcePlan, fetcher: Fetcher) -> Resolved:
    with disk_errors():
        resolver = StoreResolver(plan, fetcher)
        return Resolved(*resolver.resolve(*resolver.read_ort(FILES)))


def read_tree(plan: SourcePlan, fetcher: Fetcher) -> tuple[TreeFacts, Input]:
    """Fetches the ORT tree alone, and reads it with its patches."""
    with disk_errors():
        tree, modules, texts = StoreResolver(plan, fetcher).read_ort(FILES)
    line = dependencies.parse_deps_txt(texts.get(dependencies.DEPS_TXT, "")).get(PARSER)
    pins = [module.commit for module in modules if module.path == _PARSER_SUBMODULE]
    pins += re.findall(r"\b[0-9a-f]{40}\b", line.url) if line else []
    source = plan.ort
    facts = msgspec.structs.replace(
        read_facts(texts),
        parser=pins[-1] if pins else None,
        parser_url=line.url if line else "",
        is_archive=not (source.git or (source.path and Path(source.path).is_dir())),
    )
    return facts, tree.source


def plan_as_json(plan: SourcePlan) -> dict[str, Any]:
    """The plan as a `Resolver` takes it."""
    fields = msgspec.to_builtins(replace(plan, deps=without_stale_guesses(plan)))
    return {**fields, "unused": sorted(plan.unused)}


class StoreResolver(Resolver):
    """Remembers what it has read and repacked, and follows a lock where the tree's pins leave a choice."""

    def __init__(self, plan: SourcePlan, fetcher: Fetcher) -> None:
        super().__init__(plan_as_json(plan))
        self.plan = plan
        self.fetcher = fetcher
        self.store = fetcher.store

    def fetch(self, name: str, source: SourceTable) -> tuple[Tree, Sequence[Submodule]]:
        fetched = self.fetcher.fetch(name, Dependency(**source._asdict()))
        return Tree(name, fetched.stored, fetched.input), fetched.submodules

    def read_patch(self, name: str, location: str) -> Patch:
        return self.fetcher.patch(name, location) if is_url(location) else super().read_patch(name, location)

    def is_plain(self, archive: HashedFile, name: str) -> bool:
        key = ["plain", archive.sha256]
        if (plain := self.store.recall(key)) is None:
            self.store.remember(key, plain := super().is_plain(archive, name))
        return bool(plain)

    def scratch(self) -> AbstractContextManager[Path]:
        return self.store.scratch()

    def tell(self, message: str, warning: bool = False) -> None:
        (self.fetcher.reporter.warning if warning else self.fetcher.reporter.output)(message)

    def read_files(self, archive: HashedFile, files: Sequence[str]) -> dict[str, str]:
        key = ["files of", archive.sha256, files]
        texts: dict[str, str] | None = self.store.recall(key)
        if texts is None:
            texts = super().read_files(archive, files)
            self.store.remember(key, texts)
        return texts

    def repack(self, tree: Tree) -> HashedFile:
        key = ["repacked", _tree_digest(tree)]
        with self.store.lock(key):
            found = self.store.find(self.store.recall(key) or "")
            if found is None:
                with self.scratch() as scratch:
                    found = self.store.add(hash_file(pack_tree(tree, scratch)))
                self.store.remember(key, found.sha256)
            return found

    def is_stale(self, pin: StaleEntry, line: DepsLine) -> bool:
        """A lock has settled it already, and so has a bundle or store that holds the very file."""
        stale = super().is_stale(pin, line)
        locked = {each.origin for each in self.fetcher.locked if each.name == pin.name}
        if (pin.replacement.git or pin.replacement.url) in locked:
            planned = self.plan.deps.get(pin.name)
            return stale or bool(planned and (planned.git or planned.url) in locked)
        if public(line.url) in locked:
            return False
        original = Expected(pin.name, sha1=line.sha1)
        return stale and not (self.fetcher.offline and self.store.find_expected(original))

    def at_trees_tag(self, extra: ExtraEntry, texts: Mapping[str, str]) -> SourceTable:
        locked = [each.ref for each in self.fetcher.pinned(extra.source.git or "").values()]
        return extra.source if extra.source.ref in locked else super().at_trees_tag(extra, texts)

    def attempt(self, name: str, fetch: Callable[[], Tree | None]) -> Tree | None:
        """What a lock leaves out is not tried, nor what has already failed in this run."""
        locked = {each.name for each in self.fetcher.locked}
        if name in self.fetcher.unavailable or (locked and name not in locked):
            self.left_out.append(name)
            return None
        tree = super().attempt(name, fetch)
        if name in self.left_out:
            self.fetcher.unavailable.add(name)
        return tree


def _inputs_of(tree: Tree) -> list[Input]:
    below = [each for _, module in tree.submodules for each in _inputs_of(module)]
    patches = [
        Input(tree.name, "patch", patch.name, sha256_of_bytes(patch.content)) for patch in tree.patches
    ]
    return [*filter(None, [tree.source]), *below, *patches]


def _tree_digest(tree: Tree) -> str:
    """Covers the content alone: where it came from makes no difference."""
    return digest_of(
        [
            tree.archive and tree.archive.sha256,
            [(path, _tree_digest(module)) for path, module in tree.submodules],
            tree.subdir,
            tree.into,
            [sha256_of_bytes(patch.content) for patch in tree.patches],
            *tree.keep,
        ]
    )
