"""What every OSCAL document is made of."""

import re
import uuid
from typing import Any

from compliance_operator.core.results.checks import Rule
from compliance_operator.core.text.printable import one_line

_NAMESPACE = "https://compliance.openfuyao.cn/ns/oscal"


def new_id() -> str:
    return str(uuid.uuid4())


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """OSCAL allows no empty array or string."""
    return {name: value for name, value in fields.items() if value}


def props(**values: object) -> list[dict[str, str]]:
    texts = {name: one_line(str(value)) for name, value in values.items()}
    return [{"name": name, "ns": _NAMESPACE, "value": text} for name, text in texts.items() if text]


def catalogues(rule: Rule) -> list[dict[str, str]]:
    """Controls are spelt as NIST's OSCAL catalog spells them: AC-6(5) is ac-6.5."""
    controls = [each.lower().replace("(", ".").rstrip(")") for each in rule.controls]
    return [prop for each in controls for prop in props(control=each)] + [
        prop for each in rule.ccis for prop in props(cci=each)
    ]


def markup(text: str) -> str:
    """OSCAL's prose is Markdown."""
    return re.sub(r"[\\`*\[\]<>{}~^]", r"\\\g<0>", one_line(text))
