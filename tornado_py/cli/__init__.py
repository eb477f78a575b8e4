"""The `tornado-py` command. Sub-commands import what they need when they run."""

from typing import Annotated

import typer

from tornado_py import __version__
from tornado_py.cli import cache
from tornado_py.cli.calibrate import calibrate
from tornado_py.cli.devices import devices
from tornado_py.cli.experiments import explore, sweep
from tornado_py.cli.features import features
from tornado_py.cli.plan import plan
from tornado_py.cli.slam import slam

app = typer.Typer(
    help="Run plain Python kernels on SIMD cores and GPUs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"tornado-py {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command()(slam)
app.command()(features)
app.command()(plan)
app.command("sweep")(sweep)
app.command("explore")(explore)
app.command()(devices)
app.command()(calibrate)
app.add_typer(cache.app, name="cache")
