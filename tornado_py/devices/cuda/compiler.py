"""From CUDA C++ to a GPU's machine code, through NVRTC. This needs no GPU."""

from __future__ import annotations

from functools import cache
from typing import Any

from cuda.bindings import nvrtc

from tornado_py.jit import cache as disk


class NvrtcError(Exception):
    pass


def _result(outcome: tuple[Any, ...]) -> Any:
    status, *results = outcome
    if status:
        raise NvrtcError(status.name)
    return results[0] if len(results) == 1 else results


@cache
def version() -> str:
    try:
        return ".".join(map(str, _result(nvrtc.nvrtcVersion())))
    except RuntimeError as error:  # the library is loaded at the first call
        raise NvrtcError(str(error)) from None


def _fetch(program: Any, size_of: Any, read: Any) -> bytes:
    contents = bytearray(_result(size_of(program)))
    _result(read(program, contents))
    return bytes(contents)


def compile_kernel(text: str, capability: int, fastmath: bool = False) -> bytes:
    """For a compute capability such as 87. A GPU that is newer than NVRTC gets PTX."""
    known = _result(nvrtc.nvrtcGetSupportedArchs())
    is_newer = capability > max(known)
    options = [f"-arch=compute_{max(known)}" if is_newer else f"-arch=sm_{capability}"]
    options += ["-std=c++17", "-w", *["-prec-div=false", "-prec-sqrt=false"] * fastmath]
    key = disk.key(text, version(), *options)
    if code := disk.read(key):
        return code
    program = _result(nvrtc.nvrtcCreateProgram(text.encode(), b"task.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status:
            log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            raise NvrtcError(log.decode(errors="replace").strip("\0\n") or status.name)
        if is_newer:
            code = _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        else:
            code = _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    disk.write(key, code)
    return code
