"""Writes a folder that builds a plan without ortbuild."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from ortbuild.errors import InputError, input_errors
from ortbuild.plan.model import Plan, SourcePlan
from ortbuild.recipe.schema import Dependency
from ortbuild.render.runtime import with_runtime_stage
from ortbuild.render.templates import fill
from ortbuild.render.toolchain import (
    ARCHIVE,
    Files,
    platform_of,
    require_image_toolchain,
    tensorrt_archive,
    toolchain_files,
)
from ortbuild.render.windows import WINDOWS_SCRIPT, windows_script
from ortbuild.render.workspace import workspace_tools
from ortbuild.sources.fetcher import Fetcher
from ortbuild.sources.layout.dependencies import SourceTable, Submodule, is_local
from ortbuild.sources.layout.patches import is_url
from ortbuild.sources.layout.trees import ORT, Tree, remove
from ortbuild.sources.named import copies_for, with_copies
from ortbuild.sources.resolve import StoreResolver, plan_as_json
from ortbuild.sources.store import Input
from ortbuild.support.events import Reporter
from ortbuild.support.files import disk_errors, sha256_of_bytes
from ortbuild.support.redaction import local_path, redact, secrets_in, without_user

LISTING = "inputs/sources.json"
LISTING_FORMAT = 1
# All that a render writes at the top of its folder.
_OURS = (".dockerignore", "Dockerfile", WINDOWS_SCRIPT, "fetch.sh", "fetcher", "toolchain", "tools", "inputs")
_NOT_FOR_THE_IMAGE = "build\ndeps\nout\nsrc\nwheelhouse\n"


def rendered_files(plan: Plan, reporter: Reporter, pins: Sequence[Input] = ()) -> Files:
    require_image_toolchain(plan)
    windows = plan.target.os == "windows"
    scripts = {WINDOWS_SCRIPT: windows_script(with_copies(plan))} if windows else _for_docker(plan, reporter)
    if secrets := secrets_in([plan.command, dict(plan.environment)]):
        script = WINDOWS_SCRIPT if windows else "tools/settings.sh"
        reporter.warning(
            f"The build needs {', '.join(secrets)}, so {script} holds it as plain text. "
            "Do not publish this folder, or an image made from it."
        )
    if plan.recipe.build.package_name:
        reporter.warning("build.package_name is not applied: the rendered build keeps upstream's name.")
    with disk_errors():
        return {
            **scripts,
            **_fetcher_files(),
            **copies_for(plan),
            **_InputFiles(plan.sources, reporter, pins).collect(),
        }


def has_remote_patch(sources: SourcePlan) -> bool:
    """The folder holds a copy of every patch, so then rendering may need the network."""
    return any(is_url(patch) for table in (sources.ort, *sources.deps.values()) for patch in table.patches)


def write_folder(files: Files, folder: Path) -> None:
    """Replaces an earlier render, and nothing else."""
    taken = [folder / name for name in _OURS if (folder / name).exists() or (folder / name).is_symlink()]
    if taken and not (folder / LISTING).exists():
        raise InputError(
            f"{folder} already holds {taken[0].name}, which ortbuild did not write.", "Choose another folder."
        )
    for content in files.values():
        if isinstance(content, Path) and any(
            content.resolve().is_relative_to(top.resolve()) for top in taken
        ):
            raise InputError(f"{content} would be replaced by the render.", f"Move it out of {folder}.")
    with input_errors(f"Cannot write to {folder}", "Choose another folder."):
        remove(*taken)
        # The listing goes first, so that a render that was cut short is known as ours.
        for name in sorted(files, key=lambda name: name != LISTING):
            _write(folder / name, files[name])


def build_command(plan: Plan, folder: Path) -> list[str]:
    if plan.target.os == "windows":
        return ["powershell", "-ExecutionPolicy", "Bypass", "-File", str(folder / WINDOWS_SCRIPT)]
    foreign = plan.target.machine != plan.host.machine
    platform = ["--platform", platform_of(plan.target.machine)] if foreign else []
    return ["docker", "build", *platform, "--tag", "onnxruntime-build", str(folder)]


def _write(file: Path, content: str | Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copyfile(content, file)
    else:
        file.write_bytes(content.encode(errors="surrogateescape"))
    if file.suffix == ".sh" or (isinstance(content, Path) and os.access(content, os.X_OK)):
        file.chmod(0o755)


def _for_docker(plan: Plan, reporter: Reporter) -> Files:
    archive, copied, url = tensorrt_archive(plan), {}, None
    if archive and (path := local_path(archive.path or archive.url or "")):
        if not path.is_file():
            raise InputError(f"tensorrt.archive: {path} is not a file.", "Paths are relative to the recipe.")
        copied = {ARCHIVE: path}
    elif archive and archive.url:
        url = _storable_url(archive.url, "tensorrt.archive", reporter)
    return {
        **with_runtime_stage(plan, toolchain_files(plan, wheel_stage=True, tensorrt_url=url)),
        **copied,
        ".dockerignore": _NOT_FOR_THE_IMAGE,
        "fetch.sh": fill("fetch.sh", python=plan.target.pythons[0]),
        **{f"tools/{name}": text for name, text in workspace_tools(plan).items()},
    }


def _fetcher_files() -> Files:
    """The layout package keeps its place below ortbuild/, so that its imports hold."""
    package = Path(__file__).parent.parent
    modules = ["__init__.py", "errors.py", "sources/__init__.py"]
    modules += sorted(f"sources/layout/{file.name}" for file in package.glob("sources/layout/*.py"))
    places = {"sources/layout/standalone.py": "fetcher/fetch.py"}
    return {places.get(name, f"fetcher/ortbuild/{name}"): package / name for name in modules}


def _storable_url(url: str, name: str, reporter: Reporter) -> str:
    """Whatever is rendered ends up in an image, so a password stays behind."""
    bare = without_user(url) if url.startswith(("http:", "https:", "ftp:")) else url
    if bare != url:
        reporter.warning(f"{name}: the user and password of its URL are left out; give the image a .netrc.")
    if redact(bare) != without_user(bare):
        reporter.warning(f"{name}: its URL's query is written out. If that holds a token, use a local copy.")
    return bare


class _InputFiles(StoreResolver):
    """inputs/ holds the list of sources, and copies of those that an image build could not reach."""

    def __init__(self, plan: SourcePlan, reporter: Reporter, pins: Sequence[Input]) -> None:
        super().__init__(plan, Fetcher(reporter, offline=not has_remote_patch(plan)))
        self.fetcher.locked = pins
        self.files: Files = {}
        self.copies: dict[str, dict[str, Any]] = {}  # by the location that the fetcher will look for

    def collect(self) -> Files:
        plan = self.plan
        portable = replace(
            plan,
            ort=self._portable(ORT, plan.ort),
            deps={name: self._portable(name, table) for name, table in plan.deps.items()},
            extra=tuple(replace(each, source=self._portable(each.name, each.source)) for each in plan.extra),
        )
        if is_local(self.ort.location):
            self._fetch_trees(*self.read_ort())
        else:  # Without the tree, only what the plan itself names is known.
            for name, source in [*self.tables.items(), *((each.name, each.source) for each in self.extra)]:
                self._tree(name, source)
        listing = {"format": LISTING_FORMAT, **plan_as_json(portable), "copies": self.copies}
        return {**self.files, LISTING: json.dumps(listing, indent=2) + "\n"}

    def _portable(self, name: str, source: Dependency) -> Dependency:
        """The source as the rendered folder names it."""
        return structs.replace(
            source,
            git=source.git and _storable_url(source.git, name, self.fetcher.reporter),
            url=source.url and _storable_url(source.url, name, self.fetcher.reporter),
            patches=tuple(self._add_patch(name, location) for location in source.patches),
        )

    def _add_patch(self, name: str, location: str) -> str:
        patch = self.read_patch(name, location)
        content = patch.diff.decode(errors="surrogateescape") if is_url(location) else Path(location)
        return self._add(content, sha256_of_bytes(patch.content), patch.name.rpartition("/")[2])

    def _add(self, file: Path | str, sha256: str, name: str) -> str:
        plain = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)
        stored = f"{sha256[:12]}-{plain}"
        self.files[f"inputs/{stored}"] = file
        return stored

    def fetch(self, name: str, source: SourceTable) -> tuple[Tree, Sequence[Submodule]]:
        """Copies a local source, and passes over a remote one."""
        if not is_local(source.location):
            return Tree(name, None), ()
        tree, modules = super().fetch(name, source)
        assert tree.archive
        file = self._add(tree.archive.path, tree.archive.sha256, name)
        self.copies[source.location] = {"file": file, "submodules": modules}
        return tree, modules

    def _is_wanted(self, name: str, by_default: bool = True) -> bool:
        """A remote tree may give a reason for a deeper submodule, so then all of those are copied."""
        return super()._is_wanted(name, by_default or not is_local(self.ort.location))
