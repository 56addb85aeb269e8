"""Text from nodes, made safe to show, and the sentences that several formats share."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from compliance_operator.core.exceptions import AppliedException
from compliance_operator.core.model import timestamp
from compliance_operator.core.report.model import Entry, Evidence

# What drives a terminal, reorders text on a screen, or may not stand in XML. Tabs and line feeds may stay.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Control characters are spelt out, so that the reader sees that they were there."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_names(names: Sequence[str], limit: int = 3) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def title_of(entry: Entry) -> str:
    return one_line(f"{entry.id} {entry.rule.description}")


def evidence_in_words(evidence: Evidence) -> str:
    parts = {"Found": evidence.actual, "Expected": evidence.expected, "Reason": evidence.reason}
    return "\n".join(f"{label}: {text}" for label, text in parts.items() if text)


def exception_in_words(exception: AppliedException) -> str:
    return (
        f"{exception.type} {exception.name}, by {exception.owner}, until {timestamp(exception.expires)}: "
        f"{exception.reason}"
    )


def columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Lines of aligned cells, as kubectl prints them."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() + "\n"


def json_chunks(document: dict[str, Any], *, indent_items: bool = True) -> Iterator[str]:
    """JSON in pieces. An iterator in the document is an array that is never held whole."""
    yield from _json_chunks(document, "\n", 2 if indent_items else None)
    yield "\n"


def _json_chunks(value: Any, margin: str, item_indent: int | None) -> Iterator[str]:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        for index, (key, item) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{json.dumps(key)}: "
            yield from _json_chunks(item, inner, item_indent)
        yield margin + "}"
    elif isinstance(value, list | Iterator):
        opening = "["
        for item in value:
            yield opening + inner
            if isinstance(value, list):
                yield from _json_chunks(item, inner, item_indent)
            else:
                yield json.dumps(item, indent=item_indent).replace("\n", inner)
            opening = ","
        yield "[]" if opening == "[" else margin + "]"
    else:
        yield json.dumps(value)
