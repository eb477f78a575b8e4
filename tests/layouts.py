"""Brings what only large launches on a GPU would reach to small inputs and other devices."""

from tornado_py.devices.accelerator.kernels import Kernel, usual_layout
from tornado_py.jit.codegen.c_dialects import CUDA
from tornado_py.jit.codegen.c_kernel import KernelText, Layout
from tornado_py.jit.ir import loops_in

JETSON_ORIN = 87


def _small_layout(kernel, sizes, trips=0):
    grid = usual_layout(kernel.node).grid
    if kernel._shared:
        return Layout(grid, team=8), [[32], [16, 2], [8, 2, 2]][len(sizes) - 1]
    tile = 1 if any(loops_in(kernel._first_axis.body)) else 2
    return Layout(grid, 1, tile, 2), [[2], [2, 16], [2, 4, 4]][len(sizes) - 1]


def use_small_layouts(patch):
    patch.setattr("tornado_py.jit.passes.grids._FEWEST_SHARED_TRIPS", 0)
    patch.setattr("tornado_py.jit.passes.grids._SHARED_WORK", 0)
    patch.setattr("tornado_py.devices.accelerator.kernels._ITERATIONS_PER_BINNED_BYTE", 1e-3)
    patch.setattr(Kernel, "_for_cpu", _small_layout)
    patch.setattr(Kernel, "_for_gpu", _small_layout)


def also_compile_as_cuda(patch):
    """With teams wherever CUDA can have them, which is in more places than OpenCL."""
    from tornado_py.devices.cuda.compiler import compile_kernel

    built = Kernel.built

    def both(kernel, layout):
        if layout not in kernel._built:
            shares = any(loop.info.shared for loop in kernel._loops)
            theirs = Layout(layout.grid, team=8, bins=layout.bins) if shares else layout
            text = KernelText(
                kernel.node, kernel._sites.number, kernel._program.aliasing, theirs, CUDA
            )
            compile_kernel(text.text, JETSON_ORIN)
        return built(kernel, layout)

    patch.setattr(Kernel, "built", both)
