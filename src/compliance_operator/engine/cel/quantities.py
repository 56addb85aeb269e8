"""Kubernetes' CEL functions for quantities and versions. Each is held in one spelling, so that == works."""

import math
import re
from fractions import Fraction

import cel_expr_python.cel as cel

from compliance_operator.engine.cel.overloads import Overload, function, method, succeeds_at

_BOOL, _INT, _TEXT = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING
_QUANTITY, _VERSION = cel.Type.BYTES, cel.Type.STRING
_BILLION = 10**9
_SCALES = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_SCALES |= {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}
_AMOUNT = re.compile(r"([-+]?(?:[0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99}))(?:[eE]([-+]?[0-9]{1,3})|([a-zA-Z]*))")
_NUMBER = "(0|[1-9][0-9]*)"
_PART = "(?:0|[1-9][0-9]*|[0-9]*[-a-zA-Z][-0-9a-zA-Z]*)"
_SEMVER = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_PART}(?:\.{_PART})*))?(\+[-0-9a-zA-Z]+(?:\.[-0-9a-zA-Z]+)*)?"
)


def _quantity(text: str) -> bytes:
    """In billionths, rounded away from zero as Kubernetes does."""
    if not (found := _AMOUNT.fullmatch(text)) or (found[3] or "") not in _SCALES:
        raise ValueError("the text is no quantity")
    amount = Fraction(found[1]) * (Fraction(10) ** int(found[2]) if found[2] else _SCALES[found[3]]) * _BILLION
    return b"%d" % (math.ceil(amount) if amount > 0 else math.floor(amount))


def _whole(quantity: bytes) -> int:
    number, rest = divmod(int(quantity), _BILLION)
    if rest or abs(number) >= 2**63:
        raise ValueError("the quantity is no integer")
    return number


def _semver(text: str, normalize: bool = False) -> str:
    if normalize and (loose := re.fullmatch(r"v?([0-9]+(?:\.[0-9]+){0,2})([-+].*)?", text)):
        numbers = [str(int(each)) for each in loose[1].split(".")]
        text = ".".join([*numbers, *["0"] * (0 if loose[2] else 3 - len(numbers))]) + (loose[2] or "")
    if not _SEMVER.fullmatch(text):
        raise ValueError("the text is no semantic version")
    return text.partition("+")[0]


def _rank(version: str) -> tuple[int, int, int, bool, list[tuple[bool, int | str]]]:
    numbers, _, early = _semver(version).partition("-")
    major, minor, patch = map(int, numbers.split("."))
    parts = [(False, int(part)) if part.isdigit() else (True, part) for part in early.split(".")]
    return major, minor, patch, not early, [*parts]


def _order(one: bytearray | str, other: bytearray | str) -> int:
    if isinstance(one, str) and isinstance(other, str):
        return (_rank(one) > _rank(other)) - (_rank(one) < _rank(other))
    return (int(one) > int(other)) - (int(one) < int(other))


OVERLOADS: list[Overload] = [
    function("quantity", [_TEXT], _QUANTITY, _quantity),
    function("isQuantity", [_TEXT], _BOOL, succeeds_at(_quantity)),
    *(form("sign", [_QUANTITY], _INT, lambda one: _order(one, bytearray(b"0"))) for form in (function, method)),
    method("isInteger", [_QUANTITY], _BOOL, succeeds_at(_whole)),
    method("asInteger", [_QUANTITY], _INT, _whole),
    method("asApproximateFloat", [_QUANTITY], cel.Type.DOUBLE, lambda one: int(one) / _BILLION),
    method("add", [_QUANTITY, _QUANTITY], _QUANTITY, lambda one, other: b"%d" % (int(one) + int(other))),
    method("sub", [_QUANTITY, _QUANTITY], _QUANTITY, lambda one, other: b"%d" % (int(one) - int(other))),
    method("add", [_QUANTITY, _INT], _QUANTITY, lambda one, number: b"%d" % (int(one) + number * _BILLION)),
    method("sub", [_QUANTITY, _INT], _QUANTITY, lambda one, number: b"%d" % (int(one) - number * _BILLION)),
    *(function("semver", types, _VERSION, _semver) for types in ([_TEXT], [_TEXT, _BOOL])),
    *(function("isSemver", types, _BOOL, succeeds_at(_semver)) for types in ([_TEXT], [_TEXT, _BOOL])),
    method("major", [_VERSION], _INT, lambda version: _rank(version)[0]),
    method("minor", [_VERSION], _INT, lambda version: _rank(version)[1]),
    method("patch", [_VERSION], _INT, lambda version: _rank(version)[2]),
    *(method("compareTo", [kind, kind], _INT, _order) for kind in (_QUANTITY, _VERSION)),
    *(method("isLessThan", [kind, kind], _BOOL, lambda *two: _order(*two) < 0) for kind in (_QUANTITY, _VERSION)),
    *(method("isGreaterThan", [kind, kind], _BOOL, lambda *two: _order(*two) > 0) for kind in (_QUANTITY, _VERSION)),
]
