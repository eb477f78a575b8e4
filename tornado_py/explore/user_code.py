"""Loads what `file.py:name` refers to."""

from __future__ import annotations

import ast
import linecache
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from tornado_py.explore.errors import ExperimentError, described

_loaded: set[str] = set()  # a worker of a cluster outlives the experiments that it has served


class Reference(NamedTuple):
    """A name in a Python file."""

    file: Path
    name: str


def reference(text: str, folder: Path) -> Reference | None:
    """None unless the text has the form `file.py:name`."""
    file, _, name = text.rpartition(":")
    return Reference((folder / file).resolve(), name) if file.endswith(".py") else None


def local_files(file: Path) -> list[Path]:
    """The file, and the modules and packages beside it that it imports, directly or not."""
    found = [file]
    for path in found:
        try:
            tree = ast.parse(path.read_bytes(), path)
        except SyntaxError:  # loading it will say so
            continue
        for node in ast.walk(tree):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module:
                names = [node.module]
            for top in sorted({name.partition(".")[0] for name in names} - {"tornado_py"}):
                sources = [*file.parent.glob(f"{top}.py"), *file.parent.glob(f"{top}/**/*.py")]
                found += [source for source in sorted(sources) if source not in found]
    return found


def load(what: Reference) -> Any:
    """Runs the file afresh, and its local modules, so that nothing is left from an earlier use."""
    _loaded.update(map(str, local_files(what.file)))
    linecache.checkcache()
    for name, loaded in list(sys.modules.items()):
        if isinstance(loaded, ModuleType) and vars(loaded).get("__file__") in _loaded:
            del sys.modules[name]
    folder = str(what.file.parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    module = ModuleType(f"experiment_{what.file.stem}")
    module.__file__ = str(what.file)
    sys.modules[module.__name__] = module
    try:
        exec(compile(what.file.read_bytes(), what.file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise ExperimentError(f"{what.file} does not load: {described(error)}") from error
    found = getattr(module, what.name, None)
    if not callable(found):
        raise ExperimentError(f"{what.file} has no function or class `{what.name}`")
    return found
