"""Reading the line-based text files of a data set."""

from collections.abc import Iterator
from pathlib import Path

import tornado_py as tp


class DataError(tp.TornadoError):
    """An input file is missing or unusable. The message names it."""


def data_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (place for messages, text) for each line, without comments and blank lines."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    for number, line in enumerate(text.split("\n"), 1):
        if content := line.partition("#")[0].strip():
            yield f"{path}, line {number}", content
