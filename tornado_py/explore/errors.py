"""What stops an experiment, as opposed to one of its trials."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from tornado_py.core.errors import TornadoError
from tornado_py.devices.simulated.board_file import causes


class ExperimentError(TornadoError):
    """An experiment, its results or a saved configuration cannot be used."""


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Makes bad input an `ExperimentError` that begins with its place."""
    try:
        yield
    except ValidationError as error:
        raise ExperimentError(f"{culprit}: {causes(error)}") from None
    except (OSError, TornadoError, TypeError, ValueError, RecursionError) as error:
        raise ExperimentError(f"{culprit}: {error}") from None


def described(error: BaseException) -> str:
    """An error of the user's code, in one piece of text."""
    cause = causes(error) if isinstance(error, ValidationError) else error
    return f"{type(error).__name__}: {cause}"
