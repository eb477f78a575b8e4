"""Measures generated OpenCL beside hand-written OpenCL C, on the same device and resident data."""

from functools import partial

import contenders
import kernels
import numpy as np
import pyopencl as cl
from inputs import Inputs
from run import require_same
from timing import best_times, geometric_mean

import tornado_py as tp

SOURCE = """
// PoCL's own clamp and sqrt are calls, and slower.
#define CLAMP(i, n) ((i) < 0 ? 0 : (i) < (n) ? (i) : (n) - 1)
#ifdef POCL_DEVICE_ADDRESS_BITS
#undef sqrt
#define sqrt __builtin_sqrtf
#endif

__kernel void saxpy(float alpha, __global const float *x, __global const float *y,
                    __global float *out) {
    int i = get_global_id(0);
    out[i] = alpha * x[i] + y[i];
}

__kernel void sgemm(__global const float *a, __global const float *b, __global float *c) {
    int j = get_global_id(0), i = get_global_id(1), n = get_global_size(0);
    float total = 0;
    for (int k = 0; k < n; k++) total += a[i * n + k] * b[k * n + j];
    c[i * n + j] = total;
}

__kernel void nbody(__global const float4 *bodies, __global float *forces) {
    int i = get_global_id(0), n = get_global_size(0);
    float3 own = bodies[i].xyz, force = 0;
    for (int j = 0; j < n; j++) {
        float3 d = bodies[j].xyz - own;
        float inverse = 1 / sqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
        force += bodies[j].w * inverse * inverse * inverse * d;
    }
    vstore3(force, i, forces);
}

__kernel void mandelbrot(__global int *out) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), count = 0;
    float cr = x * 3.0f / w - 2, ci = y * 2.0f / get_global_size(1) - 1, zr = 0, zi = 0;
    for (; count < 200 && zr * zr + zi * zi <= 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
    }
    out[y * w + x] = count;
}

__kernel void convolution(__global const float *src, __global const float *weights,
                          __global float *dst, int size) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    float total = 0;
    for (int j = 0; j < size; j++)
        for (int k = 0; k < size; k++)
            total += weights[j * size + k]
                * src[CLAMP(y + j - size / 2, h) * w + CLAMP(x + k - size / 2, w)];
    dst[y * w + x] = total;
}
"""
GROUPS = {1: [None, (256,)], 2: [None, (64, 4)]}  # the hand-written kernel gets the better


def main():
    device = tp.Platform.detect().device("opencl").driver.device
    context = cl.Context([device])
    queue, program = cl.CommandQueue(context), cl.Program(context, SOURCE).build()
    print(
        f"{device.name}\n\n| Kernel | Hand-written ms | Generated ms | Speed |\n|---|--:|--:|--:|"
    )
    ratios = []
    for kernel in program.all_kernels():
        name = kernel.function_name
        args = getattr(Inputs(1), name)()
        grid = (len(args[-1]),) if name == "nbody" else args[-1].shape[::-1]
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=a) if np.ndim(a) else a for a in args]
        sizes = [np.int32(len(args[1]))] if name == "convolution" else []
        resident = [tp.Array(a) if np.ndim(a) else a for a in args]

        def by_hand(group, kernel=kernel, grid=grid, operands=(*buffers, *sizes)):
            kernel(queue, grid, group, *operands).wait()

        actions = {group: partial(by_hand, group) for group in GROUPS[len(grid)]}
        actions["generated"] = partial(
            contenders.with_tornado(kernels, name).on("opencl"), *resident
        )
        for action in actions.values():
            action()
        cl.enqueue_copy(queue, args[-1], buffers[-1])
        require_same(name, "the generated kernel", [resident[-1].numpy()], [args[-1]])
        times = best_times(actions)
        ours = times.pop("generated")
        ratios.append(min(times.values()) / ours)
        print(f"| {name} | {min(times.values()) * 1e3:.3g} | {ours * 1e3:.3g} | {ratios[-1]:.2f} |")
    print(f"\nGeometric mean of measured ratios: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
