"""Matches the arguments of a call to a function's parameters."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any


class Parameters:
    """`arity` is their number, if all of them can be given by position."""

    def __init__(self, function: FunctionType) -> None:
        self._name = function.__name__
        self.signature = inspect.signature(function, follow_wrapped=False)
        parameters = self.signature.parameters.values()
        positional = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        self.arity = len(parameters) if positional else None
        self._open_ended = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)
        self._defaults = [p.default for p in parameters]
        self._sources: dict[tuple[object, ...], list[int]] = {}  # for each form of call

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """One value for each parameter."""
        if not kwargs and len(args) == self.arity:
            return args
        if self._open_ended:
            bound = self._bind(args, kwargs)
            bound.apply_defaults()
            return tuple(bound.arguments.values())
        form = len(args), *kwargs
        sources = self._sources.get(form) or self._sources.setdefault(form, self._trace(*form))
        values = *args, *kwargs.values(), *self._defaults
        return tuple([values[source] for source in sources])

    def _trace(self, count: Any, *keywords: Any) -> list[int]:
        """Where each parameter comes from, among the arguments followed by the defaults."""
        named = {keyword: position for position, keyword in enumerate(keywords, count)}
        given = self._bind(tuple(range(count)), named).arguments
        parameters = enumerate(self.signature.parameters, count + len(keywords))
        return [given.get(name, default) for default, name in parameters]

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        try:
            return self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}(): {error}") from None
