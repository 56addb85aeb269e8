"""The line on which a rendered object was written. A template is no YAML, so this goes by the look of the text."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from compliance_operator.core.scanners.limits import MIB

_MAX_BYTES = 8 * MIB
_SEPARATOR = re.compile(r"^---", re.MULTILINE)
_START = re.compile(r"""^["']?(?:apiVersion|kind|metadata)["']?:""", re.MULTILINE)
_KIND = re.compile(r"""^["']?kind["']?: *["']?(\w*)""", re.MULTILINE)
_NAME = re.compile(r"""^["']?metadata["']?:[\s\S]{0,2000}?[\s{]name: *["']?([\w.:-]*)""", re.MULTILINE)


class _Written(NamedTuple):
    line: int
    kind: str  # empty where a template works it out
    name: str


class SourceLines:
    """For one rendering."""

    def __init__(self) -> None:
        self._written: dict[Path, dict[str, list[_Written]]] = {}
        self._given: Counter[tuple[Path, str]] = Counter()

    def line_of(self, item: dict[str, Any], file: Path) -> int:
        """The document of its kind whose name it has, perhaps with a prefix. Failing that, the next of its kind."""
        if file not in self._written:
            self._written[file] = _documents_in(file)
        kind, metadata = item.get("kind", ""), item.get("metadata")
        name = str(metadata.get("name")) if isinstance(metadata, dict) else ""
        candidates = self._written[file].get(kind) or self._written[file].get("")
        if not item or not candidates:
            return 1
        turn = self._given[file, kind]
        self._given[file, kind] += 1
        in_turn = candidates[min(turn, len(candidates) - 1)]
        if in_turn.name == name:
            return in_turn.line
        named = (each for each in (in_turn, *candidates) if each.name and each.name in name)
        return max(named, key=lambda each: len(each.name), default=in_turn).line


def _documents_in(file: Path) -> dict[str, list[_Written]]:
    """By kind."""
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as source:
            text = source.read(_MAX_BYTES)
    except OSError:
        return {}
    found: dict[str, list[_Written]] = {}
    line = 1
    for document in _SEPARATOR.split(text):
        if (start := _START.search(document)) and (kind := _KIND.search(document)):
            name = _NAME.search(document)
            written = _Written(line + document.count("\n", 0, start.start()), kind[1], name[1] if name else "")
            found.setdefault(written.kind, []).append(written)
        line += document.count("\n")
    return found
