"""`tornado-py cache`."""

from dataclasses import asdict

import typer

from tornado_py.cli.output import AsJson, plain_errors, show
from tornado_py.jit import cache

app = typer.Typer(help="Look at or empty the cache of compiled code.", no_args_is_help=True)


@app.command()
def info(as_json: AsJson = False) -> None:
    """Show where the cache is and how full."""
    with plain_errors(as_json):
        usage = cache.usage()
    size = f"{usage.bytes / 2**20:.1f} of {usage.limit_bytes // 2**20} MiB"
    show(as_json, asdict(usage), f"{usage.directory}: {usage.entries} entries, {size}")


@app.command()
def clear(as_json: AsJson = False) -> None:
    """Delete the compiled code and the learnt costs."""
    with plain_errors(as_json):
        usage = cache.usage()
        cache.clear()
    removed = {"directory": usage.directory, "removed": usage.entries}
    show(as_json, removed, f"Removed {usage.entries} entries from {usage.directory}")
