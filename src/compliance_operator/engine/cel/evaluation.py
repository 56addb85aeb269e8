"""Run compiled expressions on one input. Only ours run in the calling process: see sandbox.py for a user's."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import cel_expr_python.cel as cel

from compliance_operator.engine.cel.environment import environment

UNKNOWN = ...  # for a variable that it is an error to look at
_LONGEST_MESSAGE = 5 * 1024  # past this, the API server falls back on the plain message too
_MISSING = re.compile(r'Key not found in map : "(.*)"')
_CODE = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")


class Validation(NamedTuple):
    test: bytes
    message: str
    message_expression: bytes = b""


class Program(NamedTuple):
    conditions: Sequence[bytes] = ()
    validations: Sequence[Validation] = ()
    faults: bytes = b""  # gives lists of faults, in place of validations


class Result(NamedTuple):
    faults: tuple[str, ...] = ()
    error: str = ""
    applies: bool = True  # false if one of its conditions is


# A program, by its place in a list, and the parameters to run it with.
Job = tuple[int, Any]


class _Failed(Exception):
    pass


class Input:
    """The library converts a value once, when an expression first reads it."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        given = {"oldObject": None, "params": None, "namespaceObject": None, **data}
        self._data = {name: value for name, value in given.items() if value is not UNKNOWN}
        self._plain = environment().Activation(self._data)

    def run(self, program: Program, params: Any = None) -> Result:
        given = self._plain if params is None else environment().Activation(self._data | {"params": params})
        errors: list[str] = []

        def holds(test: bytes) -> bool:
            try:
                return bool(_value(test, given, cel.Type.BOOL))
            except _Failed as error:
                errors.append(str(error))
                return True

        # One condition that is false outweighs another that fails.
        if not all(map(holds, program.conditions)):
            return Result(applies=False)
        if errors:
            return Result(error=errors[0])
        if program.faults:
            try:
                groups = _value(program.faults, given, cel.Type.LIST)
            except _Failed as error:
                return Result(error=str(error))
            return Result(tuple(dict.fromkeys(fault for group in groups for fault in group)))
        faults = tuple(_message(each, given) for each in program.validations if not holds(each.test))
        return Result(faults, errors[0] if errors else "")


def _message(validation: Validation, given: cel.Activation) -> str:
    try:
        text = validation.message_expression and _value(validation.message_expression, given, cel.Type.STRING).strip()
    except _Failed:
        return validation.message
    return str(text) if text and "\n" not in text and len(text) <= _LONGEST_MESSAGE else validation.message


@cache
def _loaded(expression: bytes) -> cel.Expression:
    return environment().deserialize(expression)


def _value(expression: bytes, given: cel.Activation, wanted: cel.Type) -> Any:
    try:
        result = _loaded(expression).eval(given)
        found = result.type()
    except RuntimeError as error:
        raise _Failed(_in_words(str(error))) from None
    if found == wanted:
        return result.plain_value()
    # An error is a value too, and its text would pass for true.
    if found == cel.Type.ERROR:
        raise _Failed(_in_words(str(result.value())))
    raise _Failed(f"the expression gives {found.name().lower()}, not {wanted.name().lower()}")


def _in_words(error: str) -> str:
    if "Iteration budget" in error:
        return "the expression passed its budget of 10,000 iterations"
    missing = _MISSING.search(error)
    return f"there is no field {missing[1][:200]}" if missing else _CODE.sub("", error)[:1000]
