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

import layouts  # noqa: E402

import tornado_py as tp  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--small-layouts",
        action="store_true",
        help="give even the smallest kernels a GPU's teams and tiles, on every accelerator",
    )
    parser.addoption(
        "--nvrtc", action="store_true", help="also compile each OpenCL kernel as CUDA C++"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "large: too much work for an OpenCL simulator")


@pytest.fixture(scope="session", autouse=True)
def _layout_options(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--small-layouts"):
            layouts.use_small_layouts(patch)
        if pytestconfig.getoption("--nvrtc"):
            layouts.also_compile_as_cuda(patch)
        yield


def _require(id):
    """Where a kind of device is required, its absence is a failure."""
    if not any(device.id == id for device in tp.Platform.detect().devices):
        required = os.environ.get(f"TORNADO_PY_REQUIRE_{id.upper()}")
        (pytest.fail if required else pytest.skip)(f"no {id} device was found")
    return id


@pytest.fixture(scope="session")
def opencl():
    return _require("opencl")


@pytest.fixture(scope="session")
def cuda():
    return _require("cuda")


@pytest.fixture(params=["opencl", "cuda"])
def offloaded(request):
    """The id of each kind of device that has a memory of its own."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["cpu", "opencl", "cuda"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue(request.param)
