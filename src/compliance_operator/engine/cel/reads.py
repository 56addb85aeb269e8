"""Which parts of its input an expression can see. Two objects that agree in those need one evaluation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from compliance_operator.engine.cel.syntax import Tree, literal_text, name_of

_BY_KEY = ("_?._", "_[_]", "_[?_]")
# These give back their operands, and look into none.
_HANDING_ON = ("_+_", "dyn", "or", "orValue", "value")
_ITEMS = "[]"


@dataclass(eq=False)
class Reads:
    """Of one value. Its type, a list's length and a scalar's value count as read, unless it is only asked for."""

    fields: dict[str, "Reads"] = field(default_factory=dict)  # _ITEMS stands for each item of a list
    whole: bool = False
    whole_if_map: bool = False
    only_asked_for: bool = False  # with has() or `in`, as a rule that demands a label does

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> Self:
        """Its fields are the variables."""
        reads = cls()
        for tree in trees:
            _use(_values_of(tree, {}, reads))
        return reads

    @classmethod
    def of_all(cls, others: Iterable["Reads"]) -> Self:
        reads, others = cls(), list(others)
        reads.whole = any(each.whole for each in others)
        reads.whole_if_map = any(each.whole_if_map for each in others)
        reads.only_asked_for = bool(others) and all(each.only_asked_for for each in others)
        names = dict.fromkeys(name for each in others for name in each.fields)
        reads.fields = {name: cls.of_all(each.fields[name] for each in others if name in each.fields) for name in names}
        return reads

    @property
    def names(self) -> list[str]:
        """The fields that are read by name."""
        return [name for name in self.fields if name != _ITEMS]

    @property
    def has_unnamed(self) -> bool:
        return self.whole or self.whole_if_map

    def at(self, name: str) -> "Reads":
        inner = self.fields.setdefault(name, Reads())
        inner.only_asked_for = False
        return inner

    def sees(self, *path: str) -> bool:
        if not path or self.has_unnamed:
            return True
        return path[0] in self.fields and self.fields[path[0]].sees(*path[1:])

    def part_of(self, value: Any, whole_lists: bool = False) -> Any:
        if type(value) is dict and not (self.whole or self.whole_if_map):
            part = {}
            for name, reads in self.fields.items():
                if (inner := value.get(name)) is None:
                    continue
                if reads.only_asked_for:
                    part[name] = True
                else:
                    part[name] = inner if reads.whole or type(inner) is str else reads.part_of(inner, whole_lists)
            return part
        if type(value) is not list or self.whole or whole_lists:
            return value
        items = self.fields.get(_ITEMS) or Reads()
        return [items.part_of(item) for item in value]


# The places in the input that a value may have come from, each with how many lists the expression has put around it.
_Places = set[tuple[Reads, int]]


def _use(places: _Places) -> None:
    for place, _ in places:
        place.whole = True


def _field(places: _Places, name: str) -> _Places:
    return {(place.at(name), 0) for place, lists in places if not lists}


def _ask_for(places: _Places, name: str) -> _Places:
    for place, lists in places:
        if not lists:
            place.fields.setdefault(name, Reads(only_asked_for=True))
    return set()


def _items(places: _Places) -> _Places:
    for place, lists in places:
        place.whole_if_map |= not lists
    return {(place, lists - 1) if lists else (place.at(_ITEMS), 0) for place, lists in places}


def _values_of(tree: Tree, scope: Mapping[str, _Places], root: Reads) -> _Places:
    def of(inner: Tree, more: Mapping[str, _Places] | None = None) -> _Places:
        return _values_of(inner, {**scope, **more} if more else scope, root)

    if name := name_of(tree):
        return scope[name] if name in scope else {(root.at(name.removeprefix(".")), 0)}
    if select := tree.get("select"):
        return (_ask_for if select.get("is_test") else _field)(of(select["operand"]), select["field"])
    if call := tree.get("call"):
        operands = [*([call["target"]] if "target" in call else []), *call.get("arguments", ())]
        return _result_of(call["function"], operands, list(map(of, operands)))
    if loop := tree.get("loop"):
        items, start = _items(of(loop["range"])), of(loop["start"])
        inside = {loop["first"]: items, loop.get("second", ""): items, loop["total"]: start}
        _use(of(loop["condition"], inside))
        return of(loop["result"], {loop["total"]: start | of(loop["step"], inside)})
    for entry in tree.get("map", {}).get("entries", ()):
        _use(of(entry.get("key", {})) | of(entry["value"]))
    return {(place, lists + 1) for element in tree.get("list", {}).get("elements", ()) for place, lists in of(element)}


def _result_of(function: str, operands: list[Tree], values: list[_Places]) -> _Places:
    if function in _BY_KEY:
        if (key := literal_text(operands[1])) is not None:
            return _field(values[0], key)
        _use(values[1])
        return _items(values[0])
    if function == "_?_:_":
        return values[1] | values[2]
    if function in _HANDING_ON:
        return set().union(*values)
    if function == "@in" and (key := literal_text(operands[0])) is not None:
        _ask_for(values[1], key)
    elif function == "size":
        _items(set().union(*values))
    elif function != "hasValue" and not (function in ("_==_", "_!=_") and any("const" in each for each in operands)):
        _use(set().union(*values))
    return set()
