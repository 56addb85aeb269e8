"""Where an object of any kind keeps its pod templates, and which object answers for a pod."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from compliance_operator.core.results.kinds import ADD_ON_WORKLOAD_KINDS, KINDS, WORKLOAD_KINDS
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.facts.verdicts import Verdicts

MAX_OWNER_CHAIN = 16
_OWN_VERSIONS = {
    **{kind: version for kind, (version, _) in KINDS.items()},
    **{kind: versions[0] for kind, (versions, _) in ADD_ON_WORKLOAD_KINDS.items()},
}
OWN_GROUPS = {kind: version.rpartition("/")[0] for kind, version in _OWN_VERSIONS.items()}
# What looks like a template there is a pattern that pods are compared with, or a schema's example.
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "apiextensions.k8s.io")


class Owner(NamedTuple):
    uid: str
    api_version: str
    kind: str
    name: str

    @property
    def shown_kind(self) -> str:
        return shown_kind(self.api_version, self.kind)


class Token(NamedTuple):
    account: str
    mounted: bool | None  # None leaves it to the account


@dataclass(frozen=True, slots=True)
class PodFacts:
    verdicts: Verdicts
    on_host_network: bool
    images: tuple[str, ...]
    token: Token


@dataclass(frozen=True, slots=True)
class Runner:
    """A pod, something that makes pods, or the owner of such a thing."""

    named: NamedObject
    uid: str
    owner: Owner | None
    facts: PodFacts | None  # None if it has ended, is an old revision, or has no template
    runs_once: bool = False
    lasting: Verdicts = ()  # on a Job itself, which is still there when its pods have ended


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def shown_kind(api_version: str, kind: str) -> str:
    """Another API's "Deployment" must not come under a waiver for the real one."""
    group = group_of(api_version)
    return kind if group == group_of(_OWN_VERSIONS.get(kind, api_version)) else f"{kind}.{group}"


def pod_templates(kind: str, item: Json) -> list[Json]:
    """Each with its `spec`, and perhaps `metadata`. A pod is its own."""
    if kind == "Pod":
        return [item]
    if kind in WORKLOAD_KINDS:
        return [(item["spec"]["jobTemplate"] if kind == "CronJob" else item)["spec"]["template"]]
    if kind in ADD_ON_WORKLOAD_KINDS:
        # A Rollout with `workloadRef` has a template with no containers, or none.
        template = item["spec"].get("template") or {}
        return [template] if (template.get("spec") or {}).get("containers") else []
    is_policy = group_of(item.get("apiVersion", "")).endswith(_POLICY_GROUPS)
    body = {key: value for key, value in item.items() if key not in ("metadata", "status")}
    return [] if is_policy or "metadata" not in item else list(_templates_within(body))


def _templates_within(value: Any, key: str = "", holder: Json | None = None) -> Iterator[Json]:
    """By shape, under whatever key: an object that lists containers is a pod's spec."""
    if isinstance(value, list):
        for each in value:
            yield from _templates_within(each, key)
    elif isinstance(value, dict) and (spec := _as_pod_spec(value)):
        metadata = holder.get("metadata") if holder and key == "spec" else None
        yield {"spec": spec, **({"metadata": metadata} if metadata else {})}
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _templates_within(each, str(name), value)


def _as_pod_spec(value: Json) -> Json | None:
    lists = {key: value[key] for key in ("containers", "initContainers") if isinstance(value.get(key), list)}
    # A step of Tekton's or of Argo Workflows' is a container by itself.
    if not lists and value.get("image") and isinstance(value["image"], str) and _opens_the_node({}, [value]):
        step = {key: value[key] for key in ("name", "image", "securityContext") if key in value}
        return _as_pod_spec({"containers": [step]})
    containers = [each for own in lists.values() for each in own]
    if not containers or not all(isinstance(each, dict) for each in containers):
        return None
    # With no image, it is a patch over an operator's own template, and what it leaves out tells nothing.
    has_image = any(each.get("image") and isinstance(each["image"], str) for each in containers)
    if not has_image and not _opens_the_node(value, containers):
        return None
    # Knative's need no name.
    named = {key: [{"name": str(n), **each} for n, each in enumerate(own, 1)] for key, own in lists.items()}
    if not named.get("containers"):
        named = {"containers": named["initContainers"], "initContainers": []}
    return {**value, **named}


def _opens_the_node(spec: Json, containers: list[Json]) -> bool:
    contexts = [each["securityContext"] for each in containers if isinstance(each.get("securityContext"), dict)]
    volumes = spec["volumes"] if isinstance(spec.get("volumes"), list) else []
    return (
        any(spec.get(key) for key in ("hostPID", "hostIPC", "hostNetwork"))
        or any(isinstance(each, dict) and each.get("hostPath") for each in volumes)
        or any(each.get("privileged") or (each.get("capabilities") or {}).get("add") for each in contexts)
    )


def has_ended(kind: str, pod: Json, status: Json) -> bool:
    if kind == "Job":
        return any(
            c["type"] in ("Complete", "Failed") and c["status"] == "True" for c in status.get("conditions") or ()
        )
    if kind != "Pod":
        return False
    # The containers' states are known before the pod's phase.
    states = [each.get("state") or {} for each in status.get("containerStatuses") or ()]
    stopped = pod.get("restartPolicy") == "Never" and states and all("terminated" in state for state in states)
    return bool(stopped or status.get("phase") in ("Succeeded", "Failed"))


def owner_of(metadata: Json) -> Owner | None:
    owner = next((each for each in metadata.get("ownerReferences") or () if each.get("controller")), None)
    if not owner or (owner["kind"], owner["apiVersion"]) == ("Node", "v1"):  # a static pod stands for itself
        return None
    return Owner(owner["uid"], owner["apiVersion"], owner["kind"], owner["name"])


def top_owner(runner: Runner, by_uid: Mapping[str, Runner], listed: Collection[tuple[str, str]]) -> NamedObject:
    """Anyone can write an owner reference, so one to a `listed` (group, kind) counts only if that very object exists.

    An owner that is in no namespace is named in its pod's, whose team answers for the pod.
    """
    top, namespace = runner.named, runner.named.namespace
    for _ in range(MAX_OWNER_CHAIN):
        if not (owner := runner.owner):
            break
        claimed = NamedObject(owner.shown_kind, owner.name, namespace)
        if (group_of(owner.api_version), owner.kind) not in listed:
            return claimed
        parent = by_uid.get(owner.uid)
        if not parent or parent.named.key not in (claimed.key, ("", claimed.kind, claimed.name)):
            break
        runner, top = parent, claimed
    return top
