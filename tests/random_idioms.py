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


def ordered_case(random):
    """Loops in which only some of the work has to wait for earlier iterations."""
    pick = random.choice
    free = [
        "u = int(a[i]) * 3 + i * i % 7",
        "u = int(a[i - 1] * 0.5 + a[n]) // 3",
        "v = sum((a[i] - k) ** 2 for k in (1, 2, 3)) + table[u % max(len(table), 1)]",
        "v = table[min(max(u, 0), len(table) - 1)] * u - a[i // 2]",
        "v = table[i]",
        "for k in range(n): v += a[k] * u",
        "while u > 9: u //= 3",
        "if u % 3 == 1: continue",
    ]
    ordered = [
        "out[count] = v; count += 1",
        "total = total * 3 % 1000 + u; out[i] = total",
        "if v < out[u % 9]: out[u % 9] = v",
        "u = out[i] + u",
        "out[i] = u + v",
        "v += out[i - 1] % 5",
        "if count % 2: v = table[u % 4]; count += 3",
        "assert i <= count + 400",
        "total += table[count % 5]",
        "u, total = total % 50, u",
    ]

    def statements(indent, depth):
        for _ in range(pick([2, 3, 4])):
            if depth and random.random() < 0.25:
                yield f"{indent}if {pick(['u % 4', 'a[i] > 2', 'v > u', 'total % 2', 'i > n'])}:"
                yield from statements(indent + " ", depth - 1)
                if random.random() < 0.4:
                    yield f"{indent}else:"
                    yield from statements(indent + " ", depth - 1)
            else:
                yield indent + pick(pick([free, free, ordered]))

    lines = [
        "def kernel(a, table, out, n, m):\n count = total = 0",
        f" for i in range({pick(['len(a)', '1, len(a)', 'n, m', '-5, m', 'm - 1, -1, -1'])}):",
        f"  v = 1; {free[0]}",
        *statements("  ", 2),
        f"  {pick(ordered[:3])}",
        " return count, int(total)",
    ]
    rng, length = np.random.default_rng(0), pick([7, 100, 256, 300, 530])
    a, table = rng.integers(0, 9, length, pick(["i4", "i8"])), rng.integers(0, 9, pick([600, 5, 0]))
    args = a[:], table[:], np.full(2000, 20)[:], pick([0, 3, 20]), pick([0, length, length + 1])
    return Case("\n".join(lines) + "\n", args)


def search_case(random):
    """Searches for the best value and its place, with ties, and loops that only look like one."""
    pick, dtype = random.choice, random.choice(["i4", "f4", "f8"])
    sign, function = pick([("<", "min"), (">", "max")])
    test = pick([f"d {sign} best"] * 4 + [f"d {sign}= best", f"not d {sign} best"])
    test = pick([test, test, f"x % 3 and {test}", f"{test} and d != 7", f"at != 4 and {test}"])
    record = pick(["x", "x", "y * 1000 + x", "int(table[x])", "at + 1", "int(best > 3) + x"])
    steps = [f"if {test}:", f" at = {record}", f" best = {pick(['d'] * 6 + ['d + one', 'best'])}"]
    steps += pick([[], [], [" other = y"], [" other = at"], ["other += 1"], ["else: other = x"]])
    steps += pick([[]] * 5 + [[f"best = {function}(best, a[0, x])"], steps])
    if random.random() < 0.3:
        steps = [f"if {pick(['d != 2', 'x > n', 'other < 2'])}:", *(f" {s}" for s in steps)]
    across = f"for x in range({pick(['a.shape[1]', '1, a.shape[1]', 'n, a.shape[1]', 'y', '3'])}):"
    lines = [
        "def kernel(a, table, one, n):",
        f" best, at, other = {pick(['a[0, 0]', 'one * 5', 'one * 999', '-one'])}, -1, -1",
        f" for y in range({pick(['len(a)', 'len(a)', '1', 'n'])}):",
        f"  {across}",
        f"   d = {pick(['a[y, x]', 'abs(a[y, x] - a[0, x - 1])', 'a[y, x] * a[y // 2, x // 2]'])}",
        *(f"   {step}" for step in steps),
        " return best, at, other",
    ]
    rng, shape = np.random.default_rng(pick(range(9))), pick([(1, 700), (150, 5), (9, 70), (2, 9)])
    a = rng.integers(0, pick([9, 900]), shape).astype(dtype)
    if dtype != "i4":
        a[rng.random(shape) < 0.2] = pick([np.nan, -0.0, np.inf])
    args = a[:], np.arange(pick([700, 700, 60]))[:], a.dtype.type(1), pick([0, 2, 20])
    return Case("\n".join(lines) + "\n", args)


