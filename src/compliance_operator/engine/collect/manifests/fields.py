"""Which field makes an object invalid. It is asked only once the object has been refused."""

from contextlib import suppress
from typing import Any

from compliance_operator.core.results.kinds import BINDING_KINDS, ROLE_KINDS, WORKLOAD_KINDS
from compliance_operator.engine.facts.pod_traits import POD, Json, fault_in
from compliance_operator.engine.facts.workloads import pod_templates

_METADATA = {"name": str, "generateName": str, "namespace": str, "labels": {}, "annotations": {}}
_TEMPLATE = {"metadata": _METADATA, "spec!": POD}
_WORKLOAD = {"spec!": {"template!": _TEMPLATE}}
_RULE = {key: [str] for key in ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")}
_SELECTOR = {"matchLabels": {}, "matchExpressions": [{"key!": str, "operator!": str, "values": [str]}]}
_REFERENCE = {"kind!": str, "name!": str}
_SHAPES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(WORKLOAD_KINDS, _WORKLOAD),
    "Pod": _TEMPLATE,
    "CronJob": {"spec!": {"jobTemplate!": _WORKLOAD}},
    **{kind: {"rules": [_RULE], "aggregationRule": {"clusterRoleSelectors": [_SELECTOR]}} for kind in ROLE_KINDS},
    **{kind: {"roleRef!": _REFERENCE, "subjects": [_REFERENCE]} for kind in BINDING_KINDS},
    "ServiceAccount": {"automountServiceAccountToken": bool},
    "NetworkPolicy": {"spec": {"podSelector": _SELECTOR}},
}


def invalid_field(read_as: str, item: Json) -> str:
    """Such as "spec.containers is missing"."""
    if fault := fault_in(item, {"metadata!": _METADATA, **_SHAPES.get(read_as, {"spec": {}})}):
        return fault.lstrip(".")
    metadata = item["metadata"]
    if not metadata.get("name") and not metadata.get("generateName"):
        return "metadata.name is missing"
    with suppress(AttributeError, LookupError, TypeError):
        for template in pod_templates(read_as, item):
            if fault := fault_in(template["spec"], POD):
                return f"in a pod template, {fault.lstrip('.')}"
    return "a field is missing or of the wrong type"
