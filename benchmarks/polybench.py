"""The 30 kernels of the PolyBench suite as plain Python loops, written from their definitions.

`CASES` maps each name to its function and to a maker of arguments, given a size and a generator.
"""

import math

import numpy as np


def covariance(data, cov):
    n, m = data.shape
    for j in range(m):
        mean = 0.0
        for i in range(n):
            mean += data[i, j]
        mean /= n
        for i in range(n):
            data[i, j] -= mean
    for i in range(m):
        for j in range(i, m):
            cov[i, j] = 0.0
            for k in range(n):
                cov[i, j] += data[k, i] * data[k, j]
            cov[i, j] /= n - 1
            cov[j, i] = cov[i, j]


def correlation(data, corr):
    n, m = data.shape
    mean, spread = np.zeros(m), np.zeros(m)
    for j in range(m):
        for i in range(n):
            mean[j] += data[i, j]
        mean[j] /= n
    for j in range(m):
        for i in range(n):
            spread[j] += (data[i, j] - mean[j]) ** 2
        spread[j] = math.sqrt(spread[j] / n)
        spread[j] = 1.0 if spread[j] <= 0.1 else spread[j]
    for i in range(n):
        for j in range(m):
            data[i, j] = (data[i, j] - mean[j]) / (math.sqrt(n) * spread[j])
    for i in range(m):
        corr[i, i] = 1.0
        for j in range(i + 1, m):
            corr[i, j] = 0.0
            for k in range(n):
                corr[i, j] += data[k, i] * data[k, j]
            corr[j, i] = corr[i, j]


def gemm(alpha, beta, C, A, B):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            C[i, j] *= beta
        for k in range(A.shape[1]):
            for j in range(C.shape[1]):
                C[i, j] += alpha * A[i, k] * B[k, j]


def gemver(alpha, beta, A, u1, v1, u2, v2, w, x, y, z):
    n = len(x)
    for i in range(n):
        for j in range(n):
            A[i, j] = A[i, j] + u1[i] * v1[j] + u2[i] * v2[j]
    for i in range(n):
        for j in range(n):
            x[i] = x[i] + beta * A[j, i] * y[j]
    for i in range(n):
        x[i] = x[i] + z[i]
    for i in range(n):
        for j in range(n):
            w[i] = w[i] + alpha * A[i, j] * x[j]


def gesummv(alpha, beta, A, B, x, y):
    for i in range(len(y)):
        first = second = 0.0
        for j in range(len(x)):
            first += A[i, j] * x[j]
            second += B[i, j] * x[j]
        y[i] = alpha * first + beta * second


def symm(alpha, beta, C, A, B):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            below = 0.0
            for k in range(i):
                C[k, j] += alpha * B[i, j] * A[i, k]
                below += B[k, j] * A[i, k]
            C[i, j] = beta * C[i, j] + alpha * B[i, j] * A[i, i] + alpha * below


def syrk(alpha, beta, C, A):
    for i in range(C.shape[0]):
        for j in range(i + 1):
            C[i, j] *= beta
        for k in range(A.shape[1]):
            for j in range(i + 1):
                C[i, j] += alpha * A[i, k] * A[j, k]


def syr2k(alpha, beta, C, A, B):
    for i in range(C.shape[0]):
        for j in range(i + 1):
            C[i, j] *= beta
        for k in range(A.shape[1]):
            for j in range(i + 1):
                C[i, j] += alpha * (A[j, k] * B[i, k] + B[j, k] * A[i, k])


def trmm(alpha, A, B):
    m, n = B.shape
    for i in range(m):
        for j in range(n):
            for k in range(i + 1, m):
                B[i, j] += A[k, i] * B[k, j]
            B[i, j] *= alpha


def add_product(out, scale, A, B):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(A.shape[1]):
                out[i, j] += scale * A[i, k] * B[k, j]


def two_mm(alpha, beta, A, B, C, D):
    AB = np.zeros((A.shape[0], B.shape[1]))
    add_product(AB, alpha, A, B)
    for i in range(D.shape[0]):
        for j in range(D.shape[1]):
            D[i, j] *= beta
    add_product(D, 1.0, AB, C)


