"""Random kernels in the shapes that particular passes look for, which chance would rarely give.

All values are small integers, so results must equal CPython's in any order of summation.
"""

import numpy as np
from hypothesis import strategies as st
from random_kernels import Case


def product_case(random):
    """Matrix products and distances, for packed rows and register tiles."""
    pick, dtype = random.choice, random.choice(["i4", "i8", "f4", "f8"])
    rows, columns, depth = pick([3, 9, 65, 70]), pick([1, 3, 6, 19, 34]), pick([0, 5, 17, 35])
    k = pick(["k", "k", "k", "k - 2", "depth - 1 - k", "k // 2", "k + skew"])
    left, right = pick([f"a[i, {k}]", f"a[i - 1, {k}]", f"a[{k}, i]"]), pick(["b[j, k]", "b[k, j]"])
    term = pick([f"{left} * {right}", f"abs({left} - {right})", f"{left} * {right} + a[i, 0]"])
    i, j = (
        f"for i in {pick(['range', 'tp.prange'])}({pick(['', '1, '])}rows):",
        "for j in range(n):",
    )
    along = f"for k in range({pick(['depth', 'depth', '1, depth', '20', 'j'])}):"
    total = pick([f"s += {term}", f"s += {term}", f"s = max(s, {term})"])
    finish = pick(["c[i, j] = s", "c[j, i] = s", "c[i, j] += s", "c[i, 0] += s", "c[0, j] += s"])
    nearest = ["if s < best:", " best, c[i, 0] = s, j", *[" break"] * pick([0, 0, 1])]
    lines = pick(
        [
            [i, f" {j}", "  s = zero", f"  {along}", f"   {total}", f"  {finish}"],
            [i, " best = zero + 999", f" {j}", "  s = zero", f"  {along}", f"   {total}"]
            + [f"  {line}" for line in nearest],
            [i, " j = 0", f" {along}", f"  {j}", f"   c[{pick(['i', 'i', '0'])}, j] += {term}"],
            [i, " s, j = zero, 1", f" {along}", f"  {total}", f" {finish}"],
        ]
    )
    rng, side = np.random.default_rng(0), pick([72, 72, 72, 72, 34])
    a, b, c = (rng.integers(-9, 9, (size, size)).astype(dtype)[:] for size in (side, 72, 72))
    header = "def kernel(a, b, c, zero, rows, n, depth, skew):"
    output = a[:] if random.random() < 0.08 and dtype[0] == "i" and "*" not in term else c
    args = a, b, output, a.dtype.type(0), rows, columns, depth, pick([-1, 1, 60])
    return Case("\n ".join([header, *lines]) + "\n", args)


def border_case(random):
    """Borders that are written as branches, and stores on both sides of a branch."""
    pick = random.choice
    low = pick(["xx < 0", "0 > xx", "xx <= -1", "not xx >= 0", "xx < 2", "x < 1"])
    high = pick(["xx >= w", "xx > w - 1", "w <= xx", "xx > w - 3", "xx > 70", "xx >= n", "xx > 9"])
    lines = [
        f"def kernel(a, out, n, r):\n w = a.shape[1]\n for y in tp.prange({pick([1, 3])}):",
        "  for x in tp.prange(w):\n   s = 0",
        f"   for d in range({pick(['-2, 3', '-r, r + 1', '1', '-20, 0'])}):",
        f"    xx = {pick(['x + d', 'x + d', 'x - d + 1', 'abs(x + d)', '2 * x + d', 'x + r'])}",
        f"    if {low}: xx = {pick(['-xx', '-xx - 1', 'xx + w', '0', 'w - 1'])}",
        f"    {pick(['if', 'elif'])} {high}: xx = {pick(['2 * w - 2 - xx', 'xx - w', '0'])}",
        "    s += int(a[y, xx])",
    ]

    def store():
        place = f"out[y, x, {pick([0, 1, 1, 2])}]"
        return f"{place} = {pick(['s', 'x', 's + a[y, x]', 'out[y, x, 1] + 1', 'a[y, n]'])}"

    def branch(indent, depth):
        tests = ["s % 3 == 0", "x > n", "a[y, x] > 4", "x % 2 == 0", "y == 1", "a[y, x - 1] < 7"]
        test = pick([" and ", " or "]).join(random.sample(tests, pick([1, 1, 2, 3])))
        shared = [store() for _ in range(pick([0, 1, 2]))]
        for opening in [f"if {test}:", "else:"][: pick([1, 2, 2])]:
            lines.append(indent + opening)
            lines.append(f"{indent} {pick(['pass', 's += 1', 's = s * 2 + x', store()])}")
            if depth and random.random() < 0.6:
                branch(indent + " ", depth - 1)
            lines.extend(f"{indent} {line}" for line in shared)

    branch("   ", 2)
    lines.append("   out[y, x, 2] += s")
    rng, width = np.random.default_rng(0), pick([5, 24, 47, 100])
    arrays = rng.integers(0, 9, (3, width), "i4"), rng.integers(0, 9, (3, width, 3), "i4")
    return Case("\n".join(lines) + "\n", (*(a[:] for a in arrays), pick([0, 4, 20]), pick([0, 3])))


