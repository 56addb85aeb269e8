"""A cache that an object keeps of one of its own methods."""

from collections.abc import Callable
from functools import cache
from typing import ParamSpec, TypeVar, cast
from weakref import WeakMethod

_P = ParamSpec("_P")
_T = TypeVar("_T")


def cache_own(method: Callable[_P, _T]) -> Callable[_P, _T]:
    """`cache` would tie the object in a cycle, and a whole run would stay in memory until the next had been added."""
    weak = WeakMethod(method)
    return cast(Callable[_P, _T], cache(lambda *given, **named: cast(Callable[..., _T], weak())(*given, **named)))