def three_mm(A, B, C, D):
    AB, CD = np.zeros((A.shape[0], B.shape[1])), np.zeros((C.shape[0], D.shape[1]))
    result = np.zeros((A.shape[0], D.shape[1]))
    add_product(AB, 1.0, A, B)
    add_product(CD, 1.0, C, D)
    add_product(result, 1.0, AB, CD)
    return result


def atax(A, x, y):
    for j in range(len(y)):
        y[j] = 0
    for i in range(A.shape[0]):
        row = 0.0
        for j in range(len(x)):
            row += A[i, j] * x[j]
        for j in range(len(y)):
            y[j] += A[i, j] * row


def bicg(A, s, q, p, r):
    for j in range(len(s)):
        s[j] = 0
    for i in range(len(q)):
        q[i] = 0
        for j in range(len(s)):
            s[j] += r[i] * A[i, j]
            q[i] += A[i, j] * p[j]


def doitgen(A, C4, row):
    for r in range(A.shape[0]):
        for q in range(A.shape[1]):
            for p in range(A.shape[2]):
                row[p] = 0
                for s in range(A.shape[2]):
                    row[p] += A[r, q, s] * C4[s, p]
            for p in range(A.shape[2]):
                A[r, q, p] = row[p]


def mvt(x1, x2, y1, y2, A):
    n = len(x1)
    for i in range(n):
        for j in range(n):
            x1[i] += A[i, j] * y1[j]
    for i in range(n):
        for j in range(n):
            x2[i] += A[j, i] * y2[j]


def cholesky(A):
    for i in range(len(A)):
        for j in range(i):
            for k in range(j):
                A[i, j] -= A[i, k] * A[j, k]
            A[i, j] /= A[j, j]
        for k in range(i):
            A[i, i] -= A[i, k] * A[i, k]
        A[i, i] = math.sqrt(A[i, i])


def durbin(r, y):
    z = np.empty_like(y)
    y[0] = alpha = -r[0]
    beta = 1.0
    for k in range(1, len(r)):
        beta *= 1 - alpha * alpha
        total = 0.0
        for i in range(k):
            total += r[k - i - 1] * y[i]
        alpha = -(r[k] + total) / beta
        for i in range(k):
            z[i] = y[i] + alpha * y[k - i - 1]
        for i in range(k):
            y[i] = z[i]
        y[k] = alpha


def gramschmidt(A, R, Q):
    m, n = A.shape
    for k in range(n):
        norm = 0.0
        for i in range(m):
            norm += A[i, k] * A[i, k]
        R[k, k] = math.sqrt(norm)
        for i in range(m):
            Q[i, k] = A[i, k] / R[k, k]
        for j in range(k + 1, n):
            R[k, j] = 0.0
            for i in range(m):
                R[k, j] += Q[i, k] * A[i, j]
            for i in range(m):
                A[i, j] -= Q[i, k] * R[k, j]


def lu(A):
    n = len(A)
    for i in range(n):
        for j in range(i):
            for k in range(j):
                A[i, j] -= A[i, k] * A[k, j]
            A[i, j] /= A[j, j]
        for j in range(i, n):
            for k in range(i):
                A[i, j] -= A[i, k] * A[k, j]


def ludcmp(A, b, x, y):
    n = len(A)
    lu(A)
    for i in range(n):
        rest = b[i]
        for j in range(i):
            rest -= A[i, j] * y[j]
        y[i] = rest
    for i in range(n - 1, -1, -1):
        rest = y[i]
        for j in range(i + 1, n):
            rest -= A[i, j] * x[j]
        x[i] = rest / A[i, i]


def trisolv(L, x, b):
    for i in range(len(b)):
        x[i] = b[i]
        for j in range(i):
            x[i] -= L[i, j] * x[j]
        x[i] /= L[i, i]


