"""Short names for the contents of files, to tell when an experiment has changed."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_CHUNK = 2**20


def _digest(named: Iterable[tuple[str, Path]]) -> str:
    total = hashlib.sha256()
    for name, path in named:
        total.update(f"{name} {path.stat().st_size}\n".encode(errors="replace"))
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                total.update(chunk)
    return total.hexdigest()


def digest_of(path: Path, suffixes: tuple[str, ...] = ()) -> str:
    """Of a file or of all files in a folder, wherever that lies. Hidden files do not count."""
    if not path.is_dir():
        return _digest([("", path)])
    found = []
    for folder, folders, files in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, n) for n in files if n[0] != "." and n.endswith(suffixes or "")]
    return _digest(sorted((file.relative_to(path).as_posix(), file) for file in found))


@cache
def package_digest() -> str:
    """Of this package's code and boards, since results change without its version."""
    return digest_of(Path(__file__).parents[1], (".py", ".yaml"))


def code_digest(files: Iterable[Path]) -> str:
    """Of this package and some files, of which a missing one counts as changed."""
    return package_digest() + _digest(("", file) for file in files if file.is_file())
