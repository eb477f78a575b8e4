"""Compares tasks with what CPython computes for the same function."""

import copy
import warnings

import numpy as np
import pytest

import tornado_py as tp

TOLERANCES = {np.dtype("f4"): 2e-5, np.dtype("f8"): 1e-12}


def assert_same(got, expected, tolerance=None):
    """Integers must be equal, floats nearly so, and types the same."""
    if isinstance(expected, tuple | list):
        assert type(got) is type(expected)
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(expected, np.ndarray | np.generic | float):
        assert type(got) is type(expected)
        got, expected = np.asarray(got), np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            limit = TOLERANCES[expected.dtype.newbyteorder("=")] if tolerance is None else tolerance
            np.testing.assert_allclose(got, expected, rtol=limit, atol=limit)
        else:
            np.testing.assert_array_equal(got, expected)
    else:
        assert (type(got), got) == (type(expected), expected)


def _outcome(function, args, kwargs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return function(*args, **kwargs)


def check(function, device, *args, tolerance=None, **kwargs):
    """Runs a function as a task and as plain Python, and compares results and arguments.

    The task gets the arguments themselves, and Python gets copies.
    """
    task = function if isinstance(function, tp.Task) else tp.task(function)
    theirs = copy.deepcopy(args)
    expected = _outcome(task.py_func, theirs, kwargs)
    got = _outcome(task.on(device), args, kwargs)
    assert_same(got, expected, tolerance)
    assert_same(args, theirs, tolerance)
    return got


def check_raises(error, function, device, *args):
    """Both the task and plain Python must raise the error. Gives the task's."""
    with pytest.raises(error):
        _outcome(function, copy.deepcopy(args), {})
    with pytest.raises(error) as caught:
        _outcome(tp.task(function).on(device), args, {})
    return caught.value
