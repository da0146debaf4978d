"""Expands `[matrix]` into named cells."""

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from msgspec import Struct, field

from ortbuild.errors import InputError
from ortbuild.recipe.document import Origin
from ortbuild.recipe.keys import KeyPath, appends
from ortbuild.recipe.layer import Layer, Settings, dotted, is_unset
from ortbuild.recipe.spelling import quote, suggest

MATRIX_CELLS = 1024
_LONGEST_NAME = 100
_LABELS = {"platform": "", "os": "", "config": "", "parser": "", "python": "py", "cuda_architectures": "sm"}


class _Matrix(Struct):
    axes: dict[KeyPath, list[Layer]] = field(default_factory=dict)
    cells: dict[str, list[Layer]] = field(default_factory=dict)
    pins: Settings = field(default_factory=dict)  # plain values from layers above the matrix

    def varies(self, path: KeyPath) -> bool:
        """Whether the matrix is about this key, which one `include` among others does not make it."""
        if self.axes:
            return any(path in value.settings for values in self.axes.values() for value in values)
        return all(path in cell.settings for cell in self.cells.get("include", ()))


def expand(name: str, layers: Sequence[Layer]) -> dict[str, Layer]:
    """Each cell by its name, as a layer to put over the files. Without a matrix there is one, empty."""
    matrix = _gather(layers)
    origin = layers[-1].origin
    cells = _named(name, _product(matrix, matrix.axes, origin) + matrix.cells.get("include", []))
    if len(cells) > MATRIX_CELLS:
        raise _too_large(len(cells), matrix.cells["include"][0].origin)
    if matrix.axes and not cells:
        raise matrix.cells["exclude"][0].origin.error("matrix.exclude leaves no cell", "Exclude less.")
    cells = _narrowed(name, cells, matrix, origin) if cells else {name: Layer(origin)}
    only = next((layer.only for layer in reversed(layers) if layer.only), None)
    if not only:
        return cells
    if only.value not in cells:
        raise only.origin.error(f"the matrix has no cell {quote(only.value)}", suggest(only.value, cells))
    return {only.value: cells[only.value]}


