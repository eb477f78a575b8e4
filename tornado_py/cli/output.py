"""How sub-commands print."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from tornado_py.core.errors import TornadoError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def show(as_json: bool, data: dict[str, Any], text: str) -> None:
    typer.echo(json.dumps(data) if as_json else text)


@contextmanager
def plain_errors(as_json: bool) -> Iterator[None]:
    try:
        yield
    except (TornadoError, OSError) as error:
        if as_json:
            typer.echo(json.dumps({"error": str(error)}))
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
