"""NumPy functions written in the kernel language, which are inlined like any helper."""

from __future__ import annotations

from typing import Any

import numpy as np

from tornado_py.jit.frontend import selections


class _Refusal:
    """Calling this stops the compilation, with a message."""

    def __call__(self, problem: str) -> None:
        raise NotImplementedError(problem)

    def translate_call(self, ctx: Any, problem: Any) -> None:
        ctx.fail(problem.obj)


_refuse = _Refusal()


def _real(a: Any) -> Any:
    """The dtype that NumPy gives a statistic or a solution."""
    return np.float32 if a.dtype == np.float32 else np.float64


def var(a: Any, *, ddof: Any = 0) -> Any:
    return _real(a)(np.sum((a - np.mean(a)) ** 2) / max(a.size - ddof, 0))


def std(a: Any, *, ddof: Any = 0) -> Any:
    return np.sqrt(var(a, ddof=ddof))


def count_nonzero(a: Any) -> Any:
    return np.sum(a != 0)


def trace(a: Any) -> Any:
    rows, columns = a.shape
    total = np.sum(a[:0, :0])
    for k in range(min(rows, columns)):
        total += a[k, k]
    return total


def diag(v: Any) -> Any:
    if v.ndim == 1:
        square = np.zeros((len(v), len(v)), v.dtype)
        for k in range(len(v)):
            square[k, k] = v[k]
        return square
    rows, columns = v.shape
    out = np.empty(min(rows, columns), v.dtype)
    for k in range(len(out)):
        out[k] = v[k, k]
    return out


def cumsum(a: Any) -> Any:
    out = a.flatten().astype(np.sum(a[:0]).dtype)
    for k in range(1, len(out)):
        out[k] = out[k - 1] + out[k]
    return out


def diff(a: Any) -> Any:
    return a[..., 1:] != a[..., :-1] if a.dtype == np.bool_ else a[..., 1:] - a[..., :-1]


def linspace(start: Any, stop: Any, num: Any = 50) -> Any:
    dtype = _real(np.ones(1, np.asarray(start + stop + 0.0).dtype))
    out = np.empty(num, dtype)
    step = (dtype(stop) - dtype(start)) / max(num - 1, 1)
    for k in range(num):
        out[k] = stop if 0 < k == num - 1 else dtype(k) * step + start
    return out


def _precedes(x: Any, y: Any) -> Any:
    return x < y or (y != y and x == x)  # NaN comes last


def _sort_row(a: Any, precedes: Any = _precedes) -> None:
    """Shell's method, which for a short window is the quickest there is: plain insertion."""
    (count,) = a.shape
    gap = count
    while gap > 1:
        gap = gap * 5 // 11 if gap > 32 else 4 if gap > 12 else 1
        for k in range(gap, count):
            item, place = a[k], k
            while place >= gap and precedes(item, a[place - gap]):
                a[place] = a[place - gap]
                place -= gap
            a[place] = item


def sort_in_place(a: Any) -> None:
    if a.ndim == 1:
        _sort_row(a)
    else:
        for row in a:
            _sort_row(row)


def sort(a: Any) -> Any:
    out = a.copy()
    sort_in_place(out)
    return out


def argsort(a: Any, *, kind: str = "quicksort") -> Any:
    if a.ndim != 1 or kind not in ("stable", "mergesort"):
        _refuse('argsort needs a vector and kind="stable": otherwise ties have no fixed order')
    order = np.arange(len(a))
    _sort_row(order, lambda i, j: not _precedes(a[j], a[i]) if i < j else _precedes(a[i], a[j]))
    return order


def median(a: Any) -> Any:
    items, dtype = a.flatten(), _real(a)
    sort_in_place(items)
    count = len(items)
    if count == 0 or items[-1] != items[-1]:
        return dtype(np.nan)
    upper = dtype(items[count // 2])
    return upper if count % 2 else (dtype(items[count // 2 - 1]) + upper) / 2


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if side != "left" and side != "right":
        raise ValueError("side must be 'left' or 'right'")
    if v.ndim == 0:
        return _bisect(a, v, side)
    out = np.empty(v.shape, np.int64)
    for place in np.ndindex(v.shape):
        out[place] = _bisect(a, v[place], side)
    return out


def _bisect(a: Any, v: Any, side: str) -> Any:
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        if _precedes(a[middle], v) if side == "left" else not _precedes(v, a[middle]):
            low = middle + 1
        else:
            high = middle
    return np.int64(low)


def _side(a: Any) -> Any:
    rows, columns = a.shape
    if rows != columns:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return rows


def cholesky(a: Any) -> Any:
    lower = np.zeros(a.shape)
    for row in range(_side(a)):
        for column in range(row + 1):
            rest = np.float64(a[row, column])
            for k in range(column):
                rest -= lower[row, k] * lower[column, k]
            if column == row and rest <= 0:
                raise np.linalg.LinAlgError("Matrix is not positive definite")
            lower[row, column] = np.sqrt(rest) if column == row else rest / lower[column, column]
    return lower.astype(_real(a))


def _triangulate(a: Any, right: Any) -> Any:
    """Gaussian elimination in place, with row pivoting. Gives the determinant."""
    count, determinant = _side(a), 1.0
    for k in range(count):
        best = k
        for row in range(k + 1, count):
            if abs(a[row, k]) > abs(a[best, k]):
                best = row
        if best != k:
            determinant = -determinant
            for column in range(count):
                a[k, column], a[best, column] = a[best, column], a[k, column]
            for column in range(right.shape[1]):
                right[k, column], right[best, column] = right[best, column], right[k, column]
        determinant *= a[k, k]
        for row in range(k + 1, count):
            factor = a[row, k] / a[k, k] if a[k, k] != 0 else 0.0
            for column in range(k + 1, count):
                a[row, column] -= factor * a[k, column]
            for column in range(right.shape[1]):
                right[row, column] -= factor * right[k, column]
    return determinant


def det(a: Any) -> Any:
    return _real(a)(_triangulate(a.astype(np.float64), np.empty((len(a), 0))))


def solve(a: Any, b: Any) -> Any:
    if len(b) != len(a):
        raise ValueError(f"a matrix of {len(a)} rows cannot be solved for {len(b)}")
    upper, x = a.astype(np.float64), b.astype(np.float64)
    columns = x[:, None] if b.ndim == 1 else x
    _triangulate(upper, columns)
    for row in range(len(a) - 1, -1, -1):
        if upper[row, row] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for column in range(columns.shape[1]):
            rest = columns[row, column]
            for k in range(row + 1, len(a)):
                rest -= upper[row, k] * columns[k, column]
            columns[row, column] = rest / upper[row, row]
    return x.astype(_real(a) if b.dtype == np.float32 else np.float64)


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a), dtype=_real(a)))


FUNCTIONS: dict[Any, Any] = {
    np.argsort: argsort,
    np.count_nonzero: count_nonzero,
    np.cumsum: cumsum,
    np.diag: diag,
    np.diff: diff,
    np.flatnonzero: selections.flatnonzero,
    np.linalg.cholesky: cholesky,
    np.linalg.det: det,
    np.linalg.inv: inv,
    np.linalg.solve: solve,
    np.linspace: linspace,
    np.median: median,
    np.nonzero: selections.nonzero,
    np.searchsorted: searchsorted,
    np.sort: sort,
    np.std: std,
    np.trace: trace,
    np.var: var,
}
METHODS: dict[str, Any] = {
    "argsort": argsort,
    "cumsum": cumsum,
    "nonzero": selections.nonzero,
    "sort": sort_in_place,
    "std": std,
    "trace": trace,
    "var": var,
}
