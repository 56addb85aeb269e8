"""One test's use of the shared control plane: nodes, scans, operators, and questions about their state."""

import asyncio
import os
import secrets
import subprocess
from datetime import UTC, datetime

import yaml

from compliance_operator.api import names
from compliance_operator.core.text.words import timestamp
from compliance_operator.engine.collect.benchmarks import BENCHMARKS
from compliance_operator.runtime.resources import CONFIG_MAPS, EVENTS, JOBS, LEASES, NODES, PODS
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import CHAINS, EXCEPTIONS, NODE_RESULTS, RESULTS, RULE_SETS, SCANS
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.forked import run_command
from tests.cluster.operator import Operator
from tests.cluster.waiting import eventually

OUR_JOBS = JOBS.within(NAMESPACE)
OUR_PODS = PODS.within(NAMESPACE)


def condition(scan, kind):
    return next((each for each in scan.get("status", {}).get("conditions", []) if each["type"] == kind), {})


class Cluster:
    def __init__(self, control_plane, api, kubelets, folder, operator_token):
        self.control_plane = control_plane
        self.api = api  # as an administrator
        self.kubelets = kubelets
        self.folder = folder
        self.operator_token = operator_token
        self.operators = []

    async def add_node(self, name, role="worker", *, ready=True, labels=None, spec=None):
        roles = {} if role == "worker" else {f"node-role.kubernetes.io/{role}": ""}
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelets.port}},
            "conditions": [_readiness(ready)],
        }
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux", **roles, **(labels or {})}}
        await self.api.create(NODES, NODES.new(metadata, spec=spec or {}, status=status))

    async def add_three_nodes(self):
        await asyncio.gather(
            self.add_node("cp-1", "control-plane"), self.add_node("worker-1"), self.add_node("worker-2")
        )

    async def set_ready(self, name, ready):
        await self.api.patch(NODES, name, {"status": {"conditions": [_readiness(ready)]}}, "status")

    async def start_operator(self, *flags, scan_job=None, kubeconfig=None, wait=True):
        """Under the chart's own RBAC. `scan_job` holds settings, such as {"startGracePeriod": "2s"}."""
        if scan_job:
            name = f"test-config-{secrets.token_hex(4)}"
            data = {"config.yaml": yaml.safe_dump({"scanJob": scan_job})}
            await self.api.create(
                CONFIG_MAPS.within(NAMESPACE), CONFIG_MAPS.new({"name": name}, immutable=True, data=data)
            )
            flags = (*flags, f"--operator-config-name={name}")
        kubeconfig = kubeconfig or self.control_plane.write_kubeconfig("operator", self.operator_token)
        self.operators.append(
            operator := Operator(kubeconfig, self.folder / f"operator-{len(self.operators)}.log", *flags)
        )
        return await operator.ready() if wait else operator

    async def create_scan(self, name="cis", **spec):
        return await self.api.create(SCANS, SCANS.new({"name": name}, spec={"scanner": "kube-bench", **spec}))

    async def edit_scan(self, name="cis", **spec):
        return await self.api.patch(SCANS, name, {"spec": spec})

    async def trigger(self, name="cis", value=None):
        await self.api.patch(SCANS, name, {"metadata": {"annotations": {names.TRIGGER: value or secrets.token_hex(4)}}})

    async def scan_when(self, holds, name="cis"):
        """The scan, once `holds(its status)`."""
        scan = None

        async def matching():
            nonlocal scan
            scan = await self.api.get(SCANS, name)
            return scan and "status" in scan and holds(scan["status"]) and scan

        try:
            return await eventually(matching)
        except AssertionError:
            raise AssertionError(f"the scan stayed at:\n{yaml.safe_dump(scan and scan.get('status'))}") from None

    async def condition_when(self, kind, reason, name="cis"):
        scan = await self.scan_when(lambda status: condition({"status": status}, kind).get("reason") == reason, name)
        return condition(scan, kind)

    async def ended(self, name="cis", *, after=None):
        """The scan, once a run has ended that is later than the one in `after`, an earlier look at it."""
        old = after["status"]["lastScanID"] if after else None
        return await self.scan_when(lambda now: now["phase"] in ("Done", "Failed") and now["lastScanID"] != old, name)

    async def run_scan(self, name="cis", **spec):
        await self.create_scan(name, **spec)
        return await self.ended(name)

    async def run_again(self, name="cis"):
        """The scan after its next run: the one that an edit has just started, or else a triggered one."""
        generation = (await self.api.get(SCANS, name))["metadata"]["generation"]
        idle = ("Done", "Failed", "Ignored")
        before = await self.scan_when(
            lambda now: now["observedGeneration"] >= generation or now["phase"] not in idle, name
        )
        if before["status"]["phase"] not in idle:
            return await self.ended(name)
        await self.trigger(name)
        return await self.ended(name, after=before)

    async def list(self, resource, labels=""):
        return [item async for item in self.api.items(resource, labels=labels)]

    async def until_count(self, resource, count, labels=""):
        async def counted():
            return len(await self.list(resource, labels)) == count

        await eventually(counted)
        return await self.list(resource, labels)

    async def result(self, scan):
        return await self.api.get(RESULTS, scan["status"]["scanHistory"][0]["resultRef"])

    async def node_results(self, scan):
        """The specs of the latest run's node results, by node."""
        selector = names.run_selector(scan["metadata"]["uid"], scan["status"]["lastScanID"])
        return {item["spec"]["nodeName"]: item["spec"] for item in await self.list(NODE_RESULTS, selector)}

    async def events(self, subject):
        selector = f"involvedObject.uid={subject['metadata']['uid']}"
        return [item async for item in self.api.items(EVENTS.within("default"), fields=selector)]

    async def event_when(self, subject, reason):
        async def recorded():
            return next((event for event in await self.events(subject) if event["reason"] == reason), None)

        return await eventually(recorded)

    async def cli(self, *arguments, stdin=None):
        """Run `compliance-operator` as an administrator with a kubeconfig would."""
        return await asyncio.to_thread(run_command, *arguments, stdin=stdin, KUBECONFIG=self.control_plane.kubeconfig)

    async def kubectl(self, *arguments, stdin=None):
        return await self.run(self.control_plane.kubectl_command(*arguments), stdin)

    async def clear(self):
        """Leave the control plane as the next test expects it."""
        for operator in self.operators:
            operator.kill()
        for scan in await self.list(SCANS):
            await self.api.delete(SCANS, scan["metadata"]["name"])
            try:
                await self.api.patch(SCANS, scan["metadata"]["name"], {"metadata": {"finalizers": None}})
            except ApiError as error:
                assert error.status == 404
        namespaced = [each.within(NAMESPACE) for each in (JOBS, LEASES, EVENTS)]
        for resource in (*namespaced, RESULTS, NODE_RESULTS, RULE_SETS, CHAINS, EXCEPTIONS, BENCHMARKS):
            while await self.api.delete_some(resource, labels=""):
                pass
        await self.until_count(OUR_PODS, 0, names.SCAN_UID)
        while await self.api.delete_some(NODES, labels=""):
            pass

    async def run(self, command, stdin=None):
        # In a thread, because the simulated kubelets share this event loop.
        environment = os.environ | {"KUBECONFIG": str(self.control_plane.kubeconfig)}
        return await asyncio.to_thread(
            subprocess.run, command, input=stdin, env=environment, capture_output=True, text=True, timeout=300
        )


def _readiness(ready):
    return {"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp(datetime.now(UTC))}
