"""Where an application's command runs its tasks, and what that cost."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from tornado_py.cli.output import plain_errors

DeviceOption = Annotated[str | None, typer.Option(help="Run every task here: cpu, opencl.")]
PlatformOption = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Simulate a board, such as odroid-xu3.")
]


@contextmanager
def running_on(device: str | None, platform: str | None, as_json: bool) -> Iterator[None]:
    """A runtime in which bad input ends the command with a plain message."""
    import tornado_py as tp

    with plain_errors(as_json):
        try:
            with tp.Runtime(platform, tp.Fixed([device]) if device else None):
                yield
        except ValueError as error:
            raise tp.TornadoError(str(error)) from None


def cost_text(cost: dict[str, Any]) -> str:
    return (
        f"{1000 * cost['seconds']:.2f} ms ({cost['time_source']}), "
        f"{1000 * cost['joules']:.2f} mJ ({cost['energy_source']})"
    )
