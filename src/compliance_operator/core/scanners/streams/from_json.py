"""Values from JSON. The outermost one is taken apart here, so that a List is never in memory whole."""

import json
import re
from collections.abc import Iterator
from typing import Any

from compliance_operator.core.scanners.limits import MAX_NESTING
from compliance_operator.core.scanners.streams.from_yaml import depth_of, yaml_pieces
from compliance_operator.core.scanners.streams.scalars import whole_if_possible
from compliance_operator.core.scanners.streams.sections import (
    MAX_OBJECT_VALUES,
    Broken,
    Piece,
    Sections,
    stands_alone,
    too_complex,
    with_kind,
)

_DECODER = json.JSONDecoder(parse_float=whole_if_possible, parse_constant=str)
_SPACE = re.compile(r"[ \t\n]*")
_LONGEST_TOKEN = 32  # an error this near the end of the text may only mean that more is to come


class JsonReader:
    def __init__(self, sections: Sections) -> None:
        self._sections = sections
        self._text, self._at = "", 0
        self._line = sections.first_line  # at `_start`
        self._start = 0  # of what has not been given out yet
        self._in_a_list = False

    def pieces(self) -> Iterator[Piece]:
        """Values may follow each other, as jq prints them. What is not JSON may still be YAML. Raises Broken."""
        try:
            while opening := self._peek():
                line = self._mark()
                self._in_a_list = False
                if opening not in "{[":
                    raise ValueError
                whole: Any = {} if opening == "{" else []
                yield from self._members(whole) if opening == "{" else self._items(whole, {})
                yield Piece(line, whole)
                self._mark()
        except ValueError as error:
            if self._in_a_list:
                end = error.pos if isinstance(error, json.JSONDecodeError) else self._at
                raise Broken("is not valid JSON", self._line + self._text.count("\n", self._start, end)) from None
            self._sections.give_back(self._text[self._start :])
            self._text = ""
            yield from yaml_pieces(self._sections, self._line)

    def _members(self, whole: dict[str, Any]) -> Iterator[Piece]:
        for _ in self._each("}"):
            if not isinstance(key := self._value(), str) or self._peek() != ":":
                raise ValueError
            self._at += 1
            if key == "items" and self._peek() == "[":
                whole[key] = []
                yield from self._items(whole[key], whole)
            else:
                whole[key] = self._value()

    def _items(self, others: list[Any], holder: dict[str, Any]) -> Iterator[Piece]:
        for _ in self._each("]"):
            self._peek()
            offset = self._at - self._start
            if stands_alone(item := with_kind(value := self._value(), holder)):
                line = self._line + self._text.count("\n", self._start, self._start + offset)
                self._in_a_list = True
                self._mark()
                yield Piece(line, item)
            else:
                others.append(value)

    def _each(self, closing: str) -> Iterator[None]:
        self._at += 1
        following = self._peek()
        self._at += following == closing
        while following != closing:
            yield
            if (following := self._peek()) not in (",", closing):
                raise ValueError
            self._at += 1

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise too_complex(self._line) from None
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _LONGEST_TOKEN
                if not (may_go_on and self._read_more()):
                    raise
            else:
                if end > len(self._text) - _LONGEST_TOKEN and self._read_more():
                    continue
                if depth_of(value) > MAX_NESTING:
                    raise too_complex(self._line)
                self._at = end
                return value

    def _peek(self) -> str:
        """The next character that is no space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _mark(self) -> int:
        self._line += self._text.count("\n", self._start, self._at)
        self._start = self._at
        self._sections.end_object()
        return self._line

    def _read_more(self) -> bool:
        """As much again, so that a large value is parsed only a few times."""
        parts, wanted = [], len(self._text) - self._start
        while wanted >= 0 and (part := self._sections.read()):
            parts.append(part)
            wanted -= len(part)
        if parts:
            self._text = "".join([self._text[self._start :], *parts])
            self._at, self._start = self._at - self._start, 0
            if len(self._text) > MAX_OBJECT_VALUES and sum(map(self._text.count, ",[{")) > 2 * MAX_OBJECT_VALUES:
                raise too_complex(self._line)
        return bool(parts)
