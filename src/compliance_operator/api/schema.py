"""Turn a pydantic model into a CustomResourceDefinition with a structural schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import BaseModel

Schema = dict[str, Any]

# Deleting a CRD deletes every result of its kind.
_NEVER_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    path: str
    wide: bool = False


AGE = Column("Age", "date", ".metadata.creationTimestamp")


@dataclass(frozen=True)
class CustomResource:
    """A kind. Its model has `spec`, and may have `status`."""

    model: type[BaseModel]
    group: str
    version: str
    short_names: Sequence[str]
    columns: Sequence[Column]
    categories: Sequence[str] = ()
    namespaced: bool = False
    spec_rules: Sequence[Mapping[str, str]] = ()
    # Defaults and rules suit what users write. What the operator writes must read back byte for byte.
    written_by_users: bool = True
    spec_defaults: Mapping[str, Any] | None = None
    # For a spec that never changes. managedFields then does not list each of its fields, in every object.
    atomic_spec: bool = False

    @property
    def plural(self) -> str:
        return f"{self.model.__name__.lower()}s"

    def definition(self) -> Schema:
        kind = self.model.__name__
        schema = self._schema()
        version: Schema = {"name": self.version, "served": True, "storage": True}
        if "status" in schema["properties"]:
            version["subresources"] = {"status": {}}
        version["additionalPrinterColumns"] = [
            {"name": column.name, "type": column.type, "jsonPath": column.path}
            | ({"priority": 1} if column.wide else {})
            for column in self.columns
        ]
        version["schema"] = {"openAPIV3Schema": schema}
        names = {"kind": kind, "listKind": f"{kind}List", "plural": self.plural, "singular": kind.lower()}
        optional = {"shortNames": list(self.short_names), "categories": list(self.categories)}
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": f"{self.plural}.{self.group}",
                "labels": {"app.kubernetes.io/name": "compliance-operator", "app.kubernetes.io/component": "crd"},
                "annotations": dict(_NEVER_PRUNED),
            },
            "spec": {
                "group": self.group,
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "names": names | {key: value for key, value in optional.items() if value},
                "versions": [version],
            },
        }

    def as_yaml(self) -> str:
        # Helm 3's `show crds` joins the files with nothing between them.
        header = "---\n# Generated from the pydantic models.\n"
        return header + yaml.safe_dump(self.definition(), sort_keys=False, width=110)

    def _schema(self) -> Schema:
        source = self.model.model_json_schema(by_alias=True)
        properties: Schema = {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": _structural(source["properties"]["spec"], source["$defs"], self.written_by_users),
        }
        if "status" in source["properties"]:
            properties["status"] = _structural(source["properties"]["status"], source["$defs"], False)
        if self.spec_rules:
            properties["spec"]["x-kubernetes-validations"] = [dict(rule) for rule in self.spec_rules]
        if self.atomic_spec:
            properties["spec"]["x-kubernetes-map-type"] = "atomic"
        for name, default in (self.spec_defaults or {}).items():
            properties["spec"]["properties"][name]["default"] = default
        return {"type": "object", "description": source["description"], "required": ["spec"], "properties": properties}


def _structural(node: Schema, definitions: Schema, written_by_users: bool) -> Schema:
    """Kubernetes allows no references, and spells an optional value as an absent one."""
    node = dict(node)
    if "anyOf" in node:
        (choice,) = (choice for choice in node.pop("anyOf") if choice != {"type": "null"})
        node = choice | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    node.pop("title", None)
    if not written_by_users:
        node.pop("x-kubernetes-validations", None)
    if not written_by_users or not node.get("default"):
        node.pop("default", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "properties" in node:
        node["properties"] = {
            name: _structural(child, definitions, written_by_users) for name, child in node["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _structural(node[key], definitions, written_by_users)
    return {key: list(value) if isinstance(value, list) else value for key, value in node.items()}
