"""Values from libyaml's events, with no recursion and no tree of nodes in between."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from compliance_operator.core.scanners.limits import MAX_NESTING
from compliance_operator.core.scanners.streams import scalars
from compliance_operator.core.scanners.streams.sections import (
    MAX_OBJECT_VALUES,
    Broken,
    Piece,
    Sections,
    stands_alone,
    too_complex,
    with_kind,
)

_MAX_ALIASED_VALUES = 5 * MAX_OBJECT_VALUES  # in all the items of a List
_CHARACTERS_IN_A_VALUE = 32  # so that aliases of a long text count for what they cost
_NO_KEY, _MERGE = object(), object()
_ACTION = re.compile(r"""^(?:[^"'#]|"[^"]*"|'[^']*')*?(?:\{\{(?:-|/\*|.*\}\})|\{%|<%)|\{\{[^{}]*["'].*\}\}""")
_ONLY_DIRECTIVES = re.compile(r"(?:\s|[%#].*+)*+")


@dataclass(slots=True)
class _Open:
    """A collection that has begun, with the place that it will take."""

    holder: Any
    key: Any
    anchor: str | None
    line: int
    size_before: int


def yaml_pieces(sections: Sections, first_line: int) -> Iterator[Piece]:
    """Raises Broken."""
    try:
        yield from _pieces(sections, first_line)
    except yaml.MarkedYAMLError as error:
        lines = [first_line + mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        if not _ONLY_DIRECTIVES.fullmatch(sections.head):  # which are for the next section
            raise _invalid(sections, *lines) from None
    except yaml.YAMLError:
        raise _invalid(sections, first_line) from None


def _invalid(sections: Sections, *lines: int) -> Broken:
    """It is a template if the parser stopped at an action. One in a quoted text, as alerts have, makes none."""
    text = sections.head.split("\n")
    at_fault = (text[place] for line in lines if (place := line - sections.first_line) < len(text))
    return Broken("is not valid YAML", lines[0], any(_ACTION.search(each[:1000]) for each in at_fault))


def _pieces(sections: Sections, first_line: int) -> Iterator[Piece]:
    stack: list[_Open] = []
    anchors: dict[str, tuple[Any, int, int] | None] = {}  # a value, its size and its depth; None while it is open
    holder: Any = None
    key: Any = _NO_KEY
    size = aliased = line = 0
    listing: Any = None  # the list whose items are given one by one
    value: Any
    events: Iterator[Any] = iter(yaml.CSafeLoader(sections).get_event, None)
    for event in events:
        kind = type(event)
        try:
            if kind is ScalarEvent:
                text = event.value
                weight = 1 + len(text) // _CHARACTERS_IN_A_VALUE
                size += weight
                value = text if event.style else scalars.plain(text)
                if event.tag:
                    value = scalars.tagged(text, event.tag)
                if event.anchor:
                    anchors[event.anchor] = value, weight, 0
                if text == "<<" and key is _NO_KEY and (event.implicit[0] or event.tag == scalars.MERGE_TAG):
                    value = _MERGE if type(holder) is dict else value
                if holder is None or holder is listing:
                    line = first_line + event.start_mark.line
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                stack.append(_Open(holder, key, event.anchor, first_line + event.start_mark.line, size))
                holder, key, size = {} if kind is MappingStartEvent else [], _NO_KEY, size + 1
                if event.anchor:
                    anchors[event.anchor] = None
                elif kind is SequenceStartEvent and _is_listing(stack):
                    listing = holder
                if len(stack) > MAX_NESTING:
                    raise too_complex(stack[-1].line)
                continue
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                ended = stack.pop()
                value, holder, key, line = holder, ended.holder, ended.key, ended.line
                # Unless the name was given again within it.
                if ended.anchor and anchors[ended.anchor] is None:
                    anchors[ended.anchor] = value, size - ended.size_before, depth_of(value)
            elif kind is AliasEvent:
                if not (known := anchors.get(event.anchor)):
                    raise ValueError
                value, weight, depth = known
                size, aliased, line = size + weight, aliased + weight, first_line + event.start_mark.line
                if aliased > _MAX_ALIASED_VALUES or len(stack) + depth > MAX_NESTING:
                    raise too_complex(line)
            else:
                continue

            if size > MAX_OBJECT_VALUES:
                raise too_complex(first_line + event.start_mark.line)
            if type(holder) is dict:
                if key is _NO_KEY:
                    key = value if type(value) is str or value is _MERGE else scalars.as_key(value)
                    continue
                if key is _MERGE:
                    _merge(holder, value)
                else:
                    holder[key] = value
                key = _NO_KEY
            elif holder is None:
                yield Piece(line, value)
            elif holder is listing and stands_alone(item := with_kind(value, stack[-1].holder or {})):
                size = stack[-1].size_before + len(holder)
                sections.end_object()
                yield Piece(line, item)
            else:
                holder.append(value)
        except ValueError:
            raise _invalid(sections, first_line + event.start_mark.line) from None


def _is_listing(stack: list[_Open]) -> bool:
    return len(stack) == 1 or (len(stack) == 2 and stack[1].key == "items" and not stack[0].anchor)


def _merge(holder: dict[str, Any], value: Any) -> None:
    """It overrules the keys before it. Of several mappings, the first wins."""
    for each in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            raise ValueError
        holder.update(each)


def depth_of(value: Any) -> int:
    """Or one more than the limit."""
    level, depth = [value], 0
    while depth <= MAX_NESTING and (level := [each for each in level if type(each) in (dict, list)]):
        level = [inner for each in level for inner in (each.values() if type(each) is dict else each)]
        depth += 1
    return depth
