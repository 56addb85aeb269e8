"""A page of a list, whose items are decoded as they are used.

Decoded at once, a page is ten times its text's size, and lives long enough for the garbage collector to walk it often.
"""

import json
import re
from collections.abc import Iterator

from compliance_operator.runtime.resources import Json

_DECODER = json.JSONDecoder()
_ITEMS = '"items":['
_AFTER_AN_ITEM = re.compile(r"\s*(?:(,)\s*|\]\s*\}\s*\Z)")


def lazy_page(body: bytes) -> Json:
    """Its `items` can be gone through once, and that raises ValueError where the text is not whole."""
    text = body.decode()
    head = text[: text.find(_ITEMS + "{") + len(_ITEMS)]
    # The API server writes the items last, except those of a custom kind.
    if not (head.startswith('{"kind":') and '"metadata":' in head):
        whole: Json = json.loads(text)
        return whole
    return {**json.loads(head + "]}"), "items": _items(text, len(head))}


def _items(text: str, start: int) -> Iterator[Json]:
    while True:
        item, end = _DECODER.raw_decode(text, start)
        if not (after := _AFTER_AN_ITEM.match(text, end)):
            raise json.JSONDecodeError("the list does not go on", text, end)
        yield item
        if not after[1]:
            return
        start = after.end()
