"""Write docs/fields.md from the CRDs, so that the manual and `kubectl explain` say the same."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compliance_operator.api.crds import CUSTOM_RESOURCES
from compliance_operator.api.names import GROUP

PAGE = Path(__file__).parent.parent / "docs/fields.md"
INTRODUCTION = """\
# Fields

Every field of the [scanner's resources](api.md), as `kubectl explain` shows it. `./dev generate` writes this page from
the models. An optional field that is empty, zero or false is left out of what the operator writes.
"""
# Kubernetes documents what is inside these.
_STANDARD = {"conditions", "tolerations", "resources", "imagePullSecrets"}


def page() -> str:
    lines = [INTRODUCTION]
    # The first place where each shape of object appears. Later ones point to it.
    explained: dict[str, str] = {}
    for resource in CUSTOM_RESOURCES:
        if resource.group != GROUP:
            continue
        definition = resource.definition()["spec"]
        kind, schema = definition["names"]["kind"], definition["versions"][0]["schema"]["openAPIV3Schema"]
        lines += [f"## {kind}\n", f"{schema['description']}\n", "| Field | Type | Default | Meaning |"]
        lines.append("| --- | --- | --- | --- |")
        for part in ("spec", "status"):
            lines += _rows(kind, part, schema["properties"].get(part, {}), explained)
        lines.append("")
    return "\n".join(lines)


def _rows(kind: str, path: str, schema: dict[str, Any], explained: dict[str, str]) -> Iterator[str]:
    explained[_shape(schema)] = f"`{path}` of {kind}"
    for name, field in schema.get("properties", {}).items():
        inner, here = field.get("items", field), f"{path}.{name}{'[]' * ('items' in field)}"
        default = "required" if name in schema.get("required", []) else ""
        if "default" in field:
            default = f"`{json.dumps(field['default']).strip(chr(34))}`"
        has_fields = "properties" in inner and name not in _STANDARD
        earlier = has_fields and explained.get(_shape(inner))
        meaning = field["description"] + (f" Its fields are those of {earlier}." if earlier else "")
        yield f"| `{here}` | {_type_of(inner)} | {default} | {meaning} |"
        if has_fields and not earlier:
            yield from _rows(kind, here, inner, explained)


def _shape(schema: dict[str, Any]) -> str:
    return " ".join(schema.get("properties", {}))


def _type_of(field: dict[str, Any]) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if "maximum" in field:
        return f"{field['minimum']:.0f} to {field['maximum']:.0f}"
    return "time" if field.get("format") == "date-time" else str(field["type"])


if __name__ == "__main__":
    PAGE.write_text(page())
