"""A ComplianceScan on the cluster, and what its runs leave there."""

import json
import uuid
from dataclasses import dataclass

import yaml

from e2e.support.cluster import GROUP, REPOSITORY, apply, cli, eventually, get, items, kubectl

SAMPLE_CONTENT = REPOSITORY / "e2e" / "content" / "sample-data-stream.xml"
SAMPLE = {"scanner": "openscap", "content": {"name": "sample-content", "key": SAMPLE_CONTENT.name}}
# On a node where `Node.holding_scans` is in force, this scan goes on until the test lets it end.
HOLDABLE = {**SAMPLE, "profile": "xccdf_compliance-operator.sample_profile_ballast"}


@dataclass(frozen=True)
class Scan:
    name: str

    @classmethod
    def create(cls, name, **spec):
        apply({"apiVersion": f"{GROUP}/v1alpha1", "kind": "ComplianceScan", "metadata": {"name": name}, "spec": spec})
        return cls(name)

    @classmethod
    def from_yaml(cls, text):
        apply(text)
        return cls(yaml.safe_load(text)["metadata"]["name"])

    def status(self):
        return get("compliancescan", self.name).get("status", {})

    def ended(self, after=None):
        """Wait for a run other than `after` to end."""

        def ended_run():
            status = self.status()
            is_new = status.get("phase") in ("Done", "Failed") and status.get("lastScanID") != after
            return is_new and Run(self, status)

        return eventually(ended_run, f"a run of {self.name} to end")

    def run_again(self):
        before = self.status()["lastScanID"]
        kubectl("annotate", "compliancescan", self.name, f"{GROUP}/trigger={uuid.uuid4()}", "--overwrite")
        return self.ended(after=before)

    def owned(self, kind):
        return items(kind, "--selector", f"{GROUP}/scan-name={self.name}")

    def running_pod(self, node_name):
        def running():
            pods = self.owned("pods")
            return [p for p in pods if p["spec"].get("nodeName") == node_name and p["status"]["phase"] == "Running"]

        return eventually(running, f"the scanner to run on {node_name}")[0]

    def await_results(self, count):
        eventually(lambda: len(self.owned("compliancescannoderesults")) >= count, f"{count} nodes' results")

    def await_no_jobs(self):
        eventually(lambda: not self.owned("jobs,pods"), f"the Jobs and pods of {self.name} to go")

    def describe(self):
        return kubectl("describe", "compliancescan", self.name)

    def await_described(self, text):
        eventually(lambda: text in self.describe(), f"`kubectl describe` to show {text}")


@dataclass(frozen=True)
class Run:
    scan: Scan
    status: dict

    @property
    def id(self):
        return self.status["lastScanID"]

    @property
    def outcome(self):
        return self.status["phase"], self.status["lastScanResult"]

    def result(self):
        return get("compliancescanresult", self.status["scanHistory"][0]["resultRef"])["spec"]

    def nodes(self, node_type=None):
        """Each stored node result, by node name."""
        results = [item["spec"] for item in items("csnsr", "--selector", f"{GROUP}/scan-id={self.id}")]
        by_name = {result["nodeName"]: result for result in results}
        assert len(by_name) == len(results), "a node has two results"
        return {name: result for name, result in by_name.items() if node_type in (None, result["nodeType"])}

    def errors(self):
        """Why each node that could not be scanned was not, as `Reason: message`."""
        return {
            name: f"{check['reason']}: {check['actualValue']}"
            for name, node in self.nodes().items()
            for check in node.get("nonPassResults", [])
            if check["id"] == "scan-error"
        }

    def report(self):
        return json.loads(cli("report", self.scan.name, "--scan-id", self.id, "--format", "json").stdout)


def statuses(node_result):
    passed = dict.fromkeys(node_result.get("passedIDs", []), "PASS")
    return passed | {check["id"]: check["status"] for check in node_result.get("nonPassResults", [])}


def changes(before, after):
    """(node, check, new status) for every check that differs between two runs."""
    old = {name: statuses(result) for name, result in before.nodes().items()}
    new = {name: statuses(result) for name, result in after.nodes().items()}
    assert {name: set(checks) for name, checks in old.items()} == {name: set(checks) for name, checks in new.items()}
    return {(name, key, status) for name in new for key, status in new[name].items() if old[name][key] != status}
