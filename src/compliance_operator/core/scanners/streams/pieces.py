"""The values of one section, with every List taken apart."""

from collections.abc import Iterator

from compliance_operator.core.scanners.streams.from_json import JsonReader
from compliance_operator.core.scanners.streams.from_yaml import yaml_pieces
from compliance_operator.core.scanners.streams.sections import Piece, Sections, with_kind


def pieces_of(sections: Sections) -> Iterator[Piece]:
    """Raises Broken."""
    is_json = sections.head.lstrip().startswith(("{", "["))
    for piece in JsonReader(sections).pieces() if is_json else yaml_pieces(sections, sections.first_line):
        yield from unwrapped(piece)


def unwrapped(piece: Piece) -> Iterator[Piece]:
    """kubectl takes whatever has `items` for a List, whichever kind it claims."""
    line, value = piece
    items = value if isinstance(value, list) else []
    if isinstance(value, dict) and "kind" in value and "items" in value and isinstance(value["items"] or [], list):
        items = [with_kind(item, value) for item in value["items"] or ()]
        if not str(value["kind"]).endswith("List"):
            yield piece
    elif value is not None and not isinstance(value, list):
        yield piece
    for item in items:
        yield from unwrapped(Piece(line, item))
