"""Compiled code on disk.

An entry is named after a hash of the very text that was compiled, so it cannot be stale. It starts
with a hash of its contents, so damage is noticed. A cache that cannot be used only costs time.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs

LIMIT_BYTES = 256 * 2**20
_SUFFIX = ".tpcode"
_DIGEST_BYTES = 32
_room = 0  # bytes that can be written before the folder has to be looked at again


@dataclass(frozen=True)
class Usage:
    directory: str
    entries: int
    bytes: int
    limit_bytes: int


def directory() -> Path:
    chosen = os.environ.get("TORNADO_PY_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("tornado-py")


def key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def read(key: str) -> bytes | None:
    path = directory() / (key + _SUFFIX)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    contents = stored[_DIGEST_BYTES:]
    if stored[:_DIGEST_BYTES] != _digest(key, contents):
        return None
    with contextlib.suppress(OSError):
        path.touch()  # the least recently used go first
    return contents


def write(key: str, contents: bytes) -> None:
    global _room
    folder = directory()
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(_SUFFIX, "draft-", folder)
        with os.fdopen(handle, "wb") as file:
            file.write(_digest(key, contents) + contents)
        os.replace(draft, folder / (key + _SUFFIX))
        _room = min(_room, LIMIT_BYTES // 8) - len(contents) - _DIGEST_BYTES
        if _room < 0:
            _room = LIMIT_BYTES // 8
            _trim(LIMIT_BYTES - _room)


def usage() -> Usage:
    entries = _entries()
    return Usage(str(directory()), len(entries), sum(size for _, size, _ in entries), LIMIT_BYTES)


def clear() -> None:
    """Deletes the entries, and nothing else that shares their folder."""
    _trim(-1)


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def _entries() -> list[tuple[float, int, Path]]:
    entries = []
    for path in directory().glob("*" + _SUFFIX):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    return entries


def _trim(limit: int) -> None:
    total = 0
    for _, size, path in sorted(_entries(), reverse=True):
        total += size
        if total > limit:
            path.unlink(missing_ok=True)
