import numpy as np
import pytest
from oracle import check, check_raises

import tornado_py as tp

RNG = np.random.default_rng(5)
DTYPES = ["f4", "u1"]


def sample(dtype, *shape):
    return RNG.uniform(0, 40, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_reductions_along_an_axis(dtype):
    def along(a):
        return (
            (a.sum(axis=0), np.sum(a * 1.5, 1), a.mean(axis=-1), np.linalg.norm(a, axis=2)),
            (a.min(axis=1), np.argmax(a, axis=0), (a > 20).any(axis=2), a[0, 0].max(axis=0)),
        )

    check(along, "cpu", sample(dtype, 5, 19, 3))


def test_the_nearest_centres_by_broadcasting(device):
    def nearest(points, centres):
        return ((points[:, None] - centres[None]) ** 2).sum(axis=2).argmin(axis=1)

    check(nearest, device, sample("f8", 70, 9), sample("f8", 11, 9))


@pytest.mark.parametrize("dtype", DTYPES)
def test_statistics_and_sorting(dtype):
    def summary(a, b):
        spread = a.var(), np.std(a, ddof=1), np.median(a), np.median(b[1:]), np.trace(a)
        places = np.searchsorted(np.sort(b), b[3]), np.searchsorted(np.sort(b), b[3], side="right")
        a[:2].sort()
        return spread, places, a.cumsum(), np.diff(a), np.sort(b), int(np.count_nonzero(a > 9))

    check(summary, "cpu", sample(dtype, 6, 7), sample(dtype, 300))


def test_nan_sorts_last_and_spoils_a_median():
    def ordered(a):
        return np.sort(a), np.median(a), np.median(a[:0]), np.searchsorted(np.sort(a), np.nan)

    check(ordered, "cpu", np.array([3, np.nan, -1, np.inf, 2]))


def test_a_median_filter(device):
    def filtered(image, out):
        for y in tp.prange(1, image.shape[0] - 1):
            for x in tp.prange(1, image.shape[1] - 1):
                out[y, x] = np.median(image[y - 1 : y + 2, x - 1 : x + 2])

    check(filtered, device, sample("f4", 5, 40), np.zeros((5, 40), "f4"))


@pytest.mark.parametrize("arguments", [(0, 1, 7), (2.5, -1.0, 1), (np.float32(1), 3, 5), (0, 1, 0)])
def test_linspace(arguments):
    def spaced(start, stop, count):
        return np.linspace(start, stop, count)

    check(spaced, "cpu", *arguments)


def test_small_linear_systems_in_a_parallel_loop(device):
    def solved(a, b, x, inverses, determinants):
        for i in tp.prange(len(a)):
            x[i] = np.linalg.solve(a[i], b[i])
            inverses[i] = np.linalg.inv(a[i])
            determinants[i] = np.linalg.det(a[i])

    a, b = RNG.normal(size=(20, 3, 3)).astype("f4"), sample("f4", 20, 3)
    check(solved, device, a, b, b * 0, a * 0, np.zeros(20), tolerance=1e-6)
    assert "parallel" in tp.task(solved).explain(a, b, b * 0, a * 0, np.zeros(20)).splitlines()[2]


def test_a_singular_matrix_is_an_error_at_the_users_line():
    def invert(a):
        return np.linalg.inv(a)

    check(invert, "cpu", RNG.integers(-9, 9, (30, 30)), tolerance=1e-9)
    error = check_raises(np.linalg.LinAlgError, invert, "cpu", np.ones((5, 5)))
    assert "return np.linalg.inv(a)" in error.__notes__[0]
    check_raises(np.linalg.LinAlgError, invert, "cpu", np.ones((5, 6)))


def test_other_shapes():
    def shaped(a, n):
        grid = np.arange(12).reshape(3, 4)
        grid[1] = 0
        own = a * 2
        return (
            a.T.ravel() + 1,
            a.reshape(-1, n).sum(axis=1),
            a.flatten(),
            grid,
            own.reshape((n, -1)),
        )

    check(shaped, "cpu", sample("i4", 6, 10), 4)
    check_raises(ValueError, shaped, "cpu", sample("i4", 6, 10), 7)
    check_raises(ValueError, shaped, "cpu", sample("i4", 6, 10), -1)


def writes_the_copy(a):
    a.ravel()[0] = 1


def writes_the_original(a):
    flat = a.reshape(-1)
    a[0, 0] = 1
    return flat[0]


def returns_a_view_of_an_argument(a):
    return a.ravel()


@pytest.mark.parametrize(
    "function", [writes_the_copy, writes_the_original, returns_a_view_of_an_argument]
)
def test_a_reshaped_array_never_silently_parts_from_its_original(function):
    with pytest.raises(tp.CompileError, match="Reshape it outside"):
        tp.task(function)(np.zeros((2, 2)))


def test_complex_numbers(device):
    def escape_times(out):
        for y in tp.prange(out.shape[0]):
            for x in range(out.shape[1]):
                c, z, count = complex(x / 16 - 2, y / 4 - 1), 0j, 0
                while count < 9 and abs(z) <= 2.01:
                    z, count = z * z + c, count + 1
                out[y, x] = count

    def algebra(a, b):
        z, w = complex(a, b), b - 3j * a
        return (
            z / w,
            w / z,
            2 / z,
            (-z).conjugate() ** 5,
            z.real - w.imag,
            z == w,
            z != a,
            np.abs(z),
        )

    def rooted(x):
        return np.sqrt(complex(x, 1))

    with pytest.raises(tp.CompileError, match="does not take complex numbers"):
        tp.task(rooted)(1.0)
    check(escape_times, device, np.zeros((8, 40), "i4"))
    got, expected = tp.task(algebra).on(device)(1.5, -4), algebra(1.5, -4)
    assert list(map(type, got)) == list(map(type, expected))
    assert got == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "i8"])