def safe_name(text: str) -> str:
    """Makes a name that suits a file, a Docker volume and a CI job."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    name = re.sub(r"[^A-Za-z0-9._]+", "-", plain).strip("-._")
    if name and plain.isascii() and len(name) <= _LONGEST_NAME:
        return name
    from ortbuild.support.files import sha256_of_bytes  # It is slow to import, and few names need it.

    digest = sha256_of_bytes(text.encode(errors="replace"))[:8]
    return f"{name[: _LONGEST_NAME - 9] or 'recipe'}-{digest}"


def _gather(layers: Sequence[Layer]) -> _Matrix:
    matrix = _Matrix()
    for layer in layers:
        _unset(matrix, layer)
        if matrix.axes or matrix.cells:
            matrix.pins |= {path: value for path, value in _leaves(layer).items() if not appends(path)}
        for listed in itertools.chain(*layer.axes.values(), layer.cells.get("include", ())):
            matrix.pins = {path: pin for path, pin in matrix.pins.items() if path not in listed.settings}
        matrix.axes |= layer.axes
        matrix.cells |= layer.cells
        for excluded in layer.cells.get("exclude", ()):
            _check_exclusion(excluded, matrix)
    return matrix


def _unset(matrix: _Matrix, layer: Layer) -> None:
    """A key that a layer removes leaves the inherited matrix too."""

    def kept(settings: Settings) -> Settings:
        return {path: setting for path, setting in settings.items() if not is_unset(path, layer)}

    matrix.pins = kept(matrix.pins)
    matrix.axes = {
        path: values
        for path, values in matrix.axes.items()
        if not is_unset(path, layer) and not is_unset(("matrix", *path), layer)
    }
    matrix.cells = {key: rows for key, rows in matrix.cells.items() if not is_unset(("matrix", key), layer)}
    if included := matrix.cells.get("include"):
        matrix.cells["include"] = [Layer(cell.origin, kept(cell.settings), cell.unset) for cell in included]


def _check_exclusion(excluded: Layer, matrix: _Matrix) -> None:
    """An exclusion that can never match is a typo, and would let through what it was meant to stop."""
    if not _leaves(excluded):
        raise excluded.origin.error("an entry of matrix.exclude is empty", "Remove it.")
    listed = [value.settings for values in matrix.axes.values() for value in values]
    for path, setting in _leaves(excluded).items():
        values = [settings[path] for settings in listed if path in settings]
        if setting not in values:
            shown = ", ".join(_shown(value.value) for value in values)
            raise setting.origin.error(
                f"matrix.exclude names {dotted(path)} = {_shown(setting.value)}, not in the matrix",
                f"Use one of: {shown}." if values else "Exclude by the keys of [matrix] alone.",
            )


def _product(matrix: _Matrix, axes: dict[KeyPath, list[Layer]], origin: Origin) -> list[Layer]:
    if not axes:
        return []
    if (count := math.prod(map(len, axes.values()))) > MATRIX_CELLS:
        raise _too_large(count, max(axes.values(), key=len)[0].origin)
    cells = (
        Layer(origin, {path: setting for value in values for path, setting in value.settings.items()})
        for values in itertools.product(*axes.values())
    )
    exclusions = [_leaves(excluded) for excluded in matrix.cells.get("exclude", ())]
    return [cell for cell in cells if not any(_has(cell, excluded) for excluded in exclusions)]


def _too_large(count: int, origin: Origin) -> InputError:
    shown = count if count < 10**18 else "too many"
    return origin.error(
        f"the matrix has {shown} cells, and the limit is {MATRIX_CELLS}",
        "Split it into several recipes.",
    )


def _narrowed(name: str, cells: dict[str, Layer], matrix: _Matrix, origin: Origin) -> dict[str, Layer]:
    """A pinned value picks the cells that have it; where none has, it takes the place of its axis."""
    picking = {path: pin for path, pin in matrix.pins.items() if matrix.varies(path)}
    picked = {label: cell for label, cell in cells.items() if _has(cell, picking)}
    if not picked:
        axes = matrix.axes | {
            path: [Layer(origin, {path: pin})] for path, pin in picking.items() if path in matrix.axes
        }
        everything = _product(_Matrix(), axes, origin) or list(cells.values())
        picked = _named(name, _product(matrix, axes, origin) or everything)
    if all(_pinned(cell, matrix.pins) == cell for cell in picked.values()):
        return picked
    return _named(name, [_pinned(cell, matrix.pins) for cell in picked.values()])


def _pinned(cell: Layer, pins: Settings) -> Layer:
    return Layer(cell.origin, {path: pins.get(path, own) for path, own in cell.settings.items()}, cell.unset)


def _has(cell: Layer, wanted: Settings) -> bool:
    return all(cell.settings.get(path) == setting for path, setting in wanted.items())


def _leaves(layer: Layer) -> Settings:
    return {path: setting for path, setting in layer.settings.items() if setting.value is not None}


def _named(name: str, cells: Sequence[Layer]) -> dict[str, Layer]:
    named: dict[str, Layer] = {}
    seen: set[str] = set()
    taken: Counter[str] = Counter()
    for cell in cells:
        values = {path: setting.value for path, setting in _leaves(cell).items()}
        if ("tensorrt",) in cell.settings and not any(path[0] == "tensorrt" for path in values):
            values["tensorrt",] = None  # the one table that means something when empty
        identity = repr((sorted(values.items()), cell.unset))
        if identity in seen:
            continue
        seen.add(identity)
        parts = [_label(path, value) for path, value in values.items()]
        label = stem = safe_name("-".join([name, *parts, *(f"no-{path[-1]}" for path in cell.unset)]))
        while taken[label.lower()]:  # some file systems ignore letter case
            taken[stem.lower()] += 1
            label = f"{stem}-{taken[stem.lower()]}"
        taken[label.lower()] += 1
        named[label] = cell
    return named


def _label(path: KeyPath, value: Any) -> str:
    key = path[-1]
    if key in ("sha256", "sha1", "description", "models"):
        return ""
    if value is None or key in ("git", "url", "archive"):  # a URL may hold a password
        return key
    prefix = path[-2] if key == "version" else _LABELS.get(key, key)
    items = [PurePath(_shown(item)).name for item in (value if isinstance(value, tuple) else (value,))]
    shown = "_".join(item[:8] if key == "commit" else item.lstrip("-") for item in items) or "none"
    return f"{prefix}{shown}" if shown[0].isdigit() else f"{prefix}-{shown}"


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ";".join(map(_shown, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
