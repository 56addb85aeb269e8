"""The shape of a pod spec. What is wrong with one is for the policies to say."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Json = Mapping[str, Any]


class Summarised(NamedTuple):
    """A detail that does not spell out each of its faults."""

    text: str
    faults: tuple[str, ...]


_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")
_TYPE_NAMES = {bool: "true or false", int: "a whole number", str: "text", list: "a list", dict: "a mapping"}
# The fields that our rules read. One that ends in ! must be there.
_CONTEXT = {
    **dict.fromkeys(("privileged", "allowPrivilegeEscalation", "runAsNonRoot", "readOnlyRootFilesystem"), bool),
    **{key: {"type": str} for key in ("seccompProfile", "appArmorProfile")},
    "runAsUser": int,
    "capabilities": {"add": [str], "drop": [str]},
    "windowsOptions": {"hostProcess": bool},
}
_CONTAINER = {
    "name!": str,
    "image": str,
    "securityContext": _CONTEXT,
    "ports": [{"hostPort": int, "containerPort": int}],
    "env": [{"name!": str, "valueFrom": {}}],
    "envFrom": [{}],
    "volumeMounts": [{"readOnly": bool}],
}
POD = {
    **dict.fromkeys(("hostPID", "hostIPC", "hostNetwork", "hostUsers", "automountServiceAccountToken"), bool),
    **{key: [_CONTAINER] for key in ("containers!", "initContainers", "ephemeralContainers")},
    **dict.fromkeys(("serviceAccountName", "serviceAccount"), str),
    "securityContext": _CONTEXT,
    "os": {},
    "volumes": [{"hostPath": {"path!": str}, "csi": {"driver": str}}],
}


def containers_of(spec: Json) -> list[Json]:
    """Raises TypeError or KeyError, as all here do, on what is no pod spec."""
    if not spec["containers"]:
        raise TypeError
    return [each for key in _CONTAINERS for each in spec.get(key) or ()]


def require_shape(pod: Any) -> None:
    if fault_in(pod, POD):
        raise TypeError


def fault_in(value: Any, shape: Any) -> str:
    """The path to the first field that does not fit, and what is wrong with it. Empty if all do."""
    wanted: Any = shape if isinstance(shape, type) else type(shape)
    if type(value) is not wanted:
        return f" must be {_TYPE_NAMES[wanted]}"
    if isinstance(shape, list):
        for place, item in enumerate(value):
            if fault := fault_in(item, shape[0]):
                return f"[{place}]{fault}"
    elif isinstance(shape, dict):
        for key, inner in shape.items():
            found, is_needed = value.get(name := key.rstrip("!")), key.endswith("!")
            if is_needed and found in (None, []):
                return f".{name} is missing"
            if found is not None and (fault := fault_in(found, inner)):
                return f".{name}{fault}"
    return ""


def typed(source: Json, key: str, kind: type) -> Any:
    """None if it is not there. The API server would refuse the text "true", and we must not guess at it."""
    value = source.get(key)
    if value is not None and type(value) is not kind:
        raise TypeError
    return value
