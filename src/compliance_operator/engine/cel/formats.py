"""Kubernetes' named formats, such as format.dns1123Label(). Each is held as its name."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

import cel_expr_python.cel as cel

from compliance_operator.engine.cel.addresses import is_url
from compliance_operator.engine.cel.overloads import Overload, function, method, succeeds_at

_TEXT = cel.Type.STRING
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"
_BASE64 = "[A-Za-z0-9+/]"
_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](.[0-9]+)?(z|[-+][0-9]{2}:[0-9]{2})"


def _like(pattern: str, longest: int | None = None) -> Callable[[str], bool]:
    return lambda text: len(text) <= (longest or len(text)) and bool(re.fullmatch(pattern, text))


def _as_prefix(fits: Callable[[str], bool], text: str) -> bool:
    """The API server puts one letter in place of a last dash and the character before it."""
    return fits(f"{text[:-2]}a" if text[1:].endswith("-") else text)


def _is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return _like(_WORD, 63)(name) and (not slash or _NAMES["dns1123Subdomain"](prefix))


def _is_date(text: str) -> bool:
    return _like("[0-9]{4}-[0-9]{2}-[0-9]{2}")(text) and succeeds_at(date.fromisoformat)(text)


def _is_moment(text: str) -> bool:
    day, _, time = text.lower().partition("t")
    return _is_date(day) and _like(_TIME)(time)


_NAMES = {
    "dns1123Label": _like(_LABEL, 63),
    "dns1123Subdomain": _like(rf"{_LABEL}(\.{_LABEL})*", 253),
    "dns1035Label": _like(f"(?=[a-z]){_LABEL}", 63),
}
_FORMATS: dict[str, Callable[[str], bool]] = {
    **_NAMES,
    **{f"{name}Prefix": partial(_as_prefix, fits) for name, fits in _NAMES.items()},
    "qualifiedName": _is_qualified_name,
    "labelValue": _like(f"({_WORD})?", 63),
    "uri": is_url,
    "uuid": _like("(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"),
    "byte": _like(f"({_BASE64}{{4}})*{_BASE64}{{2}}(==|{_BASE64}=|{_BASE64}{{2}})"),
    "date": _is_date,
    "datetime": _is_moment,
}

# A function of ours cannot give an optional. The compiler makes one of what these give, with none for empty.
GIVE_OPTIONALS = ("named", "validate")
OVERLOADS: list[Overload] = [
    *(function(f"format.{name}", [], _TEXT, partial(str, name)) for name in _FORMATS),
    function("format.named", [_TEXT], cel.Type.DYN, lambda name: name if name in _FORMATS else ""),
    method(
        "validate", [_TEXT, _TEXT], cel.Type.DYN, lambda name, text: [] if _FORMATS[name](text) else [f"is no {name}"]
    ),
]
