"""`tornado-py devices`."""

from typing import Annotated

import typer

from tornado_py.cli.output import AsJson, plain_errors, show


def devices(
    platform: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="List a simulated board's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the devices that tasks can run on."""
    from tornado_py.devices.platform import CUDA_ADVICE, OPENCL_ADVICE, Platform

    with plain_errors(as_json):
        chosen = Platform.load(platform) if platform else Platform.detect()
        found, power = chosen.devices, chosen.environment.describe()
    rows = [
        {"id": d.id, "kind": d.kind, "name": d.name, "cores": d.cores, "gpu": d.is_gpu}
        for d in found
    ]
    lines = [
        f"{d.id:<12}{d.cores:>4} {'cores' if d.kind == 'cpu' else 'units'}  {d.name}" for d in found
    ]
    advice = (
        None
        if platform or any(d.kind != "cpu" for d in found)
        else f"No OpenCL device was found. {OPENCL_ADVICE} Nor was a CUDA device. {CUDA_ADVICE}"
    )
    show(
        as_json,
        {"devices": rows, "advice": advice, "power": power},
        "\n".join([*lines, *power, *filter(None, [advice])]),
    )
