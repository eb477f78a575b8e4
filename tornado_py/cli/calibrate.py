"""`tornado-py calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from tornado_py.cli.output import AsJson, plain_errors, show
from tornado_py.core.errors import TornadoError


def calibrate(
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="Measurements. Default: measure this machine."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The board file to write.")] = Path(
        "board.yaml"
    ),
    base: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="The board that supplies what the CSV does not."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADING[:UNIT]", help="Such as frequency=freq:kHz."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=3600, help="How long to measure each setting.")
    ] = 1.0,
    set_frequencies: Annotated[
        bool, typer.Option("--set-frequencies", help="Step through the clocks. Needs root.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the board file.")] = False,
    as_json: AsJson = False,
) -> None:
    """Fit a board description to this machine, or to a table of measurements."""
    from tornado_py.calibration.boards import fit_board
    from tornado_py.calibration.samples import read_samples
    from tornado_py.devices.simulated.board_file import read_board, write_board

    with plain_errors(as_json):
        if out.exists() and not force:
            raise TornadoError(f"{out} exists. Give another --out, or --force")
        if table:
            if set_frequencies:
                raise TornadoError("--set-frequencies is for measuring this machine, not for a CSV")
            columns = {field: text for field, _, text in (c.partition("=") for c in column or ())}
            result = fit_board(
                out.stem, read_samples(table, columns), read_board(base) if base else None
            )
        elif base or column:
            raise TornadoError("--base and --column describe a CSV, and none was given")
        else:
            from tornado_py.calibration.machine import calibrate_machine
            from tornado_py.devices.platform import Platform

            result = calibrate_machine(Platform.detect(set_frequencies=set_frequencies), seconds)
        write_board(out, result.board, result.notes)
    lines = [
        f"{cluster}: modelled {quantity} is within {error:.1%} of the samples (mean)"
        for cluster, errors in result.errors.items()
        for quantity, error in errors.items()
    ]
    data = {"file": str(out), "notes": result.notes, "fit_errors": result.errors}
    data |= {"board": result.board.model_dump(mode="json", exclude_defaults=True)}
    show(as_json, data, "\n".join([*result.notes, *lines, f"Wrote {out}"]))
