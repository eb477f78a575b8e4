"""A Hypothesis strategy for random kernels, with arguments.

The kernels stay clear of the documented departures from CPython, so results must be equal bit for
bit: every variable keeps one type, Python ints stay small, and floats are rounded to quarters
before they are multiplied or summed, which makes fusing and reordering exact.
"""

import linecache
import math
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

import tornado_py as tp

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float32", "float64"]
LENGTHS = [0, 1, 3, 7, 8, 9, 15, 16, 17, 19, 31, 32, 33, 35, 47, 63, 64, 65, 70, 130]
PRELUDE = """
def quarter(x):
    return np.floor(np.minimum(np.maximum(x, -60), 60) * 4) / 4

def first_above(a, start, limit):
    for j in range(start % 5, min(len(a), start % 5 + 4)):
        if a[j] > limit:
            return j
    return -1

def ordered(x, y):
    if x < y:
        return x, y
    return y, x
"""


@dataclass
class Case:
    source: str
    args: tuple = field(repr=False)

    def function(self):
        name = f"<random kernel {hash(self.source)}>"
        text = PRELUDE + self.source
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        scope = {"np": np, "math": math, "tp": tp}
        exec(compile(text, name, "exec"), scope)
        return scope["kernel"]

    def __repr__(self):
        layouts = [(a.dtype.name, a.shape, a.strides) for a in self.args if np.ndim(a)]
        return f"{self.source}\n# {layouts} {[a for a in self.args if not np.ndim(a)]}"


