"""Where a kind of object lives on the API server."""

from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote

Json = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    kind: str
    namespace: str = ""  # empty for a cluster-scoped kind, or for all namespaces

    def within(self, namespace: str) -> Self:
        return replace(self, namespace=namespace)

    @property
    def group_path(self) -> str:
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}"

    def path(self, name: str = "", subresource: str = "") -> str:
        scope = ["namespaces", self.namespace] if self.namespace else []
        parts = [quote(part, safe="") for part in (*scope, self.plural, name, subresource) if part]
        return "/".join([self.group_path, *parts])

    def new(self, metadata: Json, **fields: Any) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}

    def reference(self, name: str, uid: str) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "name": name, "uid": uid}


_ADMISSION = "admissionregistration.k8s.io/v1"
ADMISSION_BINDINGS = Resource(_ADMISSION, "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")
ADMISSION_POLICIES = Resource(_ADMISSION, "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
CONFIG_MAPS = Resource("v1", "configmaps", "ConfigMap")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition")
EVENTS = Resource("v1", "events", "Event")
INGRESSES = Resource("networking.k8s.io/v1", "ingresses", "Ingress")
JOBS = Resource("batch/v1", "jobs", "Job")
LEASES = Resource("coordination.k8s.io/v1", "leases", "Lease")
NAMESPACES = Resource("v1", "namespaces", "Namespace")
NODES = Resource("v1", "nodes", "Node")
PODS = Resource("v1", "pods", "Pod")
SECRETS = Resource("v1", "secrets", "Secret")