def test_counting_bits(device, dtype):
    def counted(a, out):
        for i in tp.prange(len(a)):
            out[i] = a[i].bit_count() + (-i).bit_count()
        return np.bitwise_count(a)

    info = np.iinfo(dtype)
    a = np.r_[RNG.integers(info.min, info.max, 70, dtype), np.array([info.min, info.max], dtype)]
    check(counted, device, a, np.zeros(72, "i4"))


def test_resampling_particles(device):
    def resample(particles, weights, draws):
        return particles[np.searchsorted(np.cumsum(weights), draws * weights.sum())]

    check(resample, device, sample("f8", 60, 3), sample("f8", 60), RNG.random(45))


def test_a_stable_argsort():
    def ranks(a):
        return np.argsort(a, kind="stable"), a[:9].argsort(kind="mergesort")

    check(ranks, "cpu", np.where(sample("f4", 300) < 2, np.nan, sample("u1", 300)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_building_matrices(dtype):
    def built(a, v):
        joined = np.hstack((a, a[:, :1] * 0.5)), np.vstack([a, v]), np.hstack((v, 1.5, v[:2]))
        joined += (np.concatenate((a, a[::-1]), axis=-1), np.concatenate([v, a[0]]))
        return joined, np.diag(v), np.diag(a), np.eye(2, 3), np.array([0.5] * 3)

    check(built, "cpu", sample(dtype, 3, 30), sample(dtype, 30))
    check_raises(ValueError, lambda a: np.vstack((a, a.T)), "cpu", sample(dtype, 3, 30))


def test_cholesky():
    def factor(a):
        return np.linalg.cholesky(a)

    a = sample("f8", 6, 9)
    check(factor, "cpu", a @ a.T, tolerance=1e-10)
    check_raises(np.linalg.LinAlgError, factor, "cpu", -a @ a.T)


def test_outputs_in_place(device):
    def limited(a, b):
        np.clip(a, 5, 30, a)
        np.add(a[:-1], b[1:], out=a[1:])
        np.sqrt(np.multiply(b, 2, b), out=b)

    check(limited, device, sample("f4", 200), sample("f8", 200))
