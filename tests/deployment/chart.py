"""The chart, rendered."""

import json
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm" / "compliance-operator"
NAME = "compliance-operator"
NAMESPACE = "compliance-operator-system"
IMAGE = "registry.example.com/compliance-operator"

EVERYTHING = {
    "replicaCount": 2,
    "imagePullSecrets": [{"name": "registry"}],
    "knowledge": {"volume": {"configMap": {"name": "rules"}}},
    "tolerations": [{"operator": "Exists"}],
    "podLabels": {"team": "security"},
    "networkPolicy": {"enabled": True, "apiServer": {"cidrs": ["192.0.2.1/32"]}},
} | {
    feature: {"enabled": True}
    for feature in ("metrics", "serviceMonitor", "prometheusRule", "grafanaDashboard", "policyReports")
}


def template(values, *arguments, release=NAME, namespace=NAMESPACE):
    command = ["helm", "template", release, CHART, "--namespace", namespace, "--values", "-", *arguments]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values=None, *arguments, **options):
    result = template({"image": {"repository": IMAGE}} | (values or {}), *arguments, **options)
    assert result.returncode == 0, result.stderr
    return [item for item in yaml.safe_load_all(result.stdout) if item]


def of_kind(objects, *kinds):
    return [item for item in objects if item["kind"] in kinds]


def one(objects, kind, name=None):
    (item,) = (item for item in of_kind(objects, kind) if name in (None, item["metadata"]["name"]))
    return item


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(expression["operator"] == "Exists" for expression in expressions)
    matches = selector.get("matchLabels", {}).items() <= labels.items()
    return matches and all(expression["key"] in labels for expression in expressions)
