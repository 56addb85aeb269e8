"""Tables and JSON, written a piece at a time."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from compliance_operator.core.text.printable import one_line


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
    elif isinstance(value, list) and value and isinstance(value[0], str):
        yield json.dumps(value, indent=2).replace("\n", margin)  # such as 5,000 names, in one piece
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