def halves_case(random):
    """Indices that move on every second iteration, as for upsampling."""
    pick, channels = random.choice, random.choice([1, 2, 3, 4, 5])
    half = pick(["x // 2", "x >> 1", "(x + n) // 2", "(x - 3) >> 1", "x // 3", "min(x // 2, 9)"])
    items = [f"a[y // 2, {half}, {pick([0, channels - 1, -1, 'n'])}]", f"flat[{half}]"]
    lines = [
        "def kernel(a, flat, out, n):\n for y in tp.prange(len(out)):",
        f"  for x in tp.prange({pick(['', '1, ', 'n, '])}out.shape[1]):",
        f"   if {pick(['True', 'True', 'x < 61', 'flat[y] > x % 5', 'x % 4 == 1'])}:",
        f"    out[y, x] {pick(['=', '+='])} int({pick(items)}) + 2 * int({pick(items)})",
    ]
    rng, dtype = np.random.default_rng(0), pick(["u1", "i2", "f4", "f8", "?"])
    width, length = pick([33, 64, 75]), pick([31, 32, 38, 60])
    a, flat = (rng.integers(0, 9, shape).astype(dtype) for shape in ((2, length, channels), length))
    out = np.zeros((3, width), pick(["i4", "i2"]))
    return Case("\n".join(lines) + "\n", (a[:], flat[:], out[:], pick([0, 1, -1, 4])))


def bytes_case(random):
    """Work that fits in bytes throughout, and pixels that are interleaved in a flat array."""
    pick, channels = random.choice, random.choice([1, 1, 2, 3, 4])

    def value(depth):
        if not depth:
            return pick(["int(a[i])", "int(a[i + 1])", "int(a[i + 2])", "200", "7", "n & 255"])
        forms = [
            "min({}, {})",
            "max({}, {})",
            "{} ^ {}",
            "({} & 127) + ({} >> 1)",
            "255 - ({} | {})",
        ]
        forms += ["({} >= {}) << 7", "{} if {} > n else 130", "{} // ({} | 1)", "{} % 9 + ({} & 3)"]
        return "(" + pick([*forms, "int(a[{}]) & {}"]).format(*map(value, [depth - 1] * 2)) + ")"

    places = random.sample(range(channels), pick([channels, channels, max(channels - 1, 1)]))
    lines = [
        "def kernel(a, out, n):\n top = 0\n for i in tp.prange(len(a) - 2):",
        f"  if {pick(['True', 'True', f'{value(1)} < {value(0)}'])}:",
        *(
            f"   out[{channels} * i + {k} + {pick('1111n')}] = {value(pick([1, 2]))}"
            for k in places
        ),
        f"   {pick(['pass', 'pass', f'top = max(top, {value(1)})'])}",
        " return top",
    ]
    a = np.random.default_rng(0).integers(0, 256, pick([256, 301]), "u1")
    out = np.zeros(1500, pick(["u1", "u1", "i2", "f4"]))
    return Case("\n".join(lines) + "\n", (a[:], out[:], pick([1, 1, 131, -1])))


def recurrence_case(random):
    """Rows in which each element follows from the one before, some in arrays of their own."""
    pick = random.choice
    own = pick(["out[y]", "out[y]", "out[:, y]", "np.zeros(w + y % 3, out.dtype)", "np.arange(w)"])
    steps, before = pick([("1, w", "x - 1"), ("w", "x - 1"), ("w - 2, -1, -1", "x + 1")])
    before = f"row[{pick([before, before, before, 'x', 'n', 'x - 2'])}]"
    write = [f"row[x] = ({before} + a[y, x]) % 50", f"row[x] += {before} % 7"]
    write += [f"row[x] = min({before} + 1, row[x] + a[y, x])", f"row[n] = {before} // 2 + x"]
    others = ["pass", "pass", "row[0] = 3", "if a[y, x] == 4: continue", "if x > n + 20: break"]
    lines = [
        "def kernel(a, out, w, n):\n for y in tp.prange(len(a)):",
        f"  row = {own}\n  for x in range({steps}):",
        *(f"   {line}" for line in random.sample([pick(write), pick(others)], 2)),
        "  a[y, 0] = row.sum() % (n + 2**33) + (int(row[-1]) - 9) * 2**31 // (n + 5) % 1000",
    ]
    rng = np.random.default_rng(0)
    a, out = rng.integers(0, 9, (40, 40)), rng.integers(0, 9, (40, 40), pick(["i4", "i8"]))
    args = a[:], out[:], pick([1, 2, 33, 40, 41]), pick([0, 1, -1])
    return Case("\n".join(lines) + "\n", args)


IDIOMS = (
    *(product_case, border_case, hash_case, flat_case, ordered_case, search_case, halves_case),
    *(bytes_case, recurrence_case),
)


def random_idioms():
    return st.builds(
        lambda idiom, random: idiom(random),
        st.sampled_from(IDIOMS),
        st.randoms(use_true_random=True),
    )
