"""The lock file: for each build of a recipe, the resolved recipe, its toolchain and every input."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec

from ortbuild.errors import HostError, InputError, SourceError
from ortbuild.plan.model import SourcePlan
from ortbuild.recipe.schema import Recipe
from ortbuild.recipe.spelling import fold
from ortbuild.sources.store import Input
from ortbuild.support import locations
from ortbuild.support.formats import NewerFormatError, decode_versioned, write_json
from ortbuild.support.redaction import public, redact, redact_data

FORMAT = 1

# They change how fast a build is, or what it is called, but not its bytes.
_HOST_ONLY = {
    "": ("name", "description"),
    "build": ("jobs", "heavy_jobs", "nvcc_threads", "memory"),
    "target": ("interpreters", "runtime_image"),
}
_LOCATIONS = {"git", "url", "path", "archive", "patches", "inputs", "operators_from"}


class LockedBuild(msgspec.Struct, frozen=True, kw_only=True):
    recipe: dict[str, Any]
    toolchain: dict[str, Any]
    inputs: tuple[Input, ...]


class _Lock(msgspec.Struct):
    builds: dict[str, LockedBuild]


def lock_path(recipe_file: Path) -> Path:
    """Beside the recipe; in the working folder for a shipped one."""
    shipped = recipe_file.resolve().parent == locations.shipped("recipes").resolve()
    return (Path.cwd() if shipped else recipe_file.parent) / f"{recipe_file.name.removesuffix('.toml')}.lock"


def portable_recipe(recipe: Recipe) -> dict[str, Any]:
    """What another machine would agree on: no credentials, and local files by their names alone."""
    tables: dict[str, Any] = redact_data(_portable(msgspec.to_builtins(recipe), ""))
    for table, keys in _HOST_ONLY.items():
        for key in keys:
            (tables.get(table, {}) if table else tables).pop(key, None)
    if not tables.get("build"):
        tables.pop("build", None)
    return tables


def in_order(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """Each once, by name; a tree's patches follow it in the order that they apply."""
    return tuple(sorted(dict.fromkeys(inputs), key=_position))


