"""How a Python function is offered to CEL. What it raises becomes an error of the expression, and is stored. So that
never repeats an argument, which could be a password.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cel_expr_python.cel as cel


class Overload(NamedTuple):
    name: str
    parameters: Sequence[cel.Type]
    result: cel.Type
    run: Callable[..., Any]
    is_method: bool


def function(name: str, parameters: Sequence[cel.Type], result: cel.Type, run: Callable[..., Any]) -> Overload:
    return Overload(name, parameters, result, run, False)


def method(name: str, parameters: Sequence[cel.Type], result: cel.Type, run: Callable[..., Any]) -> Overload:
    """The first parameter is the receiver."""
    return Overload(name, parameters, result, run, True)


def succeeds_at(parse: Callable[..., object]) -> Callable[..., bool]:
    def succeeds(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return succeeds
