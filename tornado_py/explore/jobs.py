"""What worker processes are asked to do."""

from __future__ import annotations

import getpass
import platform
import tempfile
import threading
import traceback
import uuid
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
from filelock import ReadWriteLock

import tornado_py as tp
from tornado_py.explore.built_in import keep_frames_for
from tornado_py.explore.digests import code_digest
from tornado_py.explore.errors import ExperimentError, described
from tornado_py.explore.measuring import measure
from tornado_py.explore.recorder import NotReplayableError, record
from tornado_py.explore.trial import Trial, Workload

_process = threading.Lock()  # runtimes, seeds and compiler options belong to a whole process


class Guard:
    """Made as an experiment begins, and sent along with each of its jobs."""

    def __init__(self, files: list[Path]) -> None:
        self._files, self._digest, self._id = files, code_digest(files), uuid.uuid4().hex

    def run(self, job: Callable[[], Any], is_real: bool) -> Any:
        """Runs a job with the code that the experiment began with, and alone if it is timed."""
        name = f"tornado-py-{getpass.getuser()}-{platform.node()}.lock"
        with _process, warnings.catch_warnings():
            warnings.simplefilter("ignore", tp.TornadoWarning)  # each trial would repeat them
            keep_frames_for(self._id)
            machine = ReadWriteLock(Path(tempfile.gettempdir(), name))
            with machine.write_lock() if is_real else machine.read_lock():
                result = job()
        if code_digest(self._files) != self._digest:
            raise ExperimentError(
                "the experiment's files or tornado-py have changed, or differ on "
                f"{platform.node()}. No result of the changed code was stored"
            )
        return result


def recording_or_reason(workload: Workload) -> bytes | str:
    """The text says why each trial has to compute it."""
    try:
        return record(workload)
    except NotReplayableError as obstacle:
        return str(obstacle)


def outcome_of(trial: Trial, recordings: Sequence[bytes | None]) -> dict[str, Any]:
    """The fields of its `Result`, also if it fails."""
    versions = {
        "tornado_py": tp.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "llvmlite": llvmlite.__version__,
    }
    try:
        outcome = measure(trial, recordings)
    except (Exception, SystemExit) as error:
        outcome = {"error": described(error), "traceback": traceback.format_exc()}
    return outcome | {"versions": versions, "machine": platform.node()}
