"""An object, made into what the API server would hand a policy."""

import base64
import re
from datetime import date, datetime
from typing import Any

from compliance_operator.core.scanners.redaction import REDACTED
from compliance_operator.core.text.words import timestamp
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.policies.model import NAME_LABEL, NAMESPACES, Target

# The library would end a text at a NUL, and crash on half a surrogate pair.
_UNFIT = re.compile(r"[\x00\ud800-\udfff]")
_TOKEN_VOLUME = "kube-api-access-"
# Deployment tools keep a copy of the whole object in an annotation, and OpenShift a token.
_MAY_HOLD_DATA = re.compile(r"applied|original|token|\.value$", re.IGNORECASE)
_LONGEST_ANNOTATION = 256
_STARTED = ("containers", "initContainers")
_AMOUNTS = ("limits", "requests", "hard")
_MAPS = (*_AMOUNTS, "labels", "annotations", "matchLabels", "nodeSelector")
_UNSET_AT_ZERO = (
    *("hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "stdinOnce", "tty", "paused"),
    *("hostPort", "nodePort", "minReadySeconds", "initialDelaySeconds"),
)
# What the API server gives a pod, but not a template.
POD_DEFAULTS = {"serviceAccountName": "default", "enableServiceLinks": True}


def as_json(value: Any) -> Any:
    """With no null field, and nothing that only YAML has."""
    if isinstance(value, dict):
        return {_as_key(key): as_json(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | set):
        return [as_json(each) for each in value]
    if isinstance(value, str):
        return _UNFIT.sub("\ufffd", value)
    if isinstance(value, datetime):
        return timestamp(value) if value.tzinfo else f"{value.isoformat()}Z"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else value


def _as_key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(as_json(key))


def as_sent(item: Json) -> Json:
    """A manifest, as the API server would store it. That labels a namespace with its name."""
    sent: dict[str, Any] = as_json(item)
    if (sent["apiVersion"], sent["kind"]) == (NAMESPACES.api_version, NAMESPACES.kind):
        sent["metadata"].setdefault("labels", {})[NAME_LABEL] = sent["metadata"].get("name", "")
    typed = ("metadata",) if _is_custom(sent) else ("metadata", "spec")
    return sent | {key: _as_stored(sent[key]) for key in typed if key in sent}


def _is_custom(item: Json) -> bool:
    group = item["apiVersion"].rpartition("/")[0]
    return "." in group and group != "networking.k8s.io"


def _as_stored(value: Any, key: str = "") -> Any:
    """Kubernetes' own types hold a quantity as text, and drop most of what is empty. Charts leave much so."""
    if not isinstance(value, dict):
        return [_as_stored(each) for each in value] if isinstance(value, list) else value
    if key in _AMOUNTS:
        return {name: str(each) if type(each) in (int, float) else each for name, each in value.items()}
    if key in _MAPS:
        return value
    return {name: _as_stored(each, name) for name, each in value.items() if not _is_dropped(name, each)}


def _is_dropped(name: str, value: Any) -> bool:
    if isinstance(value, str | list):
        return not value and name != "storageClassName"
    return not value and name in (_MAPS if isinstance(value, dict) else _UNSET_AT_ZERO)


def without_data(secret: Json) -> Json:
    """Its metadata and its type."""

    def safe(key: str, value: Any) -> Any:
        is_plain = isinstance(value, str) and len(value) <= _LONGEST_ANNOTATION and "{" not in value
        return value if is_plain and not _MAY_HOLD_DATA.search(key) else REDACTED

    metadata = dict(secret["metadata"])
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {key: safe(key, value) for key, value in annotations.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": secret.get("type") or "Opaque"}


def as_pod(template: Json, workload: Json, *, live: bool) -> Json:
    """The pod that a controller would send, named as its workload. If live, with the defaults that only pods get."""
    of_workload = workload["metadata"]
    name = of_workload.get("name", "")
    owner = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": name, "controller": True}
    template = _as_stored(template) if _is_custom(workload) else template
    metadata = {**(template.get("metadata") or {}), "name": name, "ownerReferences": [owner]}
    metadata["namespace"] = of_workload.get("namespace")
    spec = template["spec"]
    if live:
        spec = {**POD_DEFAULTS, **spec}
        spec |= {key: [_defaulted(each, spec) for each in spec[key]] for key in _STARTED if spec.get(key)}
    return {"metadata": metadata, "spec": spec}


def _defaulted(container: Json, spec: Json) -> Json:
    if limits := (resources := container.get("resources") or {}).get("limits"):
        container = {**container, "resources": resources | {"requests": limits | (resources.get("requests") or {})}}
    if spec.get("hostNetwork") and container.get("ports"):
        ports = [{"hostPort": port.get("containerPort"), **port} for port in container["ports"]]
        container = {**container, "ports": ports}
    return container


def level_token_volume(pod: Json) -> None:
    """Its name's random end is all that tells most pods of one template apart. This changes the pod."""
    spec, same = pod["spec"], f"{_TOKEN_VOLUME}xxxxx"
    volumes = spec.get("volumes") or ()
    token = next((each for each in volumes if "projected" in each and each["name"].startswith(_TOKEN_VOLUME)), None)
    if token and len(name := token["name"]) == len(same) and all(each["name"] != same for each in volumes):
        containers = (each for key in (*_STARTED, "ephemeralContainers") for each in spec.get(key) or ())
        for user in (token, *(mount for each in containers for mount in each.get("volumeMounts") or ())):
            if user["name"] == name:
                user["name"] = same


def request_for(target: Target, metadata: Json) -> Json:
    kind = {"group": target.group, "version": target.version, "kind": target.kind}
    resource = {"group": target.group, "version": target.version, "resource": target.plural}
    return {
        "operation": "CREATE",
        "kind": kind,
        "requestKind": kind,
        "resource": resource,
        "requestResource": resource,
        "name": metadata.get("name"),
        "namespace": metadata.get("name" if target == NAMESPACES else "namespace"),
        "dryRun": False,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    }