class Writer:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.lines = []
        self.loop = self.pick(["tp.prange", "range"])
        palette = [self.pick(INTEGERS + FLOATS * 3) for _ in range(self.pick([1, 2, 4]))]
        self.arrays = {name: self.pick(palette) for name in ("a", "b", "m", "out", "grid")}
        self.arrays["hist"] = self.pick(["int32", "int64", "float32", "float64"])
        self.kinds = [*palette, "int", "int"]
        self.variables = {}
        self.counters = []
        self.two_axes = self.chance(0.4)
        self.tangled = self.chance(0.2)  # iterations may depend on each other
        self.risky = self.chance(0.1)  # indices may be out of range
        self.local = None

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, depth, text):
        self.lines.append("    " * depth + text)

    def index(self, size="n"):
        small, data = self.random.randint(-3, 3), self.integer(1)
        near = f"i + {self.pick([small, *self.counters])}"
        options = [
            "i",
            "i",
            f"min(max({near}, 0), {size} - 1)",
            f"({near}) % {size}",
            f"{data} % {size}",
            f"{size} - 1 - i",
            "-1 - i",
            "i - 1",
            "i // 2",
            "0",
        ]
        return self.pick([near, data, "2 * i"] if self.risky and self.chance(0.3) else options)

    def load(self, kind):
        name = self.pick(
            [name for name in ("a", "b", "m", "out") if self.arrays[name] == kind] or [None]
        )
        if name == "m":
            rows = ["y", "y - 1", "min(y + 1, h - 1)"] if self.two_axes else ["0", "-1"]
            return f"m[{self.pick([*rows, f'{self.integer(0)} % h'])}, {self.index()}]"
        if name == "out":
            return f"out[{self.own_index()}]" if self.tangled or not self.two_axes else None
        if name == "b" and self.chance(0.3):
            first = self.pick(
                [
                    f"{self.integer(1)} % n",
                    f"{self.integer(0)} % n - 2",
                    "i + int(np.int32(k))",
                    "i + np.int32(k)",
                ]
            )
            return f"min(b[{first}], max(b[{first} + 1], b[{first} + {self.pick([-1, 2, 3])}]))"
        if name == "b" and self.chance(0.3):
            return f"b[{self.pick([2, 3])} * i + {self.pick([0, 1])}]"
        return name and f"{name}[{self.index()}]"

    def own_index(self):
        """Into an array that is written. `prange` would trust one that comes from data."""
        if not self.tangled:
            return "i"
        options = ["i", "i - 1", "(i + 1) % n", "i // 2", "n - 1 - i", "0", "min(i + k % 3, n - 1)"]
        return self.index() if self.loop == "range" else self.pick(options)

    def leaf(self, kind):
        names = [name for name, held in self.variables.items() if held == kind]
        if names and self.chance(0.6):
            return self.pick(names)
        if kind == "int":
            return self.pick(["i", "i", "k", "n", *self.counters, str(self.random.randint(-9, 40))])
        if self.local == kind and self.chance(0.3):
            return f"local[{self.pick(['0', '2', f'{self.integer(0)} % 3'])}]"
        return self.load(kind) or self.convert(kind, self.leaf("int"), "int")

    def convert(self, kind, text, source):
        if kind in FLOATS:
            return f"quarter(np.{kind}({text}))"
        if source in FLOATS:
            text = f"{self.pick(['int', 'round', 'math.floor', 'math.ceil'])}(quarter({text}))"
        elif source != "int":
            return f"int(np.int16({text}))" if kind == "int" else f"np.{kind}({text})"
        return f"(({text}) % 2001 - 1000)" if kind == "int" else f"np.{kind}(np.int64({text}))"

    def integer(self, depth):
        return self.value("int", depth)

    def value(self, kind, depth):
        """An expression of exactly this kind, which is small if it is a float or a Python int."""
        if depth <= 0 or self.chance(0.15):
            return self.leaf(kind)
        x, y = self.value(kind, depth - 1), self.value(kind, depth - 1)
        form = self.random.randrange(8)
        if form == 0:
            return f"({x} if {self.condition(depth - 1)} else {y})"
        if form == 1:
            return self.pick([f"min({x}, {y})", f"max({x}, {y})", f"ordered({x}, {y})[1]"])
        if form == 2:
            source = self.pick(self.kinds)
            return self.convert(kind, self.value(source, depth - 1), source)
        if form == 3 and kind != "int":
            source = self.pick([other for other in self.kinds if other != "int"])
            mixed = np.result_type(kind, source).name
            if mixed not in FLOATS or {kind, source} <= {*FLOATS, *INTEGERS[:4]}:
                text = f"({x} {self.pick('+-*')} {self.value(source, depth - 1)})"
                return self.convert(kind, text, mixed)
        if kind in FLOATS:
            return "quarter({})".format(
                self.pick(
                    [
                        f"{x} + {y}",
                        f"{x} * {y} - {self.leaf(kind)}",
                        f"{x} / (abs({y}) + 1)",
                        f"-{x}",
                        f"{x} * 0.5",
                        f"np.sqrt(abs({x}))",
                        f"{x} // 1.5",
                        f"{x} % -2.5",
                        f"{x} ** 2",
                        f"np.fmax({x}, {y})",
                        f"{x} + {self.leaf('int')}",
                    ]
                )
            )
        divisor = f"({y} or 3)" if kind == "int" else self.pick([y, "3", "8"])
        text = self.pick(
            [
                f"{x} + {y}",
                f"{x} - {y}",
                f"{x} * {y}",
                f"{x} // {divisor}",
                f"{x} % {divisor}",
                f"{x} & {y}",
                f"{x} | {y}",
                f"{x} ^ {y}",
                f"~{x}",
                f"-{x}",
                f"abs({x})",
                f"{x} >> ({y} & 7)",
                f"{x} << ({y} & 7)",
                f"{x} * 5 + 3",
                f"{x} // 4",
                f"({x}) ** 2",
            ]
        )
        if kind == "int" and self.chance(0.1):
            text = f"first_above(a, {x}, {self.leaf(self.arrays['a'])})"
        grows = any(sign in text for sign in ("*", "<<"))
        return self.convert(kind, text, kind) if kind == "int" and grows else f"({text})"

    def condition(self, depth):
        if depth > 0 and self.chance(0.3):
            pair = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(["({} and {})", "({} or {})", "(not {} or {})"]).format(*pair)
        if self.chance(0.25):
            return self.pick(
                ["(i % 3 == 1)", "(k > 2)", "(i > 0)", "(0 < i < n - 1)", "(i + 2 >= n)"]
            )
        x, y = (self.value(self.pick(self.kinds), depth) for _ in range(2))
        return f"({x} {self.pick(['<', '<=', '>', '>=', '==', '!='])} {y})"

    def stored(self, kind):
        value = self.value(kind, 2)
        return self.convert(kind, value, kind) if kind == "int" else value

    def block(self, depth, budget, jumps):
        for _ in range(self.random.randint(1, 3)):
            self.statement(depth, budget, jumps)

    def statement(self, depth, budget, jumps):
        form = self.random.randrange(11 if budget else 7)
        if form < 2:
            name = self.pick(list(self.variables))
            if self.variables[name] == "int" and self.chance(0.5):
                self.emit(depth, f"{name} += {self.pick(['1', '-2', f'{self.integer(1)} % 7'])}")
            else:
                self.emit(depth, f"{name} = {self.stored(self.variables[name])}")
        elif form < 4:
            self.store(depth)
        elif form == 4:
            self.accumulate(depth)
        elif form == 5 and self.local:
            place = self.pick(["0", "1", f"{self.integer(1)} % 3"])
            whole = self.pick(["local = local[::-1].copy()", "local[1:] = local[:-1]"])
            self.emit(
                depth, self.pick([f"local[{place}] = {self.stored(self.local)}"] * 2 + [whole])
            )
        elif form < 7:
            self.emit(depth, f"if {self.condition(1)}:")
            self.emit(depth + 1, self.pick(jumps))
        elif form < 9:
            for keyword in ["if", *["elif"] * self.chance(0.3), *["else"] * self.chance(0.6)]:
                self.emit(
                    depth, "else:" if keyword == "else" else f"{keyword} {self.condition(1)}:"
                )
                self.block(depth + 1, budget - 1, jumps)
        else:
            self.inner_loop(depth, budget, is_while=form == 10)

    def store(self, depth):
        name = "grid" if self.two_axes else "out"
        place = f"y, {self.own_index()}" if self.two_axes else self.own_index()
        kind = self.arrays[name]
        operator = "+=" if kind in INTEGERS and self.chance(0.2) else "="
        self.emit(depth, f"{name}[{place}] {operator} {self.stored(kind)}")

    def accumulate(self, depth):
        bins = self.pick(["0", f"{self.integer(1)} % 5"])
        self.emit(
            depth,
            self.pick(
                [
                    f"total += {self.integer(1)}",
                    f"best = max(best, {self.integer(1)})",
                    f"mass += {self.value(self.mass, 1)}",
                    f"found = found or bool({self.condition(0)})",
                    f"hist[{bins}] += {self.integer(1)} % 9",
                ]
            ),
        )

    def inner_loop(self, depth, budget, is_while):
        name, varying = f"j{depth}", f"{self.integer(1)} % 5"
        if is_while:
            self.emit(depth, f"{name} = {self.pick(['0', varying])}")
            self.emit(depth, f"while {name} < 4 and {self.pick(['True', self.condition(1)])}:")
            self.emit(depth + 1, f"{name} += 1")
        else:
            bounds = [
                "3",
                "-1, 2",
                "k % 4",
                varying,
                f"{varying}, 4",
                "i - 1, i + 2",
                "4, 0, -2",
                "i % 4",
            ]
            self.emit(depth, f"for {name} in range({self.pick(bounds)}):")
        self.counters.append(name)
        self.block(
            depth + 1,
            budget - 1,
            ["break", "continue", *["return 0, 0, mass, found"] * self.tangled],
        )
        self.counters.pop()
        if self.chance(0.15):
            self.emit(depth, "else:")
            self.block(depth + 1, 0, ["pass"])

    def kernel(self):
        self.mass = self.pick(FLOATS)
        self.emit(0, "def kernel(a, b, m, out, grid, hist, k):")
        self.emit(1, "h, n = m.shape")
        self.emit(1, f"total, best, mass, found = 0, -5000, np.{self.mass}(0), False")
        if self.two_axes:
            self.emit(1, f"for y in {self.loop}(h):")
        depth = 2 + self.two_axes
        bounds = self.pick(["n", "n", "n", "1, n - 1", "k % 3, n", "0, n, 2", "n - 1, -1, -1"])
        self.emit(depth - 1, f"for i in {self.pick([self.loop, 'range'])}({bounds}):")
        for number in range(self.random.randint(1, 3)):
            kind = self.pick(self.kinds)
            self.emit(depth, f"v{number} = {self.stored(kind)}")
            self.variables[f"v{number}"] = kind
        if self.chance(0.25):
            kind = self.kinds[0]
            self.emit(depth, f"local = np.array([{', '.join(self.leaf(kind) for _ in range(3))}])")
            self.local = kind
        self.block(depth, 2, ["continue", *["break"] * self.tangled])
        self.store(depth)
        self.emit(1, "return total, best, mass, found")
        return "\n".join(self.lines) + "\n"

    def array(self, name, shape, rng):
        dtype = np.dtype(self.arrays[name])
        step = self.pick([1, 1, 1, 1, 1, 2, 3, -1, -2])
        padded = (*shape[:-1], shape[-1] * abs(step) + self.pick([0, 5]))
        if dtype.kind == "f":
            data = rng.integers(-200, 200, padded) / 4
            if name == "a" and self.chance(0.1):
                data[rng.random(padded) < 0.05] = self.pick([np.nan, np.inf])
        else:
            limits = np.iinfo(dtype)
            data = rng.integers(limits.min, limits.max, padded, dtype, endpoint=True)
            data = np.where(rng.random(padded) < self.pick([0.2, 0.9]), data % 7, data)
        order = "F" if self.chance(0.1) else "C"
        return np.array(data, dtype, order=order)[..., ::step][..., : shape[-1]]

    def case(self):
        source, rng = self.kernel(), np.random.default_rng(self.random.getrandbits(32))
        n = self.pick(LENGTHS + LENGTHS[7:])
        h = self.pick([1, 2, 5] if n > 35 else [3, 9, 17, 33])
        shapes = {
            "a": (n,),
            "b": (3 * n + 1,),
            "m": (h, n),
            "out": (n,),
            "grid": (h, n),
            "hist": (5,),
        }
        arrays = [self.array(name, shape, rng) for name, shape in shapes.items()]
        return Case(source, (*arrays, self.random.randint(-2, 6)))


