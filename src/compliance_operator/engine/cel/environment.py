"""The library, set up with the extensions and functions that the API server offers a policy."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import cel_expr_python.cel as cel

from compliance_operator.engine.cel import addresses, formats, quantities
from compliance_operator.engine.cel.overloads import Overload, function, method

_T = cel.Type
_EXTENSIONS = ("optional", "strings", "sets", "lists", "two-var-comprehensions", "regex")
_COMPARABLE = (_T.BOOL, _T.INT, _T.UINT, _T.DOUBLE, _T.STRING, _T.BYTES, _T.DURATION, _T.TIMESTAMP, _T.LIST, _T.MAP)
# The library takes no further overload of a function that it has. So a call of one of these goes to ours.
REDIRECTED = {"indexOf": "firstPlaceOf", "lastIndexOf": "lastPlaceOf"}
MERGE_MAPS = "mergedMaps"


@cache
def environment(*variables: str) -> cel.Env:
    by_name = defaultdict(list)
    overloads = *_lists(), *_patterns(), *addresses.OVERLOADS, *quantities.OVERLOADS, *formats.OVERLOADS
    for number, each in enumerate(overloads):
        by_name[each.name].append(cel.Overload(str(number), each.result, each.parameters, each.is_method, each.run))
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml("extensions:\n" + "".join(f"- name: {name}\n" for name in _EXTENSIONS)),
        variables=dict.fromkeys(variables, _T.DYN),
        functions=[cel.FunctionDecl(name, overloads) for name, overloads in by_name.items()],
    )


def _lists() -> Iterable[Overload]:
    yield method("isSorted", [_T.LIST], _T.BOOL, lambda items: all(one <= other for one, other in pairwise(items)))
    yield method("sum", [_T.LIST], _T.DYN, _sum)
    yield method("min", [_T.LIST], _T.DYN, min)
    yield method("max", [_T.LIST], _T.DYN, max)
    for kind in _COMPARABLE:
        yield method("firstPlaceOf", [_T.LIST, kind], _T.INT, lambda items, item: _places(items, item)[0])
        yield method("lastPlaceOf", [_T.LIST, kind], _T.INT, lambda items, item: _places(items, item)[-1])
    yield method("firstPlaceOf", [_T.STRING, _T.STRING], _T.INT, str.find)
    yield method("lastPlaceOf", [_T.STRING, _T.STRING], _T.INT, str.rfind)
    yield function(MERGE_MAPS, [_T.LIST], _T.MAP, _merged)


def _sum(items: Sequence[Any]) -> Any:
    kinds = set(map(type, items))
    if len(kinds) > 1 or not kinds <= {int, float}:
        raise ValueError("sum() needs numbers, all of one type")
    return sum(items)


def _places(items: Sequence[Any], wanted: Any) -> list[int]:
    """Python would take 1 for true."""
    same = (item == wanted and isinstance(item, bool) == isinstance(wanted, bool) for item in items)
    return [place for place, is_same in enumerate(same) if is_same] or [-1]


def _merged(maps: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
    merged = {key: value for each in maps for key, value in each.items()}
    if len(merged) < sum(map(len, maps)):
        raise ValueError("transformMapEntry() gives one key twice")
    return merged


def _patterns() -> Iterable[Overload]:
    texts = _T.List(_T.STRING)
    yield method("find", [_T.STRING, _T.STRING], _T.STRING, lambda *two: next(iter(_matches(*two)), ""))
    yield method("findAll", [_T.STRING, _T.STRING], texts, _matches)
    yield method("findAll", [_T.STRING, _T.STRING, _T.INT], texts, _matches)


@cache
def _marking() -> tuple[str, cel.Expression]:
    """No object can hold this mark, since none can know it."""
    mark = os.urandom(12).hex()
    return mark, environment("text", "pattern").compile(rf"regex.replace(text, pattern, r'<{mark}>\0<{mark}>')")


def _matches(text: str, pattern: str, most: int = -1) -> list[str]:
    """By the library's RE2, which is Go's syntax and takes linear time. Python's own is neither."""
    mark, marking = _marking()
    marked = marking.eval(data={"text": text, "pattern": pattern})
    if marked.type() == _T.ERROR:
        raise ValueError("the pattern is no regular expression")
    return str(marked.value()).split(f"<{mark}>")[1::2][: None if most < 0 else most]
