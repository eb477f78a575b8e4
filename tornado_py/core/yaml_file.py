"""Reads the YAML files that users write."""

from __future__ import annotations

from pathlib import Path
from typing import Any

LARGEST_FILE = 2**22


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """Raises `OSError` or `ValueError`. `as_text` keeps every scalar as text, also `on` and `1`."""
    import yaml

    base: Any = yaml.BaseLoader if as_text else yaml.SafeLoader

    class Loader(base):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            """PyYAML would silently keep the last of two entries."""
            seen = []
            for key, _ in node.value:
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1} repeats `{key.value}`")
                seen.append(key.value)
            return super().construct_mapping(node, deep)

    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is over {LARGEST_FILE:,} bytes")
    try:
        return yaml.load(path.read_bytes(), Loader)
    except (RecursionError, TypeError, yaml.YAMLError) as error:
        raise ValueError(str(error)) from None
