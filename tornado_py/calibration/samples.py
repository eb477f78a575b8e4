"""Measurements of CPU clusters, and the tables that hold them."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Annotated

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from tornado_py.core.errors import TornadoError
from tornado_py.devices.simulated.board import Mhz, Name, Positive, Section, Volts
from tornado_py.devices.simulated.board_file import causes

IDLE = "idle"
UNITS = {
    "frequency": {"MHz": 1, "Hz": 1e-6, "kHz": 1e-3, "GHz": 1e3},
    "power": {"W": 1, "mW": 1e-3, "uW": 1e-6},
    "voltage": {"V": 1, "mV": 1e-3, "uV": 1e-6},
}
"""The first of each is the default."""


class Sample(Section):
    """One workload at one setting. Power is the cluster's, idle included. Time has any unit."""

    cluster: Name = "cpu"
    workload: str = "workload"
    cores: Annotated[int, Field(ge=0, le=1024)] = 1
    frequency: Mhz
    voltage: Volts | None = None
    power: Annotated[Positive, Field(le=2000)]
    time: Positive | None = None

    @field_validator(*UNITS, mode="before")
    @classmethod
    def _in_default_unit(cls, value: object, info: ValidationInfo) -> object:
        scale = (info.context or {}).get(info.field_name)
        return float(str(value)) * scale if scale else value

    @property
    def busy_cores(self) -> int:
        return 0 if self.workload.lower() == IDLE else self.cores


def _headings(columns: Mapping[str, str]) -> tuple[dict[str, str], dict[str, float]]:
    """The heading of each field, and the factors that bring columns to the default units."""
    headings, scales = {field: field for field in Sample.model_fields}, {}
    for field, text in columns.items():
        if field not in headings:
            raise ValueError(f"there is no field `{field}`. Choose from: {', '.join(headings)}")
        heading, colon, unit = text.rpartition(":")
        if colon and field in UNITS:
            if unit not in UNITS[field]:
                raise ValueError(f"the unit of {field} is one of {', '.join(UNITS[field])}")
            text, scales[field] = heading, UNITS[field][unit]
        headings[field] = text
    return headings, scales


def _parse(lines: list[str], columns: Mapping[str, str]) -> list[Sample]:
    headings, scales = _headings(columns)
    first = next((line for line in lines if line.strip()), "")
    reader = csv.reader(lines, delimiter=csv.Sniffer().sniff(first, ",;\t").delimiter)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    header = [cell.casefold() for cell in next(rows)]
    places = {f: header.index(h.casefold()) for f, h in headings.items() if h.casefold() in header}
    for field in ("frequency", "power", *columns):
        if field not in places:
            raise ValueError(
                f"its first row has no column `{headings[field]}`, only {', '.join(header)}. "
                f"Name one with --column {field}=HEADING"
            )
    for field, place in places.items():
        if header.count(header[place]) > 1:
            raise ValueError(f"it has two columns named `{headings[field]}`")
    samples = []
    for row in rows:
        if any(row[len(header) :]) or len(row) <= max(places.values()):
            raise ValueError(f"line {reader.line_num} has {len(row)} cells, not {len(header)}")
        # Only a time may be missing: any other default would put the row in the wrong place.
        cells = {field: row[k] for field, k in places.items() if row[k] or field != "time"}
        try:
            samples.append(Sample.model_validate(cells, context=scales))
        except ValidationError as error:
            raise ValueError(f"line {reader.line_num}: {causes(error)}") from None
    if not samples:
        raise ValueError("it has no rows")
    return samples


def read_samples(path: Path, columns: Mapping[str, str] | None = None) -> list[Sample]:
    """`columns` gives fields other headings, each as `HEADING` or `HEADING:UNIT`."""
    try:
        return _parse(path.read_text(encoding="utf-8-sig").splitlines(), columns or {})
    except UnicodeDecodeError:
        raise TornadoError(f"{path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise TornadoError(f"{path}: its first line should name the columns ({error})") from None
    except (OSError, ValueError) as error:
        raise TornadoError(f"{path}: {error}") from None


def averaged(samples: Iterable[Sample]) -> list[Sample]:
    """One sample for each setting."""
    groups = defaultdict(list)
    for s in samples:
        groups[s.cluster, s.workload, s.cores, s.frequency].append(s)

    def means(group: list[Sample]) -> dict[str, float]:
        columns = {f: [getattr(s, f) for s in group] for f in ("voltage", "power", "time")}
        return {f: fmean(filter(None, values)) for f, values in columns.items() if any(values)}

    return [group[0].model_copy(update=means(group)) for _, group in sorted(groups.items())]
