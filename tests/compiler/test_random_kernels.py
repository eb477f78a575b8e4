"""Set TORNADO_PY_RANDOM_KERNELS to try more programs, and TORNADO_PY_RANDOM_SEED for other ones."""

import os
import warnings
from unittest import mock

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from oracle import assert_same
from random_idioms import random_idioms
from random_kernels import random_kernels, random_loop_nests

import tornado_py as tp

COUNT = int(os.environ.get("TORNADO_PY_RANDOM_KERNELS", "40"))
ERRORS = (AssertionError, IndexError, OverflowError, ValueError)


def same_layout(array):
    if not isinstance(array, np.ndarray) or array.base is None:
        return np.copy(array) if isinstance(array, np.ndarray) else array
    parent = array.base.copy(order="K")
    offset = (array.ctypes.data - array.base.ctypes.data) * bool(array.size)
    return np.ndarray(array.shape, array.dtype, parent.ravel("K"), offset, array.strides)


def outcome(function, args):
    """The result and all memory behind the arguments, or None after an error."""
    args = [same_layout(arg) for arg in args]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            result = function(*args)
        except ERRORS:
            return None
    return result, [arg.base for arg in args if isinstance(arg, np.ndarray)]


def compare(case, devices):
    function = case.function()
    expected, task = outcome(function, case.args), tp.task(function)
    # So that even these small loops are shared between threads, and some get the other shortcuts.
    with (
        mock.patch("tornado_py.jit.passes.batches._GAIN", 4 ** (len(case.source) % 3)),
        mock.patch(
            "tornado_py.jit.passes.expected_trips._FEWEST_STEPS", 9 ** (len(case.source) % 7)
        ),
        mock.patch("tornado_py.jit.passes.threads._BLOCK_WORK", 256),
        mock.patch("tornado_py.jit.passes.short_loops._FEWEST_RUNS", 4 ** (len(case.source) % 5)),
    ):
        for device in devices:
            assert_same(outcome(task.on(device), case.args), expected, tolerance=0)


@seed(int(os.environ.get("TORNADO_PY_RANDOM_SEED", "0")))
@settings(
    max_examples=COUNT,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(case=random_kernels() | random_loop_nests() | random_idioms())
def test_random_kernels_match_cpython(device, case):
    compare(case, [device])
