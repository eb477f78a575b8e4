"""Reading the text, YAML and image files of a data set."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ValidationError

import tornado_py as tp

Model = TypeVar("Model", bound=BaseModel)

MAX_TEXT_BYTES = 2**28
MAX_YAML_BYTES = 2**16


class DataError(tp.TornadoError):
    """An input file is missing or unusable. The message names it."""


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise DataError(f"{path} is larger than the limit of {limit:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None


def data_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (place for messages, text) for each line, without comments and blank lines."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if content := line.partition("#")[0].strip():
            yield f"{path}, line {number}", content


def read_yaml(path: Path, model: type[Model]) -> Model:
    """A YAML file, checked against `model`."""
    # OpenCV writes a first line that is not YAML.
    text = read_text(path, MAX_YAML_BYTES).replace("%YAML:1.0", "")
    try:
        return model.model_validate(yaml.safe_load(text))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        problem = f"{field}: {first['msg']}" if field else "expected lines of 'name: value'"
        raise DataError(f"{path}: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid YAML: {error}") from None


@contextmanager
def open_image(path: Path, role: str) -> Iterator[Image.Image]:
    """Open an image, which errors call by its `role`, such as "frame"."""
    try:
        with Image.open(path) as image:
            yield image
    except FileNotFoundError:
        raise DataError(f"{role} {path} is missing") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"{role} {path} is damaged or unreadable: {error}") from None


def in_eight_bits(image: Image.Image, mode: str) -> NDArray[np.uint8]:
    """The pixels in one of Pillow's 8-bit modes. Pillow itself would clip 16-bit grey."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image.convert(mode))