def recursive_filter(src, dst, a, b):
    """Deriche's smoothing along each row: a causal pass plus an anticausal one."""
    n = src.shape[1]
    for i in range(src.shape[0]):
        x1 = y1 = y2 = 0.0
        for j in range(n):
            dst[i, j] = a[0] * src[i, j] + a[1] * x1 + b[0] * y1 + b[1] * y2
            x1, y1, y2 = src[i, j], dst[i, j], y1
        x1 = x2 = y1 = y2 = 0.0
        for j in range(n - 1, -1, -1):
            y = a[2] * x1 + a[3] * x2 + b[0] * y1 + b[1] * y2
            x1, x2, y1, y2 = src[i, j], x1, y, y1
            dst[i, j] += y


def deriche(alpha, image, out):
    decay = math.exp(-alpha)
    k = (1 - decay) ** 2 / (1 + 2 * alpha * decay - math.exp(2 * alpha))
    a = k, k * decay * (alpha - 1), k * decay * (alpha + 1), -k * decay**2
    b = 2.0**-alpha, -(decay**2)
    rows = np.empty_like(image)
    recursive_filter(image, rows, a, b)
    recursive_filter(rows.T, out.T, a, b)


def floyd_warshall(path):
    n = len(path)
    for k in range(n):
        for i in range(n):
            for j in range(n):
                path[i, j] = min(path[i, j], path[i, k] + path[k, j])


def nussinov(bases, table):
    n = len(bases)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            best = max(table[i, j], table[i, j - 1], table[i + 1, j])
            pairs = int(i < j - 1 and bases[i] + bases[j] == 3)
            best = max(best, table[i + 1, j - 1] + pairs)
            for k in range(i + 1, j):
                best = max(best, table[i, k] + table[k + 1, j])
            table[i, j] = best


def implicit_sweep(old, new, p, q, implicit, explicit):
    """Solves a tridiagonal system along each row of `new`."""
    n = len(old)
    side, middle = -implicit / 2, 1 + implicit
    for i in range(1, n - 1):
        new[i, 0], p[i, 0], q[i, 0] = 1.0, 0.0, 1.0
        for j in range(1, n - 1):
            known = explicit / 2 * (old[i - 1, j] + old[i + 1, j]) + (1 - explicit) * old[i, j]
            pivot = side * p[i, j - 1] + middle
            p[i, j] = -side / pivot
            q[i, j] = (known - side * q[i, j - 1]) / pivot
        new[i, n - 1] = 1.0
        for j in range(n - 2, 0, -1):
            new[i, j] = p[i, j] * new[i, j + 1] + q[i, j]


def adi(steps, u, v):
    p, q = np.zeros_like(u), np.zeros_like(u)
    rate = len(u) ** 2 / steps
    for _ in range(steps):
        implicit_sweep(u.T, v.T, p, q, 2 * rate, rate)
        implicit_sweep(v, u, p, q, rate, 2 * rate)


