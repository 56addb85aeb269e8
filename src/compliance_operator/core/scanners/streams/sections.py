"""A file as text, in the sections between its `---` lines. kubectl parses each by itself, and so do we."""

import codecs
import io
import re
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from compliance_operator.core.scanners.limits import MAX_NESTING, MIB

MAX_FILE_BYTES = 1024 * MIB
MAX_OBJECT_BYTES = 32 * MIB
MAX_OBJECT_VALUES = 1_000_000  # once its aliases are expanded
BLOCK = 256 * 1024
_SEPARATOR = re.compile(r"\n---(?=\s|#)")
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
# An escape can spell either word.
_KEY = re.compile(r"""\b(apiversion|kind)["']?\s*:|\\(?:x|u00|U000000)[4-7]""", re.IGNORECASE)
_TOP_KEY = re.compile(r'\n(?:\{\s*")?(?:apiVersion"?: *\S{0,253}v\d|kind"?: *"?[A-Z])')


@dataclass
class Broken(Exception):
    """It never quotes the text, which may be secret."""

    cause: str
    line: int
    is_template: bool = False


class Piece(NamedTuple):
    line: int
    value: Any


def too_complex(line: int) -> Broken:
    return Broken(f"has more than {MAX_NESTING} levels or {MAX_OBJECT_VALUES:,} values", line)


def with_kind(item: Any, holder: dict[str, Any]) -> Any:
    """The items of a PodList, say, do not repeat their kind."""
    kind = holder.get("kind")
    if isinstance(item, dict) and isinstance(kind, str) and kind.endswith("List") and kind != "List":
        return {"kind": kind.removesuffix("List"), "apiVersion": holder.get("apiVersion"), **item}
    return item


def stands_alone(item: Any) -> bool:
    return isinstance(item, dict) and bool(item.get("kind") and item.get("apiVersion"))


class Sections:
    """`read` gives the present section, as a file would, and `advance` goes to the next."""

    def __init__(self, source: IO[bytes]) -> None:
        self.first_line = 1  # of the section
        self.head = ""  # its start
        self._source = source
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._text, self._at, self._line = "\n", 1, 1  # what lies before `_at` is read; one character of it is kept
        self._is_whole = False
        self._taken = self._unclaimed = 0
        self._keys: set[str] = set()
        self._given_back = ""

    @property
    def names_a_kind(self) -> bool:
        """Whether the text so far was meant as a manifest, even if it cannot be parsed."""
        return {"apiversion", "kind"} <= self._keys

    def advance(self) -> bool:
        """Raises Broken if the file is too large."""
        while self._taken and self._next_part():
            pass
        if self._taken:
            if self._at == len(self._text):
                return False
            self._at += len("---")
        self.first_line, self._unclaimed = self._line, 0
        self.head = self._given_back = self._next_part()
        return True

    def read(self, _size: int = 0) -> str:
        """Any amount, and nothing only at the section's end. Raises Broken."""
        part, self._given_back = self._given_back or self._next_part(), ""
        self._unclaimed += len(part)
        if self._unclaimed > MAX_OBJECT_BYTES:
            raise Broken(f"holds an object of more than {MAX_OBJECT_BYTES // MIB} MiB", self.first_line)
        return part

    def give_back(self, text: str) -> None:
        self._given_back, self._unclaimed = text + self._given_back, 0

    def end_object(self) -> None:
        self._unclaimed = 0

    def _next_part(self) -> str:
        while not self._is_whole and len(self._text) - self._at < BLOCK // 2:
            self._fill()
        separator = _SEPARATOR.search(self._text, self._at - 1)
        # A separator may lie across the end of what is read so far.
        end = separator.start() + 1 if separator else len(self._text) - (0 if self._is_whole else len("---"))
        part, self._at = self._text[self._at : end], end
        self._line += part.count("\n")
        return part

    def _fill(self) -> None:
        block = self._source.read(BLOCK)
        self._taken += len(block) + 1
        if self._taken > MAX_FILE_BYTES:
            raise Broken(f"is larger than {MAX_FILE_BYTES // MIB:,} MiB", 0)
        if not self._decoder:
            encoding = next((name for marks, name in _MARKS if block.startswith(marks)), "utf-8-sig")
            self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)
        self._is_whole = not block
        self._text, self._at = self._text[self._at - 1 :] + self._decoder.decode(block, self._is_whole), 1
        if not self.names_a_kind:
            self._note_keys(self._text.replace("\0", ""))  # UTF-16 with no mark has those

    def _note_keys(self, text: str) -> None:
        for key in _KEY.finditer(text):
            self._keys |= {key[1].lower()} if key[1] else {"apiversion", "kind"}
        if _TOP_KEY.search(text):
            self._keys |= {"apiversion", "kind"}