def random_kernels():
    return st.randoms(use_true_random=True).map(lambda random: Writer(random).case())


def affine_case(random):
    """A loop nest that reads and writes one array, to try the dependence analysis."""
    pick = random.choice

    def index(own, other):
        forms = [own, own, f"{own} + c", f"{own} - 1", f"{own} + 1", f"2 * {own}", f"2 * {own} + 1"]
        forms += [f"{own} + k", f"{own} * k", f"-{own}", f"n - {own}", f"{own} + n", f"{own} // 2"]
        forms += [f"min({own}, 9)", f"max({own} - 2, 0)", f"{own} + {other}", other, "k", "0"]
        return pick(forms).replace("c", str(random.randint(-3, 3)))

    def place():
        if flat:
            row = pick(["i * n", "i * n", "i * (n + 1)", "i * (n - 1)", "i * k", "i * 20", "i"])
            return f"b[{row} + {index('j', 'i')}]"
        return f"a[{index('i', 'j')}, {index('j', 'i')}]"

    def part():
        start = pick(["0", "1", "k", "i", "i + 1", "n"])
        return f"a[{index('i', 'k')}, {start} : {start} + {pick(['n', 'n', '1'])}]"

    flat, loop = random.random() < 0.3, pick(["range", "tp.prange"])
    outer = pick(["n", "n", "1, n", "k, n", "-3, n", "0, n, 2", "n, 0, -1"])
    inner = pick(["n", "n", "1, n - 1", "i", "i + 1, n", "k, n", "0, n, 3", "2"])
    lines = ["def kernel(a, b, n, k):", f"    for i in {loop}({outer}):"]
    if random.random() < 0.2:
        lines.append(f"        {part()} {pick(['=', '+='])} {part()} + 1")
    lines.append(f"        for j in {loop}({inner}):")
    for _ in range(pick([1, 1, 2])):
        target = place()
        source = pick([target, place(), place(), "7"])
        condition = pick(["", "", "if (i + j) % 3: ", "if j > i: "])
        lines.append(
            f"            {condition}{target} {pick(['=', '=', '+='])} {source} * 3 + i - j"
        )
    rng, n = np.random.default_rng(0), pick([19, 20, 35])
    size = pick([2 * n + 4, 2 * n + 4, 6 * n])
    arrays = rng.integers(0, 999, (size, size), "i4"), rng.integers(0, 999, size * size, "i4")
    return Case("\n".join(lines) + "\n", (*(a[:] for a in arrays), n, pick([-2, -1, 0, 1, 2, n])))


def random_loop_nests():
    return st.randoms(use_true_random=True).map(affine_case)
