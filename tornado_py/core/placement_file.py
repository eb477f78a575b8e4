"""The YAML file that names devices and policies by schedule and task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tornado_py.core.errors import DeviceError, unknown_name
from tornado_py.core.graph import Choices
from tornado_py.core.plan import as_choices
from tornado_py.core.yaml_file import read_yaml

FORMAT_VERSION = 1
ANY = "*"


@dataclass(frozen=True)
class Directions:
    """What a file says about one schedule."""

    policy: Any = None
    tasks: dict[str, Choices] = field(default_factory=dict)
    shared: bool = False  # whether it is the entry for any schedule


def choices_for(name: str, table: Mapping[str, Choices]) -> Choices | None:
    """The entry for a call such as `smooth#2`: its own, its task's, or the one for any task."""
    return table.get(name) or table.get(name.partition("#")[0]) or table.get(ANY)


def _mapping(data: Any, what: str, keys: list[str] | None = None) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise DeviceError(f"{what} must be a mapping")
    for key in data:
        if keys and key not in keys:
            raise unknown_name("key", key, keys)
    return data


def read_placement(path: Path) -> dict[str, Directions]:
    try:
        data = read_yaml(path, as_text=True)
        top = _mapping(data, "the file", ["version", "schedules"])
        if top.get("version", str(FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise DeviceError(f"version {top['version']} is not {FORMAT_VERSION}")
        schedules = _mapping(top.get("schedules"), "`schedules`")
        return {name: _directions(name, entry) for name, entry in schedules.items()}
    except (OSError, ValueError, DeviceError) as error:
        raise DeviceError(f"placement file {path}: {error}") from None


def _directions(name: str, data: Any) -> Directions:
    entry = _mapping(data, f"schedule `{name}`", ["policy", "device", "tasks"])
    tasks = dict(_mapping(entry.get("tasks", {}), f"`tasks` of `{name}`"))
    if "device" in entry:
        tasks[ANY] = entry["device"]
    return Directions(entry.get("policy"), {task: _choices(item) for task, item in tasks.items()})


def _choices(data: Any) -> Choices:
    items = data if isinstance(data, list) else [data]
    if any(isinstance(item, list) for item in items):
        raise DeviceError("lists of devices cannot be nested")
    return as_choices([_with_numbers(item) if isinstance(item, dict) else item for item in items])


def _with_numbers(item: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(value, str) for value in item.values()):
        raise DeviceError(f"the values of {', '.join(item)} must be single words or numbers")
    return {key: text if key == "device" else _number(key, text) for key, text in item.items()}


def _number(key: str, text: str) -> float:
    try:
        return int(text) if key == "cores" else float(text)
    except ValueError:
        example = {"cores": 2, "frequency": 1400}.get(key, 0.25)
        raise DeviceError(f"`{key}` must be a number such as {example}, not `{text}`") from None


def write_placement(path: Path, plans: Mapping[str, Mapping[str, Choices]]) -> None:
    import yaml

    def entry(choices: Choices) -> Any:
        items = [{k: v for k, v in asdict(choice).items() if v is not None} for choice in choices]
        return items if len(items) > 1 else items[0] if len(items[0]) > 1 else choices[0].device

    schedules = {
        schedule: {"tasks": {name: entry(choices) for name, choices in plan.items() if choices}}
        for schedule, plan in plans.items()
    }
    data = {"version": FORMAT_VERSION, "schedules": schedules}
    path.write_text(yaml.safe_dump(data, sort_keys=False), encoding="utf-8")
