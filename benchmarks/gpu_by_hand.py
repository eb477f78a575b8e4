"""CUDA C++ for the benchmark's kernels, written as the textbooks advise.

Each entry gives, for a kernel's arguments, its grid, its block and its sizes. Division and
square roots are rounded correctly, as in the generated kernels.
"""

SOURCES = {}
LAUNCHES = {}
_SHARED = """
#define KERNEL extern "C" __global__ void task
#define IN const float *__restrict__
#define OUT float *__restrict__
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define CLAMP(i, n) min(max(i, 0), n - 1)
__device__ float lanes_sum(float v, int lanes) {
    for (int gap = lanes / 2; gap; gap /= 2) v += __shfl_xor_sync(~0u, v, gap);
    return v;
}
"""


def _add(name, launch, source):
    SOURCES[name], LAUNCHES[name] = _SHARED + source, launch


def _line(items, *sizes):
    return (-(-items // 256), 1), (256, 1), sizes


def _image(array, *sizes):
    h, w = array.shape[:2]
    return (-(-w // 32), -(-h // 8)), (32, 8), (h, w, *sizes)


_add(
    "saxpy",
    lambda alpha, x, y, out: _line(len(x) // 4, len(x) // 4),
    """KERNEL(float a, const float4 *__restrict__ x, const float4 *__restrict__ y,
              float4 *__restrict__ out, int n) {
    if (X >= n) return;
    float4 u = x[X], v = y[X];
    out[X] = {a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w};
}""",
)
_add(
    "dot",
    lambda x, y, out: _line(2048 * 256, len(x) // 4),
    """KERNEL(const float4 *__restrict__ x, const float4 *__restrict__ y, OUT out, int n) {
    __shared__ float parts[8];
    float total = 0;
    for (int i = X; i < n; i += gridDim.x * 256) {
        float4 u = x[i], v = y[i];
        total += u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
    }
    total = lanes_sum(total, 32);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = total;
    __syncthreads();
    if (threadIdx.x < 32) total = lanes_sum(parts[threadIdx.x % 8], 8);
    if (threadIdx.x == 0) atomicAdd(out, total);
}""",
)
_add(
    "sgemv",
    lambda a, x, out: _line(32 * len(a), *a.shape),
    """KERNEL(IN a, IN x, OUT out, int h, int w) {
    int row = X / 32;
    if (row >= h) return;
    float total = 0;
    for (int j = X % 32; j < w; j += 32) total += a[(size_t)row * w + j] * x[j];
    total = lanes_sum(total, 32);
    if (X % 32 == 0) out[row] = total;
}""",
)
_add(
    "spmv",
    lambda *args: _line(8 * len(args[-1]), len(args[-1])),
    """KERNEL(const int *__restrict__ starts, const int *__restrict__ columns, IN values, IN x,
              OUT out, int n) {
    int row = min(X / 8, n - 1);
    float total = 0;
    for (int k = starts[row] + X % 8; k < starts[row + 1]; k += 8)
        total += values[k] * x[columns[k]];
    total = lanes_sum(total, 8);
    if (X % 8 == 0) out[row] = total;
}""",
)
_add(
    "rotate",
    lambda src, dst: ((-(-dst.shape[1] // 32), -(-len(dst) // 32)), (32, 8), dst.shape),
    """KERNEL(IN src, OUT dst, int h, int w) {
    __shared__ float tile[32][33];
    int x0 = blockIdx.x * 32, y0 = blockIdx.y * 32, t = threadIdx.x;
    for (int k = threadIdx.y; k < 32; k += 8)
        if (x0 + k < w && y0 + t < h) tile[k][t] = src[(x0 + k) * h + h - 1 - y0 - t];
    __syncthreads();
    for (int k = threadIdx.y; k < 32; k += 8)
        if (x0 + t < w && y0 + k < h) dst[(y0 + k) * w + x0 + t] = tile[t][k];
}""",
)
_add(
    "depth_to_metres",
    lambda raw, out: _line(raw.size // 4, raw.size // 4),
    """KERNEL(const ushort4 *__restrict__ raw, float4 *__restrict__ out, int n) {
    if (X >= n) return;
    ushort4 u = raw[X];
    out[X] = {u.x * 0.0002f, u.y * 0.0002f, u.z * 0.0002f, u.w * 0.0002f};
}""",
)
_add(
    "jacobi",
    lambda a, out: _image(a),
    """KERNEL(const double *__restrict__ a, double *__restrict__ out, int h, int w) {
    int i = Y * w + X;
    if (X > 0 && Y > 0 && X < w - 1 && Y < h - 1)
        out[i] = 0.25 * (a[i - w] + a[i + w] + a[i - 1] + a[i + 1]);
}""",
)
_add(
    "sgemm",
    lambda a, b, c: ((-(-len(c) // 32),) * 2, (32, 32), (len(c),)),
    """KERNEL(IN a, IN b, OUT c, int n) {
    __shared__ float left[32][32], right[32][32];
    int u = threadIdx.x, v = threadIdx.y;
    float total = 0;
    for (int base = 0; base < n; base += 32) {
        left[v][u] = Y < n && base + u < n ? a[Y * n + base + u] : 0;
        right[v][u] = X < n && base + v < n ? b[(base + v) * n + X] : 0;
        __syncthreads();
        for (int k = 0; k < 32; k++) total += left[v][k] * right[k][u];
        __syncthreads();
    }
    if (X < n && Y < n) c[Y * n + X] = total;
}""",
)
_add(
    "nbody",
    lambda bodies, forces: _line(len(bodies), len(bodies)),
    """KERNEL(const float4 *__restrict__ bodies, OUT forces, int n) {
    __shared__ float4 tile[256];
    float4 own = bodies[min(X, n - 1)];
    float fx = 0, fy = 0, fz = 0;
    for (int j = threadIdx.x; j < n + threadIdx.x; j += 256) {
        tile[threadIdx.x] = j < n ? bodies[j] : float4{0, 0, 0, 0};
        __syncthreads();
        #pragma unroll 8
        for (int k = 0; k < 256; k++) {
            float dx = tile[k].x - own.x, dy = tile[k].y - own.y, dz = tile[k].z - own.z;
            float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
            float pull = tile[k].w * inverse * inverse * inverse;
            fx += pull * dx, fy += pull * dy, fz += pull * dz;
        }
        __syncthreads();
    }
    if (X < n) forces[3 * X] = fx, forces[3 * X + 1] = fy, forces[3 * X + 2] = fz;
}""",
)
_add(
    "blackscholes",
    lambda price, *_: _line(len(price), len(price)),
    """__device__ float cdf(float d) {
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float series = 1.781477937f + k * (-1.821255978f + k * 1.330274429f);
    series = k * (0.31938153f + k * (-0.356563782f + k * series));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}
KERNEL(IN price, IN strike, IN years, OUT call, OUT put, int n) {
    if (X >= n) return;
    float spread = 0.3f * sqrtf(years[X]);
    float d = (logf(price[X] / strike[X]) + 0.065f * years[X]) / spread;
    float n1 = cdf(d), n2 = cdf(d - spread), discounted = strike[X] * expf(-0.02f * years[X]);
    call[X] = price[X] * n1 - discounted * n2;
    put[X] = discounted * (1 - n2) - price[X] * (1 - n1);
}""",
)
_add(
    "mandelbrot",
    _image,
    """KERNEL(int *out, int h, int w) {
    if (X >= w || Y >= h) return;
    float cr = X * 3.0f / w - 2, ci = Y * 2.0f / h - 1, zr = 0, zi = 0;
    int count = 0;
    for (; count < 200 && zr * zr + zi * zi <= 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
    }
    out[Y * w + X] = count;
}""",
)
_add(
    "convolution",
    lambda src, weights, dst: _image(src, len(weights)),
    """KERNEL(IN src, IN weights, OUT dst, int h, int w, int size) {
    if (X >= w || Y >= h) return;
    float total = 0;
    for (int j = 0; j < size; j++) {
        const float *row = src + CLAMP(Y + j - size / 2, h) * w;
        for (int k = 0; k < size; k++)
            total += weights[j * size + k] * row[CLAMP(X + k - size / 2, w)];
    }
    dst[Y * w + X] = total;
}""",
)
_add(
    "bilateral",
    lambda depth, out: _image(depth),
    """KERNEL(IN depth, OUT out, int h, int w) {
    if (X >= w || Y >= h) return;
    float total = 0, weights = 0, centre = depth[Y * w + X];
    #pragma unroll
    for (int dy = -2; dy < 3; dy++)
        #pragma unroll
        for (int dx = -2; dx < 3; dx++) {
            float other = depth[CLAMP(Y + dy, h) * w + CLAMP(X + dx, w)], jump = other - centre;
            float weight = expf(-50 * jump * jump - (dx * dx + dy * dy) * 0.03f);
            if (other > 0) total += weight * other, weights += weight;
        }
    out[Y * w + X] = total / fmaxf(weights, 1e-20f);
}""",
)
_add(
    "sobel",
    lambda src, out: _image(src),
    """KERNEL(const unsigned char *__restrict__ src, unsigned char *__restrict__ out,
              int h, int w) {
    if (X >= w || Y >= h) return;
    int up = max(Y - 1, 0) * w, row = Y * w, down = min(Y + 1, h - 1) * w;
    int left = max(X - 1, 0), right = min(X + 1, w - 1);
    int rising = src[up + right] - src[down + left], falling = src[down + right] - src[up + left];
    int gx = rising + falling + 2 * (src[row + right] - src[row + left]);
    int gy = falling - rising + 2 * (src[down + X] - src[up + X]);
    out[row + X] = min(abs(gx) + abs(gy), 255);
}""",
)
_add(
    "histogram",
    lambda image, counts: _line(1024 * 256, image.size),
    """KERNEL(const unsigned char *__restrict__ image, int *counts, int n) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = X; i < n; i += gridDim.x * 256) atomicAdd(own + image[i], 1);
    __syncthreads();
    atomicAdd(counts + threadIdx.x, own[threadIdx.x]);
}""",
)
