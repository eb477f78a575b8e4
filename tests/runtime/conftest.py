import os

import pytest

import tornado_py as tp
from tornado_py.runtime.cost_table import CostTable


@pytest.fixture
def runtime():
    """A runtime of the test's own, so that neither faults nor timings outlast it."""
    with tp.Runtime(tp.Platform.detect()) as own:
        own.costs = CostTable()
        yield own


@pytest.fixture
def accelerator(offloaded, runtime):
    return runtime.platform.device(offloaded)


@pytest.fixture
def two_cores():
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        pytest.skip("needs two cores that threads can be pinned to")
    return cores[:2]
