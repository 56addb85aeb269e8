"""YAML, JSON and XML that somebody else wrote, read within limits. No error quotes the text, which may be secret."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import yaml

from compliance_operator.core.scanners import limits
from compliance_operator.core.scanners.limits import MAX_NESTING
from compliance_operator.core.scanners.streams.pieces import pieces_of
from compliance_operator.core.scanners.streams.sections import Broken, Sections

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_NODES = 200_000  # in one document, once its aliases are expanded
# The parser copies a namespace into every name that uses it.
LONG_NAMESPACE = re.compile(rb"""xmlns[^\s=]{0,200}+\s*+=\s*+(?:"[^"]{300}|'[^']{300})""")


class BadDocument(Exception):
    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"{cause} (line {line})" if line else cause)
        self.cause, self.line = cause, line


def first_document(content: bytes) -> Any:
    """As Kubernetes' components read their files. None if there is none."""
    with _described():
        if content.lstrip().startswith(b"{"):
            try:
                return json.loads(content)  # which, unlike YAML, may be indented with tabs
            except (ValueError, RecursionError):
                pass
        _require_bounded(content)
        return next(yaml.load_all(content, yaml.CSafeLoader), None)


def first_node(content: bytes) -> yaml.Node | None:
    """The first document before it is given types, and with any key that it repeats."""
    with _described():
        _require_bounded(content)
        return next(yaml.compose_all(content, yaml.CSafeLoader), None)


def documents(content: bytes) -> Iterator[tuple[int, Any]]:
    """As kubectl reads them: each that is not empty, with its first line. A list, or a List, stands for its items."""
    sections = Sections(io.BytesIO(content))
    try:
        while sections.advance():
            yield from pieces_of(sections)
    except Broken as error:
        raise BadDocument(error.cause, error.line) from None


@contextmanager
def _described() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise BadDocument("is not valid YAML", error.problem_mark.line + 1 if error.problem_mark else 0) from None
    except (yaml.YAMLError, ValueError, TypeError, KeyError, AttributeError):
        raise BadDocument("is not valid YAML") from None


def _require_bounded(content: bytes) -> None:
    """libyaml builds a document by recursion in C, which deep nesting would crash."""
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.DocumentEndEvent):
            return
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            sizes[event.anchor] = MAX_NODES  # an alias within it would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = count - before
        if len(open_collections) > MAX_NESTING or count > MAX_NODES:
            limits = f"{MAX_NESTING} levels or {MAX_NODES:,} values"
            raise BadDocument(f"has more than {limits}", event.start_mark.line + 1 if event.start_mark else 0)


def xml_tree(content: bytes, lines_before: int = 0) -> "Element":
    """For XML with no namespaces. Raises ScanProblem."""
    from xml.etree.ElementTree import ParseError

    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import fromstring

    if content.count(b"<") + content.count(b"=") > limits.MAX_XML_NODES:
        raise limits.too_large(f"has more than {limits.MAX_XML_NODES:,} XML tags and attributes")
    if LONG_NAMESPACE.search(content):
        raise limits.too_large("has an XML namespace of more than 300 characters")
    try:
        return fromstring(content.decode(errors="replace"), forbid_dtd=True)
    except (ParseError, DefusedXmlException) as error:
        line = getattr(error, "position", (1,))[0] + lines_before
        raise limits.invalid(f"is cut short or is not well-formed XML at line {line}") from None
