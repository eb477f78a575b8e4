import numpy as np
import pytest
from oracle import check
from polybench import CASES


@pytest.mark.parametrize("name", CASES)
def test_polybench_matches_cpython(device, name):
    function, arguments = CASES[name]
    check(function, device, *arguments(21, np.random.default_rng(0)), tolerance=1e-9)
