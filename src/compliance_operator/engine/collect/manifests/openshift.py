"""OpenShift's Templates, as `oc process` fills them in when it is given no parameter."""

import json
import re
from typing import Any

from compliance_operator.core.scanners.streams.sections import MAX_OBJECT_BYTES, Broken, too_complex

_TEXT = re.compile(r"\$\{(\w+)\}")
_VALUE = re.compile(r"\$\{\{(\w+)\}\}")


def is_template(item: Any) -> bool:
    versions = ("template.openshift.io/v1", "v1")
    return isinstance(item, dict) and item.get("kind") == "Template" and item.get("apiVersion") in versions


def objects_of(template: dict[str, Any], line: int) -> list[Any]:
    """A parameter with no value stays as it is written. Raises Broken."""
    objects, parameters = template.get("objects") or [], template.get("parameters") or []
    if not isinstance(objects, list) or not isinstance(parameters, list):
        raise Broken("is not a valid Template: objects and parameters must be lists", line)
    values = {
        str(each.get("name")): each["value"] if isinstance(each["value"], str) else json.dumps(each["value"])
        for each in parameters
        if isinstance(each, dict) and each.get("value") is not None
    }
    room = MAX_OBJECT_BYTES

    def value_of(reference: re.Match[str]) -> str:
        nonlocal room
        value = values.get(reference[1], reference[0])
        if (room := room - len(value)) < 0:
            raise too_complex(line)
        return value

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {_TEXT.sub(value_of, key): filled(each) for key, each in value.items()}
        if not isinstance(value, str):
            return [filled(each) for each in value] if isinstance(value, list) else value
        if not (reference := _VALUE.fullmatch(value)):
            return _TEXT.sub(value_of, value)
        text = value_of(reference)
        try:
            return json.loads(text) if text.count("[") + text.count("{") < 32 else text
        except ValueError:
            return text

    return [filled(each) for each in objects]
