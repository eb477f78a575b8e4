"""Arrays that other libraries keep in a CUDA device's memory.

The runtime knows arrays by their addresses on the host. So each allocation that holds one gets a
range of host addresses of its size, which takes no memory and is never written.
"""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver as cu
from cuda.core.utils import StridedMemoryView

from tornado_py.core.errors import DeviceError
from tornado_py.devices.accelerator.driver import Buffer
from tornado_py.devices.cuda.device import CudaDevice
from tornado_py.devices.device import Device
from tornado_py.devices.memory import ForeignStorage, address_of, view_at
from tornado_py.jit.program import NDArray
from tornado_py.jit.types import BY_DTYPE

_NO_STREAM = -1  # the task waits for the whole device instead, each time that it runs
_storages: weakref.WeakValueDictionary[tuple[int, int], ForeignStorage]
_storages = weakref.WeakValueDictionary()


def adopt(obj: Any, find: Callable[[str], Device]) -> tuple[NDArray, ForeignStorage | None]:
    """The array's stand-in on the host, and its storage unless it is empty."""
    view = StridedMemoryView.from_any_interface(obj, _NO_STREAM)
    if view.dtype not in BY_DTYPE:
        raise TypeError(f"a task takes bools, integers, float32 or float64, not {view.dtype}")
    dtype = BY_DTYPE[view.dtype].dtype
    if not all(view.shape):
        return np.empty(view.shape, dtype), None
    device = find(f"cuda:{view.device_id}")
    assert isinstance(device, CudaDevice)
    start, size = (
        int(device.driver.call("find an array", cu.cuPointerGetAttribute, which, view.ptr))
        for which in (
            cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        )
    )
    storage = _storages.get((start, size))
    if storage is None or storage.home is not device.driver:
        shadow = np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_READ), np.uint8)
        storage = _storages[start, size] = ForeignStorage(
            shadow, device.driver, Buffer(start, size)
        )
    # CuPy divides a negative stride by the item size as an unsigned number.
    strides = tuple((n * dtype.itemsize + 2**63) % 2**64 - 2**63 for n in view.strides or ())
    layout = {"typestr": dtype.str, "shape": view.shape, "strides": strides or None}
    address = address_of(storage.shadow) + view.ptr - start
    array = view_at(address, storage.shadow, (storage, view, obj), **layout).view(dtype)
    if not array.flags.aligned:
        raise DeviceError("an array in a GPU's memory has to be aligned")
    array.flags.writeable = not view.readonly
    return array, storage
