"""`tornado-py devices`."""

from tornado_py.cli.output import AsJson, plain_errors, show


def devices(as_json: AsJson = False) -> None:
    """List the devices that tasks can run on."""
    from tornado_py.devices.platform import OPENCL_ADVICE, Platform

    with plain_errors(as_json):
        found = Platform.detect().devices
    rows = [
        {"id": d.id, "kind": d.kind, "name": d.name, "cores": d.cores, "gpu": d.is_gpu}
        for d in found
    ]
    lines = [
        f"{d.id:<12}{d.cores:>4} {'cores' if d.kind == 'cpu' else 'units'}  {d.name}" for d in found
    ]
    advice = (
        None
        if any(d.kind == "opencl" for d in found)
        else f"No OpenCL device was found. {OPENCL_ADVICE}"
    )
    show(
        as_json,
        {"devices": rows, "advice": advice},
        "\n".join([*lines, advice] if advice else lines),
    )
