import os
import tempfile

import pytest

# Tests keep their own cache, so that they neither fill nor depend on the user's.
_cache = tempfile.TemporaryDirectory(prefix="tornado-py-tests-")
os.environ["TORNADO_PY_CACHE_DIR"] = _cache.name
os.environ.setdefault("POCL_CACHE_DIR", _cache.name)
# Otherwise PoCL compiles each kernel again for every work-group size.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
for _name in ("TORNADO_PY_DEVICE", "TORNADO_PY_PLACEMENT", "TORNADO_PY_DISABLE_JIT"):
    os.environ.pop(_name, None)

import tornado_py as tp  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "large: too much work for an OpenCL simulator")


@pytest.fixture(scope="session")
def opencl():
    """The id of an OpenCL device. Where one is required, its absence is a failure."""
    if not any(device.id == "opencl" for device in tp.Platform.detect().devices):
        if os.environ.get("TORNADO_PY_REQUIRE_OPENCL"):
            pytest.fail("no OpenCL device was found")
        pytest.skip("no OpenCL device")
    return "opencl"


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return request.getfixturevalue("opencl") if request.param == "opencl" else "cpu"