def fdtd_2d(ex, ey, hz, source):
    nx, ny = hz.shape
    for t in range(len(source)):
        for j in range(ny):
            ey[0, j] = source[t]
        for i in range(1, nx):
            for j in range(ny):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(nx):
            for j in range(1, ny):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(nx - 1):
            for j in range(ny - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


def heat_step(A, B):
    for i in range(1, A.shape[0] - 1):
        for j in range(1, A.shape[1] - 1):
            for k in range(1, A.shape[2] - 1):
                around = A[i + 1, j, k] + A[i - 1, j, k] + A[i, j + 1, k] + A[i, j - 1, k]
                around += A[i, j, k + 1] + A[i, j, k - 1]
                B[i, j, k] = A[i, j, k] + 0.125 * (around - 6 * A[i, j, k])


def heat_3d(steps, A, B):
    for _ in range(steps):
        heat_step(A, B)
        heat_step(B, A)


def jacobi_1d(steps, A, B):
    for _ in range(steps):
        for i in range(1, len(A) - 1):
            B[i] = 0.33333 * (A[i - 1] + A[i] + A[i + 1])
        for i in range(1, len(A) - 1):
            A[i] = 0.33333 * (B[i - 1] + B[i] + B[i + 1])


def jacobi_step(A, B):
    for i in range(1, A.shape[0] - 1):
        for j in range(1, A.shape[1] - 1):
            B[i, j] = 0.2 * (A[i, j] + A[i, j - 1] + A[i, j + 1] + A[i + 1, j] + A[i - 1, j])


def jacobi_2d(steps, A, B):
    for _ in range(steps):
        jacobi_step(A, B)
        jacobi_step(B, A)


def seidel_2d(steps, A):
    for _ in range(steps):
        for i in range(1, A.shape[0] - 1):
            for j in range(1, A.shape[1] - 1):
                total = 0.0
                for di in range(-1, 2):
                    for dj in range(-1, 2):
                        total += A[i + di, j + dj]
                A[i, j] = total / 9


def _arguments(*kinds):
    """A number stands for itself, a string for an array: n and m are sizes, P positive definite."""

    def make(n, rng):
        def one(kind):
            if not isinstance(kind, str):
                return kind(n, rng) if callable(kind) else kind
            if kind == "P":
                root = rng.random((n, n))
                return root @ root.T + n * np.eye(n)
            return rng.random([{"n": n, "m": n + 3, "s": max(n // 6, 3)}[axis] for axis in kind])

        return tuple(map(one, kinds))

    return make


def _integers(limit, rank):
    return lambda n, rng: rng.integers(0, limit, (n,) * rank, np.int32)


CASES = {
    "covariance": (covariance, _arguments("mn", "nn")),
    "correlation": (correlation, _arguments("mn", "nn")),
    "gemm": (gemm, _arguments(1.5, 1.2, "nm", "nn", "nm")),
    "gemver": (gemver, _arguments(1.5, 1.2, "nn", *"nnnnnnnn")),
    "gesummv": (gesummv, _arguments(1.5, 1.2, "nn", "nn", "n", "n")),
    "symm": (symm, _arguments(1.5, 1.2, "nm", "nn", "nm")),
    "syrk": (syrk, _arguments(1.5, 1.2, "nn", "nm")),
    "syr2k": (syr2k, _arguments(1.5, 1.2, "nn", "nm", "nm")),
    "trmm": (trmm, _arguments(1.5, "nn", "nm")),
    "2mm": (two_mm, _arguments(1.5, 1.2, "nm", "mn", "nm", "nm")),
    "3mm": (three_mm, _arguments("nm", "mn", "nm", "mn")),
    "atax": (atax, _arguments("nm", "m", "m")),
    "bicg": (bicg, _arguments("nm", "m", "n", "m", "n")),
    "doitgen": (doitgen, _arguments("ssn", "nn", "n")),
    "mvt": (mvt, _arguments("n", "n", "n", "n", "nn")),
    "cholesky": (cholesky, _arguments("P")),
    "durbin": (
        durbin,
        _arguments(lambda n, rng: 0.6 ** np.arange(1, n + 1) * rng.uniform(0.9, 1, n), "n"),
    ),
    "gramschmidt": (gramschmidt, _arguments("mn", "nn", "mn")),
    "lu": (lu, _arguments("P")),
    "ludcmp": (ludcmp, _arguments("P", "n", "n", "n")),
    "trisolv": (trisolv, _arguments("P", "n", "n")),
    "deriche": (deriche, _arguments(0.25, "nm", "nm")),
    "floyd-warshall": (floyd_warshall, _arguments(_integers(100, 2))),
    "nussinov": (nussinov, _arguments(_integers(4, 1), _integers(1, 2))),
    "adi": (adi, _arguments(3, "nn", "nn")),
    "fdtd-2d": (fdtd_2d, _arguments("nm", "nm", "nm", "s")),
    "heat-3d": (heat_3d, _arguments(3, "ssn", "ssn")),
    "jacobi-1d": (jacobi_1d, _arguments(5, "n", "n")),
    "jacobi-2d": (jacobi_2d, _arguments(3, "nm", "nm")),
    "seidel-2d": (seidel_2d, _arguments(3, "nm")),
}