def hash_case(random):
    """Python ints that a mask or a condition keeps within 32 bits."""
    pick = random.choice

    def masked(text):
        return f"({text}) & {pick(['0xFFFFFFFF', '0xFFFFFFFF', '0x7FFFFFFF', '0xFFFF'])}"

    steps = [
        lambda: f"s ^= {masked(f's << {pick([1, 5, 13, 24])}')}",
        lambda: f"s ^= s >> {pick([1, 17, 31, 32])}",
        lambda: f"s = {masked(f's * {pick([3, 1664525, 2**29 + 11])} + {pick([1, 2**31, -5])}')}",
        lambda: f"s = {masked(pick(['s - t', '-s', 's + t', 's * 9 ^ t * 5', '~s', 's + a[i]']))}",
        lambda: f"t = {pick(['min(s, t)', 'max(s, t)', 's % 1000', 's // 7', '(s + t) // 2'])}",
        lambda: f"t = {pick(['s if s > t else t >> 1', 'abs(t - s)', 's % (t + 1)', 's | t'])}",
        lambda: f"total += {pick(['s / 4', 's > 2**31', 's == t', 'float(t)', 'a[s % len(a)]'])}",
    ]
    loop = pick(["for _ in range(20):", "for _ in range(n):", "while count < 7 and s != 5:"])
    lines = [
        "def kernel(a, out, n):\n for i in tp.prange(len(a)):",
        f"  s, t, total, count = {masked('i * 2654435761')}, {pick(['0', 'i', 'n'])}, 0.0, 0",
        f"  {loop}\n   count += 1",
        *(f"   {pick(steps)()}" for _ in range(pick([2, 4, 6]))),
        "  out[0, i], out[1, i], out[2, i], out[3, i] = s, t, int(total), count",
    ]
    a = np.random.default_rng(0).integers(0, 2**31, 70)
    return Case("\n".join(lines) + "\n", (a[:], np.zeros((4, 70), "i8")[:], pick([0, 3, 25])))


def flat_case(random):
    """One loop over all pixels, and floats that are known to be small."""
    pick = random.choice
    level = pick(["float(a[i])", "a[i] * 0.25", "x / 4", "a[i] - 128.0", "math.sqrt(a[i] * 1.0)"])
    for _ in range(pick([0, 1, 3])):
        forms = ["{} * -3.5", "{} + y", "abs({})", "min({}, 9.5)", "{} * 2.0**20", "np.floor({})"]
        level = "(" + pick([*forms, "{} / -0.5", "{} if x > 3 else -7.0"]).format(level) + ")"
    split = ["y, x = divmod(i, w)", "y = i // w; x = i - y * w", "y = i // (2 * w); x = i % w"]
    lines = [
        "def kernel(a, out, w, h):\n total, top = 0, 0",
        f" for i in tp.prange({pick(['w * h', 'w * h', '5, w * h - 3', 'len(a)', 'w, h'])}):",
        f"  {pick([*split, 'y, x = i // 20, i % 20'])}",
        f"  v = int(a[{pick(['y * w + x', 'y * w + min(x + 1, w - 1)', 'x', 'i - 1', 'y'])}])",
        f"  v += {pick(['int', 'math.floor', 'round'])}({level})",
        f"  {pick(['out[i] = v', 'out[y * w + x] = v + y', 'out[x] += v', 'out[i] = v & 255'])}",
        f"  {pick(['pass', 'total += v * x', 'top = max(top, v - y)', 'total += v.bit_count()'])}",
        " return total, top",
    ]
    a = np.random.default_rng(0).integers(0, 256, 500, "u1")
    sizes = pick([(20, 25), (37, 13), (16, 9), (3, 100), (100, 5), (-20, -9), (20, 26), (20, 0)])
    return Case("\n".join(lines) + "\n", (a[:], np.zeros(500, pick(["i8", "i4", "i2"]))[:], *sizes))


IDIOMS = product_case, border_case, hash_case, flat_case


def random_idioms():
    return st.builds(
        lambda idiom, random: idiom(random),
        st.sampled_from(IDIOMS),
        st.randoms(use_true_random=True),
    )
