"""The finished trials of one experiment, in an SQLite file that survives any interruption."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from tornado_py.explore.errors import ExperimentError, blaming
from tornado_py.explore.results import FORMAT_VERSION, Point, Result, key_of

FILE_NAME = "trials.sqlite"
Fingerprint = Mapping[str, str | set[str]]
"""By part of an experiment: text that must never change, or a set of lines that may only grow."""


class Store:
    """Results by their points."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, point: Point) -> Result | None:
        """None if that trial has not finished."""
        query = "SELECT result FROM trials WHERE point = ?"
        row = self._database.execute(query, (key_of(point),)).fetchone()
        with blaming(f"{FILE_NAME} is damaged"):
            return Result.model_validate(json.loads(row[0])) if row else None

    def put(self, result: Result) -> None:
        """It is on disk when this returns."""
        row = key_of(result.point), json.dumps(result.model_dump())
        self._database.execute("INSERT OR REPLACE INTO trials VALUES (?, ?)", row)


@contextmanager
def open_store(folder: Path, fingerprint: Fingerprint) -> Iterator[Store]:
    """Refuses a folder that holds another experiment, or another format."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / FILE_NAME, 60, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            _claim(database, folder, fingerprint)
            database.execute("COMMIT")
            yield Store(database)
    except sqlite3.Error as error:
        raise ExperimentError(f"cannot use {folder / FILE_NAME}: {error}") from None


def _continues(before: str, now: str | set[str]) -> bool:
    return now == before if isinstance(now, str) else now.issuperset(before.split("\n"))


def _claim(database: sqlite3.Connection, folder: Path, fingerprint: Fingerprint) -> None:
    advice = "They are kept as they are; give another --out, or delete that folder"
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        database.execute("CREATE TABLE experiment (part TEXT PRIMARY KEY, digest TEXT)")
        database.execute("CREATE TABLE trials (point TEXT PRIMARY KEY, result TEXT)")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version != FORMAT_VERSION:
        raise ExperimentError(
            f"the results in {folder} have format version {version}, "
            f"and this is {FORMAT_VERSION}. {advice}"
        )
    stored = dict(database.execute("SELECT part, digest FROM experiment"))
    shared = [part for part in fingerprint if part in stored]
    if changed := [part for part in shared if not _continues(stored[part], fingerprint[part])]:
        raise ExperimentError(
            f"the results in {folder} are of another experiment, "
            f"which differs in {', '.join(changed)}. {advice}"
        )
    # Before any new trial, so that the files of added values are held to their digests too.
    rows = [(p, v if isinstance(v, str) else "\n".join(sorted(v))) for p, v in fingerprint.items()]
    database.executemany("INSERT OR REPLACE INTO experiment VALUES (?, ?)", rows)
