"""Where an application's command runs its tasks, and what that cost."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tornado_py.cli.output import plain_errors

if TYPE_CHECKING:
    from tornado_py.explore import Configuration

DeviceOption = Annotated[str | None, typer.Option(help="Run every task here: cpu, opencl, cuda.")]
PlatformOption = Annotated[
    str | None, typer.Option(metavar="NAME|FILE", help="Simulate a board, such as odroid-xu3.")
]
ConfigOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="What an experiment chose. Other options replace its own."),
]


def saved_configuration(path: Path | None, workload: str) -> "Configuration":
    """Without a file, one that changes nothing."""
    from tornado_py.explore import Configuration, load_configuration

    return (
        load_configuration(path, workload) if path else Configuration(version=1, workload=workload)
    )


def with_saved(context: typer.Context, saved: "Configuration", **options: Any) -> dict[str, Any]:
    """The options, with the saved parameters in the place of those that were not typed."""
    sources = {name: context.get_parameter_source(name) for name in options}
    typed = {name for name, source in sources.items() if source and source.name != "DEFAULT"}
    return options | {
        n: saved.parameters[n] for n in saved.parameters.keys() & (options.keys() - typed)
    }


@contextmanager
def running_on(
    device: str | None, platform: str | None, as_json: bool, saved: "Configuration | None" = None
) -> Iterator[None]:
    """A runtime in which bad input ends the command with a plain message."""
    import tornado_py as tp

    with plain_errors(as_json):
        try:
            policy = tp.Fixed([device]) if device else None
            with saved.applied(platform, policy) if saved else tp.Runtime(platform, policy):
                yield
        except ValueError as error:
            raise tp.TornadoError(str(error)) from None


def cost_text(cost: dict[str, Any]) -> str:
    return (
        f"{1000 * cost['seconds']:.2f} ms ({cost['time_source']}), "
        f"{1000 * cost['joules']:.2f} mJ ({cost['energy_source']})"
    )
