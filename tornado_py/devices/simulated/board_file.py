"""Reads and writes board files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.yaml_file import read_yaml
from tornado_py.devices.simulated.board import Board

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("boards").glob("*.yaml"))}
_PLAIN_WORDS = {
    "extra_forbidden": "there is no such key",
    "unexpected_keyword_argument": "there is no such key",
    "missing": "this key is required",
    "model_type": "should be a mapping of keys to values",
}
_MOST_CAUSES = 5


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}


def _changed(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tells a mistyped cluster from a new one, which has operating points of its own."""
    old, new = base.get("clusters"), changes.get("clusters")
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name, keys in new.items():
            if name not in old and isinstance(keys, Mapping) and "points" not in keys:
                unknown = unknown_name("cluster", name, map(str, old))
                raise ValueError(f"`clusters`: {unknown}. A new one needs all of its keys")
    return dict(_merged(base, changes))


def _read(path: Path, heirs: tuple[Path, ...] = ()) -> tuple[dict[str, Any], list[Path]]:
    """Its keys with those that it inherits, and the files that they come from."""
    if path.resolve() in heirs:
        raise ValueError("the files extend each other in a circle")
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise ValueError("it should be a mapping with keys such as `version` and `clusters`")
    if "extends" not in data:
        return data, [path]
    name = str(data.pop("extends"))
    base = SHIPPED.get(name, path.parent / name)
    if not (base.suffix or base.is_file()):
        raise ValueError(f"`extends`: {unknown_name('board', name, [*SHIPPED, 'FILE.yaml'])}")
    try:
        inherited, files = _read(base, (*heirs, path.resolve()))
    except (OSError, ValueError) as error:
        raise ValueError(f"`extends` {name}: {error}") from None
    inherited.pop("version", None)
    return _changed(inherited, data), [path, *files]


def files_of_board(path: Path) -> list[Path]:
    """A valid board file and those that it extends, but for the shipped ones."""
    return [file for file in _read(path)[1] if file not in SHIPPED.values()]


def causes(error: ValidationError) -> str:
    """Each bad key, and what is wrong with it."""
    found = []
    for item in error.errors()[:_MOST_CAUSES]:
        key, given = ".".join(map(str, item["loc"])), item["input"]
        cause = item["msg"].removeprefix("Value error, ").removeprefix("Input ")
        cause += f", not {given!r}" if isinstance(given, str | int | float | None) else ""
        found.append(f"`{key}`: " * bool(key) + _PLAIN_WORDS.get(item["type"], cause))
    more = error.error_count() - len(found)
    return "; ".join(found) + f"; and {more} more" * bool(more)


def read_board(board: str | Path, changes: Mapping[str, Any] | None = None) -> Board:
    """A shipped board by name, or a file. `changes` replace single keys, at any depth."""
    path = SHIPPED.get(board, Path(board)) if isinstance(board, str) else board
    if not (path.suffix or path.exists()):
        raise DeviceError(
            f"there is no board `{board}`. Give a YAML file, or one of: {', '.join(SHIPPED)}"
        )
    try:
        return Board.model_validate(_changed(_read(path)[0], changes or {}))
    except ValidationError as error:
        bases = "".join(f", which extends {file}" for file in files_of_board(path)[1:])
        raise DeviceError(f"board file {path}{bases}: {causes(error)}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise DeviceError(f"board file {path}: {error}") from None


def write_board(path: Path, board: Board, notes: list[str]) -> None:
    """`notes` become comments at the top."""
    data = board.model_dump(mode="json", exclude_defaults=True)
    text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=100)
    comments = "".join(f"# {line}\n" for note in notes for line in note.splitlines())
    path.write_text(comments + text, encoding="utf-8")
