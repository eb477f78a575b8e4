"""Gives a variable one representation where several paths meet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tornado_py.jit.frontend import views
from tornado_py.jit.frontend.context import Context, Restart
from tornado_py.jit.frontend.conversions import common_type, convert
from tornado_py.jit.frontend.elementwise import UNROLLED, positions
from tornado_py.jit.frontend.objects import (
    Axis,
    Callee,
    Conflict,
    Maybe,
    Object,
    Scalar,
    Shape,
    Static,
    Tuple,
    View,
    describe,
    is_fixed_within,
)
from tornado_py.jit.ir import FALSE, TRUE, Value, undefined
from tornado_py.jit.types import BOOL, Type

Env = dict[str, Object]
Sharing = Callable[[Value], bool]


class Form:
    """How an object is taken apart into IR values, and put together again."""

    def types(self) -> list[Type]:
        return []

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        return []

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        raise NotImplementedError


@dataclass(frozen=True)
class SameForm(Form):
    obj: Object

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        return self.obj


@dataclass(frozen=True)
class ScalarForm(Form):
    type: Type
    weak: bool

    def types(self) -> list[Type]:
        return [self.type]

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        assert isinstance(obj, Scalar)
        return [obj.value if obj.type is self.type else convert(ctx, obj, self.type)]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        return Scalar(next(values), self.weak)


@dataclass(frozen=True)
class TupleForm(Form):
    items: tuple[Form, ...]
    cls: type

    def types(self) -> list[Type]:
        return [type for item in self.items for type in item.types()]

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        assert isinstance(obj, Tuple)
        pairs = zip(self.items, obj.items, strict=True)
        return [value for form, item in pairs for value in form.split(ctx, item, is_shared)]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        return Tuple(tuple(item.assemble(ctx, values) for item in self.items), self.cls)


@dataclass(frozen=True)
class MaybeForm(Form):
    inner: Form

    def types(self) -> list[Type]:
        return [BOOL, *self.inner.types()]

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        if obj is None:
            return [FALSE, *map(undefined, self.inner.types())]
        if not isinstance(obj, Maybe):
            return [TRUE, *self.inner.split(ctx, obj, is_shared)]
        bound = obj.obj
        return [obj.flag, *when(ctx, obj.flag, lambda: self.inner.split(ctx, bound, is_shared))]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        flag, obj = next(values), self.inner.assemble(ctx, values)
        return obj if flag is TRUE else Maybe(flag, obj)


def _parts(view: View) -> list[Value]:
    steps = [axis.step for axis in view.axes]
    return [view.pointer, *view.sizes, *view.strides, *view.origin, *steps, *view.shape]


@dataclass(frozen=True)
class ViewForm(Form):
    """An array by reference. A part is a type where the paths disagree on its value."""

    parts: tuple[Value | Type, ...]
    rank: int
    bases: tuple[int | None, ...]

    def types(self) -> list[Type]:
        return [part for part in self.parts if isinstance(part, Type)]

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        assert isinstance(obj, View)
        pairs = zip(self.parts, _parts(obj), strict=True)
        return [value for part, value in pairs if isinstance(part, Type)]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        parts = iter([next(values) if isinstance(part, Type) else part for part in self.parts])
        pointer = next(parts)
        counts = [self.rank] * 3 + [len(self.bases)] * 2
        sizes, strides, origin, steps, shape = (
            tuple(next(parts) for _ in range(n)) for n in counts
        )
        return View(pointer, sizes, strides, origin, tuple(map(Axis, self.bases, steps, shape)))


@dataclass(frozen=True)
class SmallForm(Form):
    """A small array by value, so that it can stay in registers.

    That differs from Python only if the copy, or an original that something else still refers to,
    is changed afterwards. `verify_copies` looks for that.
    """

    type: Type
    shape: Shape

    def types(self) -> list[Type]:
        return [self.type for _ in positions(self.shape)]

    def split(self, ctx: Context, obj: Object | None, is_shared: Sharing) -> list[Value]:
        assert isinstance(obj, View)
        if is_shared(obj.pointer):
            ctx.shared_originals.append((obj.pointer, ctx.shared_since(obj.pointer)))
        return [views.element(ctx, obj, position).value for position in positions(self.shape)]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Object:
        view = views.allocate(ctx, self.type, self.shape)
        for position in positions(self.shape):
            ctx.b.store(views.address(ctx, view, position), next(values))
        ctx.copies.append(view.pointer)
        return view


def verify_copies(ctx: Context) -> None:
    copies = [(pointer, 0) for pointer in ctx.copies] if ctx.shared_originals else []
    if any(ctx.mutated_since(*watched) for watched in ctx.shared_originals + copies):
        ctx.lessons.copy_small_arrays = False
        raise Restart


def form_of(ctx: Context, objects: list[Object | None]) -> Form:
    """The form that fits all of the objects, where None is an unbound variable."""
    bound = [obj.obj if isinstance(obj, Maybe) else obj for obj in objects if obj is not None]
    first = bound[0]
    if conflict := next((obj for obj in bound if isinstance(obj, Conflict)), None):
        return SameForm(conflict)
    if bound != objects:
        return MaybeForm(form_of(ctx, [*bound]))
    for other in bound:
        if not _alike(first, other):
            reason = f"is {describe(first)} on one path and {describe(other)} on another"
            return SameForm(Conflict(f"{reason}. Give it the same kind of value on each"))
    if isinstance(first, Scalar):
        return _scalar_form([obj for obj in bound if isinstance(obj, Scalar)])
    if isinstance(first, Tuple):
        columns = zip(*(obj.items for obj in bound if isinstance(obj, Tuple)), strict=True)
        return TupleForm(tuple(form_of(ctx, list(column)) for column in columns), first.cls)
    if isinstance(first, View):
        return _array_form(ctx, [obj for obj in bound if isinstance(obj, View)])
    if isinstance(first, Static | Callee):
        return SameForm(first)
    return SameForm(Conflict("is an iterator made in a branch. Write it in the `for` statement"))


def _alike(a: Object, b: Object) -> bool:
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        return a.cls is b.cls and len(a.items) == len(b.items)
    if isinstance(a, View) and isinstance(b, View):
        return a.type is b.type and len(a.axes) == len(b.axes)
    return a == b or (isinstance(a, Scalar) and isinstance(b, Scalar))


def _scalar_form(scalars: list[Scalar]) -> Form:
    type, weak = common_type(scalars)
    for scalar in scalars:
        if type.is_integer and scalar.const is not None and not type.holds((scalar.const,) * 2):
            reason = f"is {scalar.const} on one path, which does not fit its type, {type}"
            return SameForm(Conflict(f"{reason}. Cast the values with int(...) or np.uint64(...)"))
    return ScalarForm(type, weak)


def _array_form(ctx: Context, arrays: list[View]) -> Form:
    first = arrays[0]
    parts = tuple(
        column[0] if len(set(column)) == 1 and ctx.b.sees(column[0]) else column[0].type
        for column in zip(*map(_parts, arrays), strict=False)
    )
    small = is_fixed_within(first.shape, UNROLLED) and all(a.shape == first.shape for a in arrays)
    local = any(array.pointer in ctx.born for array in arrays)
    if small and local and isinstance(parts[0], Type) and ctx.lessons.copy_small_arrays:
        return SmallForm(first.type, first.shape)
    layouts = {(len(a.sizes), tuple(axis.base for axis in a.axes)) for a in arrays}
    if len(layouts) > 1:
        reason = "is a different kind of view on each path. Take a .copy() of each"
        return SameForm(Conflict(reason))
    return ViewForm(parts, *layouts.pop())


def when(ctx: Context, flag: Value, compute: Callable[[], list[Value]]) -> list[Value]:
    """Values that can only be computed, and only matter, if the flag is true."""
    b = ctx.b
    then, otherwise = b.branch(flag, True), b.branch(flag, False)
    if flag is TRUE:
        return compute()
    with b.inside(then):
        b.yields(compute())
    otherwise.block.yields = [undefined(value.type) for value in then.block.yields]
    return b.join(flag, then, otherwise)


def pointers_in(obj: Object) -> Iterator[Value]:
    if isinstance(obj, View):
        yield obj.pointer
    elif isinstance(obj, Maybe):
        yield from pointers_in(obj.obj)
    elif isinstance(obj, Tuple):
        for item in obj.items:
            yield from pointers_in(item)


def _is_visible(ctx: Context, obj: Object) -> bool:
    if isinstance(obj, Scalar):
        return ctx.b.sees(obj.value)
    if isinstance(obj, Tuple):
        return all(_is_visible(ctx, item) for item in obj.items)
    return isinstance(obj, View) and all(map(ctx.b.sees, _parts(obj)))


@dataclass(frozen=True)
class Layout:
    """The forms of all the variables at a meeting point."""

    forms: dict[str, Form]

    @staticmethod
    def of(
        ctx: Context, envs: list[Env], before: Env, changing: frozenset[str] = frozenset()
    ) -> Layout:
        """`before` holds the variables as they were ahead of the branch or loop."""
        forms: dict[str, Form] = {}
        for name in sorted({name for env in envs for name in env}):
            objects = [env.get(name) for env in envs]
            first = objects[0]
            agree = first is not None and all(obj is first for obj in objects)
            if (
                first
                and agree
                and name not in changing
                and (first is before.get(name) or _is_visible(ctx, first))
            ):
                forms[name] = SameForm(first)
            else:
                forms[name] = form_of(ctx, objects)
        return Layout(forms)

    def undefined(self) -> list[Value]:
        return [undefined(type) for form in self.forms.values() for type in form.types()]

    def split(self, ctx: Context, env: Env, since: int) -> list[Value]:
        """Arrays made before `since` may have references that are not in `env`."""
        uses = Counter(pointer for obj in env.values() for pointer in pointers_in(obj))

        def is_shared(pointer: Value) -> bool:
            return uses[pointer] > 1 or ctx.born.get(pointer, -1) < since

        return [v for name, f in self.forms.items() for v in f.split(ctx, env.get(name), is_shared)]

    def assemble(self, ctx: Context, values: Iterator[Value]) -> Env:
        return {name: form.assemble(ctx, values) for name, form in self.forms.items()}
