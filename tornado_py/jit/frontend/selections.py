"""Indexing by masks and arrays of indices, written in the kernel language like `recipes`."""

from __future__ import annotations

from typing import Any

import numpy as np


def _check_mask(a: Any, mask: Any) -> None:
    for ours, theirs in zip(a.shape, mask.shape, strict=False):
        if ours != theirs:
            raise IndexError(f"a mask of size {theirs} does not match an axis of size {ours}")


def _room(a: Any, key: Any) -> Any:
    """An empty array like `a[key]`."""
    if key.dtype != np.bool_:
        return np.empty(key.shape + a.shape[1:], a.dtype)
    _check_mask(a, key)
    return np.empty((np.count_nonzero(key), *a.shape[key.ndim :]), a.dtype)


def take(a: Any, key: Any) -> Any:
    """`a[key]`."""
    out, count = _room(a, key), 0
    for place in np.ndindex(key.shape):
        if key.dtype != np.bool_:
            out[place] = a[key[place]]
        elif key[place]:
            out[count] = a[place]
            count += 1
    return out


def put(a: Any, key: Any, value: Any) -> None:
    """`a[key] = value`. Both of those may overlap `a`, and so are read first."""
    key, values, count = key.copy(), _room(a, key), 0
    values[...] = value
    for place in np.ndindex(key.shape):
        if key.dtype != np.bool_:
            a[key[place]] = values[place]
        elif key[place]:
            a[place] = values[count]
            count += 1


def fill(a: Any, mask: Any, number: Any) -> None:
    """`a[mask] = number`, which needs no order."""
    _check_mask(a, mask)
    item = np.empty(1, a.dtype)
    item[0] = number  # which fails for one that does not fit, even if nothing is chosen
    for place in np.ndindex(mask.shape):
        if mask[place]:
            a[place] = item[0]


def nonzero(a: Any) -> Any:
    places, count = np.empty((a.ndim, np.count_nonzero(a) + 1), np.int64), 0
    for place in np.ndindex(a.shape):
        places[:, count] = place  # and overwritten if it is zero, which spares a branch
        count += int(a[place] != 0)
    return tuple(places[axis, :-1] for axis in range(a.ndim))


def flatnonzero(a: Any) -> Any:
    return nonzero(a.flatten())[0]