def read_lock(path: Path) -> dict[str, LockedBuild]:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise SourceError(f"There is no lock at {path}.", "Write one with `ortbuild lock RECIPE`.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    stored = decode_versioned(content, _Lock, FORMAT, path, "Write it again with `ortbuild lock RECIPE`.")
    return {name: _redacted(build) for name, build in stored.builds.items()}


def write_lock(path: Path, builds: Mapping[str, LockedBuild]) -> None:
    document = {"format": FORMAT, "builds": {name: to_json(builds[name]) for name in sorted(builds)}}
    try:
        write_json(path, document)
    except HostError as error:  # The folder is the user's choice, so this counts as bad input.
        raise InputError(
            f"Cannot write {path}.\n  {error.message}", "Check the folder's permissions."
        ) from None


def to_json(build: LockedBuild) -> dict[str, Any]:
    return {
        "recipe": msgspec.to_builtins(build.recipe, order="sorted"),
        "toolchain": msgspec.to_builtins(build.toolchain, order="sorted"),
        "inputs": [
            {key: value for key, value in asdict(each).items() if value is not None} for each in build.inputs
        ],
    }


def drift(locked: LockedBuild, now: LockedBuild) -> list[str]:
    """Every difference, a line each."""
    return [
        *table_drift("recipe", locked.recipe, now.recipe),
        *table_drift("toolchain", locked.toolchain, now.toolchain),
        *_input_drift(locked.inputs, now.inputs),
        *_wheel_drift(locked.inputs, now.inputs),
    ]


def in_use(build: LockedBuild, sources: SourcePlan, left_out: Iterable[str] = ()) -> LockedBuild:
    """Leaves out the tables and inputs that the build does not use, since they cannot change its bytes."""
    unused = {fold(name) for name in sources.unused_deps}
    tables = {name: each for name, each in build.recipe.get("deps", {}).items() if fold(name) not in unused}
    recipe = {key: value for key, value in build.recipe.items() if key != "deps"}
    folders = tuple(f"{name}/" for name in left_out)
    return msgspec.structs.replace(
        build,
        recipe=recipe | ({"deps": tables} if tables else {}),
        inputs=tuple(
            each for each in build.inputs if each.kind == "wheel" or not f"{each.name}/".startswith(folders)
        ),
    )


def recipe_drift(locked: LockedBuild, recipe: Recipe, sources: SourcePlan) -> list[str]:
    now = msgspec.structs.replace(locked, recipe=portable_recipe(recipe))
    return table_drift("recipe", in_use(locked, sources).recipe, in_use(now, sources).recipe)


def table_drift(title: str, locked: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    before, after = dict(_flat(locked, "")), dict(_flat(now, ""))
    return [
        f"{title} {key}: locked {before.get(key, 'unset')}, now {after.get(key, 'unset')}"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    ]


def _redacted(build: LockedBuild) -> LockedBuild:
    """An earlier ortbuild hid less than this one does, and that difference is no drift."""
    inputs = [
        replace(each, origin=redact(each.origin)) if "://" in each.origin else each for each in build.inputs
    ]
    return LockedBuild(recipe=redact_data(build.recipe), toolchain=build.toolchain, inputs=tuple(inputs))


def _portable(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {inner: _portable(each, inner) for inner, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each, key) for each in value]
    return public(value) if isinstance(value, str) and key in _LOCATIONS else value


def _position(each: Input) -> tuple[bool, str, bool, str]:
    is_patch = each.kind == "patch"
    return each.kind == "wheel", each.name, is_patch, "" if is_patch else each.origin


def _flat(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, sort_keys=True, ensure_ascii=False)


def _input_drift(locked: Iterable[Input], now: Iterable[Input]) -> Iterator[str]:
    def changes(title: str, old: Input, new: Input) -> list[str]:
        return table_drift(title, asdict(old), asdict(new))

    return _titled_drift(_by_title(locked), _by_title(now), changes)


def _wheel_drift(locked: Iterable[Input], now: Iterable[Input]) -> Iterator[str]:
    def changes(title: str, old: Iterable[str], new: Iterable[str]) -> list[str]:
        return [f"{title}: locked {' and '.join(sorted(old))}, now {' and '.join(sorted(new))}"]

    return _titled_drift(_wheels(locked), _wheels(now), changes)


def _titled_drift(
    before: Mapping[str, Any], after: Mapping[str, Any], changes: Callable[[str, Any, Any], list[str]]
) -> Iterator[str]:
    for title in sorted(before.keys() | after.keys()):
        if title not in after:
            yield f"{title}: locked, but no longer used"
        elif title not in before:
            yield f"{title}: not in the lock"
        elif before[title] != after[title]:
            yield from changes(title, before[title], after[title])


def _wheels(inputs: Iterable[Input]) -> dict[str, set[str]]:
    """By name and Python. An origin also lists the whole request, which changes with any wheel in it."""
    wheels: dict[str, set[str]] = {}
    for each in inputs:
        if each.kind == "wheel":
            title = f"wheel {each.name} ({each.origin.partition(':')[0]})"
            wheels.setdefault(title, set()).add(f"{each.version} (sha256 {each.sha256})")
    return wheels


def _by_title(inputs: Iterable[Input]) -> dict[str, Input]:
    titled: dict[str, Input] = {}
    for each in (each for each in inputs if each.kind != "wheel"):
        unique = f"patch {each.origin} of {each.name}" if each.kind == "patch" else f"source {each.name}"
        while unique in titled:  # two patches of one name from different folders
            unique += "'"
        titled[unique] = each
    return titled


def earlier_builds(path: Path) -> Mapping[str, LockedBuild]:
    """A missing or damaged lock is simply written again; a later ortbuild's is not overwritten."""
    try:
        return read_lock(path)
    except NewerFormatError:
        raise
    except (InputError, SourceError):
        return {}
