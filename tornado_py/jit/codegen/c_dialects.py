"""What differs between OpenCL C and CUDA C++. Kernels are printed with OpenCL's names."""

from __future__ import annotations

from dataclasses import dataclass

from tornado_py.jit.types import F32, F64, I32, I64, U32, U64, Type

LARGEST_GROUP = 256
_INTEGER_UPDATES = "add", "min", "max", "and", "or", "xor"


@dataclass(frozen=True)
class Dialect:
    prelude: str
    atomics: frozenset[tuple[str, Type]]  # the updates that need no compare-and-swap
    parameter_bytes: int  # that a kernel can take
    warp: int = 1  # neighbouring work items that can pass values to each other
    has_extensions: bool = False
    passes_shared_memory: bool = False  # as a parameter, or else the prelude declares it


def _integer_updates(*types: Type) -> set[tuple[str, Type]]:
    return {(op, type) for op in _INTEGER_UPDATES for type in types}


OPENCL = Dialect(
    # PoCL does not inline its library, and a call in a loop spills every register.
    prelude="""#ifdef POCL_DEVICE_ADDRESS_BITS
#define INSTRUCTION(name, suffix) __builtin_##name##suffix
#else
#define INSTRUCTION(name, suffix) name
#endif
#define GROUP_ARRAY __local""",
    atomics=frozenset(_integer_updates(I32, U32) | {("add", I64), ("add", U64)}),
    parameter_bytes=1024,
    has_extensions=True,
    passes_shared_memory=True,
)


def _cuda_prelude() -> str:
    lines = [
        "typedef unsigned char uchar;",
        "typedef unsigned short ushort;",
        "typedef unsigned int uint;",
        "#define ulong unsigned long",
        "#define char signed char",  # it is unsigned where the host is ARM
        "#define long long long",  # it has 32 bits where the host is Windows
        f'#define __kernel extern "C" __global__ __launch_bounds__({LARGEST_GROUP})',
        "#define __global",
        "#define __local",
        "#define GROUP_ARRAY __shared__",
        "#define restrict __restrict__",
        "#define NAN __int_as_float(0x7fc00000)",
        "#define INFINITY __int_as_float(0x7f800000)",
        "#define INSTRUCTION(name, suffix) name##suffix",
        "#define barrier(fences) __syncthreads()",
        "#define AXIS(of, axis) (axis == 0 ? of.x : axis == 1 ? of.y : of.z)",
        "#define get_local_id(axis) AXIS(threadIdx, axis)",
        "#define get_local_size(axis) AXIS(blockDim, axis)",
        "#define get_group_id(axis) AXIS(blockIdx, axis)",
        "#define get_num_groups(axis) AXIS(gridDim, axis)",
        "#define get_global_id(a) (get_group_id(a) * get_local_size(a) + get_local_id(a))",
        "#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))",
        "#define popcount(x) (sizeof(x) == 8 ? __popcll(x) : __popc(x))",
        "template <class To, class From> __device__ To same_bits(From x)",
        "{ union { From from; To to; } both = {x}; return both.to; }",
        # These instructions saturate, where a cast would be undefined.
        "__device__ long whole(float x) { return __float2ll_rz(x); }",
        "__device__ long whole(double x) { return __double2ll_rz(x); }",
        "__device__ int convert_int(float x) { return __float2int_rz(x); }",
        "__device__ int convert_int(double x) { return __double2int_rz(x); }",
        "__device__ ulong convert_ulong(double x) { return __double2ull_rz(x); }",
        # CUDA's own can overflow where the larger side alone is the answer.
        "__device__ double hypot_of(double x, double y) {",
        "    double a = fabs(x), b = fabs(y);",
        "    return a * 0x1p-27 >= b ? a : b * 0x1p-27 >= a ? b : hypot(a, b);",
        "}",
        "__device__ float hypot_of(float x, float y) { return hypotf(x, y); }",
        "#define hypot hypot_of",
        "#define convert_float (float)",
        "#define convert_double (double)",
        "extern __shared__ long shared[];",
    ]
    narrow = "char", "uchar", "short", "ushort"
    lines += [f"#define convert_{name}(x) ({name})convert_int(x)" for name in narrow]
    lines += [f"#define convert_{name}(x) ({name})whole(x)" for name in ("uint", "long")]
    names = *narrow, "int", "uint", "long", "ulong", "float", "double"
    lines += [f"#define as_{name} same_bits<{name}>" for name in names]
    for prefix in ("atomic", "atom"):
        lines += [f"#define {prefix}_{op} atomic{op.title()}" for op in _INTEGER_UPDATES]
        lines.append(f"#define {prefix}_cmpxchg atomicCAS")
    return "\n".join(lines)


CUDA = Dialect(
    prelude=_cuda_prelude(),
    atomics=frozenset(_integer_updates(I32, U32, I64, U64) | {("add", F32), ("add", F64)}),
    parameter_bytes=4096,
    warp=32,
)
