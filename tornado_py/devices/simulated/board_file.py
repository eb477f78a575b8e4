"""Reads and writes board files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tornado_py.core.errors import DeviceError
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


def _read(path: Path) -> dict[str, Any]:
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise ValueError("it should be a mapping with keys such as `version` and `clusters`")
    if "extends" not in data:
        return data
    base = str(data.pop("extends"))
    if base not in SHIPPED:
        raise ValueError(
            f"`extends`: there is no board `{base}`. Choose from: {', '.join(SHIPPED)}"
        )
    inherited = {key: value for key, value in _read(SHIPPED[base]).items() if key != "version"}
    return dict(_merged(inherited, data))


def causes(error: ValidationError) -> str:
    """Each bad key, and what is wrong with it."""
    found = []
    for item in error.errors()[:_MOST_CAUSES]:
        key, given = ".".join(map(str, item["loc"])), item["input"]
        cause = item["msg"].removeprefix("Value error, ").removeprefix("Input ")
        cause += f", not {given!r}" if isinstance(given, str | int | float | None) else ""
        found.append(f"`{key}`: " * bool(key) + _PLAIN_WORDS.get(item["type"], cause))
    return "; ".join(found)


def read_board(board: str | Path, changes: Mapping[str, Any] | None = None) -> Board:
    """A shipped board by name, or a file. `changes` replace single keys, at any depth."""
    path = SHIPPED.get(board, Path(board)) if isinstance(board, str) else board
    if not (path.suffix or path.exists()):
        raise DeviceError(
            f"there is no board `{board}`. Give a YAML file, or one of: {', '.join(SHIPPED)}"
        )
    try:
        return Board.model_validate(_merged(_read(path), changes or {}))
    except ValidationError as error:
        raise DeviceError(f"board file {path}: {causes(error)}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise DeviceError(f"board file {path}: {error}") from None


def write_board(path: Path, board: Board, notes: list[str]) -> None:
    """`notes` become comments at the top."""
    data = board.model_dump(mode="json", exclude_defaults=True)
    text = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, width=100)
    comments = "".join(f"# {line}\n" for note in notes for line in note.splitlines())
    path.write_text(comments + text, encoding="utf-8")
