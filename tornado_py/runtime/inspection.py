"""Shows users what the compiler made of a task."""

from __future__ import annotations

from tornado_py.core.errors import DeviceError
from tornado_py.core.hardware import CPU
from tornado_py.devices.device import Device
from tornado_py.devices.platform import OPENCL_ADVICE, Platform
from tornado_py.jit.codegen.target import host_target
from tornado_py.jit.explain import explain_loops
from tornado_py.jit.pipeline import compiling, for_accelerator, for_cpu
from tornado_py.runtime.compiled import Version
from tornado_py.runtime.jobs import HostCode, Job


def explain(name: str, job: Job, platform: Platform) -> str:
    code, lines = job.code.on(platform.cpu), [f"task `{name}`"]
    if isinstance(code, Version):
        with compiling(name):
            lines += explain_loops(
                for_cpu(code.program, host_target()), for_accelerator(code.program)
            )
    elif isinstance(code, HostCode):
        lines.append(f"not compiled: {code.reason}")
    lines.append("devices:")
    for info in platform.devices:
        reason = job.code.refusal(platform.device(info.id))
        lines.append(
            f"    {info.id}: " + (f"cannot run it, because {reason}" if reason else "can run it")
        )
        device = platform.device(info.id)
        if not reason and isinstance(own := job.code.on(device), Version):
            lines += [
                f"        {line}" for line in device.explain(own.program, job.arguments.values)
            ]
    if not (platform.is_simulated or any(info.kind != CPU for info in platform.devices)):
        lines.append(f"    opencl: no device was found. {OPENCL_ADVICE}")
    lines.append(
        "it can be split across devices"
        if job.division
        else f"it cannot be split across devices, because {job.indivisible}"
    )
    return "\n".join(lines)


def source(name: str, job: Job, device: Device) -> str:
    code = job.code.on(device)
    if not isinstance(code, Version):
        raise DeviceError(
            f"task `{name}` has no generated code, because {getattr(code, 'reason', '')}"
        )
    with compiling(name):
        return code.source.text if code.source else device.source(code.program)
