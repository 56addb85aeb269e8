"""What a YAML scalar is to kubectl, whose library follows neither YAML 1.1 nor 1.2 to the letter."""

import base64
import math
import re
from functools import lru_cache
from typing import Any

_WORDS: dict[str, Any] = {
    **{form: True for word in ("y", "yes", "on", "true") for form in (word, word.title(), word.upper())},
    **{form: False for word in ("n", "no", "off", "false") for form in (word, word.title(), word.upper())},
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400
_TAG = "tag:yaml.org,2002:"
_TYPES = {f"{_TAG}bool": (bool,), f"{_TAG}int": (int,), f"{_TAG}float": (int, float), f"{_TAG}null": (type(None),)}
MERGE_TAG = f"{_TAG}merge"


def plain(text: str) -> Any:
    """With no quotes and no tag. A date stays text."""
    if text[:1] in _NUMBER_STARTS and len(text) < _LONGEST_NUMBER:
        return _number(text)
    return _WORDS.get(text, text)


def tagged(text: str, tag: str) -> Any:
    """A tag that kubectl does not know leaves text. Raises ValueError."""
    if tag == f"{_TAG}binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if tag not in _TYPES:
        return text
    if type(value := plain(text)) not in _TYPES[tag]:
        raise ValueError
    return value


def as_key(value: Any) -> str:
    """Raises ValueError."""
    if value is None or isinstance(value, list | dict):
        raise ValueError
    return str(value).lower()


def whole_if_possible(text: str) -> float | str:
    """kubectl sends 1.0 as 1."""
    number = float(text)
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


@lru_cache(maxsize=1024)
def _number(text: str) -> Any:
    digits = text.replace("_", "")
    if text.startswith(".") and re.search(r"(?<!\d)_|_(?!\d)", text):
        return text
    if found := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if found[1] else 0)
        if -(2**63) <= number < 2**64:
            return number
    number_or_text = whole_if_possible(digits) if _FLOAT.fullmatch(digits) else text
    return text if isinstance(number_or_text, str) else number_or_text
