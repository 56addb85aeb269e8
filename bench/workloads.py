"""What the benchmarks fill a cluster with. No controller runs, so owners and pods are all made here."""

import asyncio

from compliance_operator.core.results.kinds import KINDS
from compliance_operator.runtime.resources import Resource
from tests.fixtures.objects import PRIVILEGED, binding, plain, pod_spec, role, workload

PODS_PER_WORKLOAD, PODS_PER_NAMESPACE = 5, 50
PRIVILEGED_EVERY = 20


async def fill(api, start, stop):
    """From a cluster of `start` pods to one of `stop`."""
    numbers = iter(range(start // PODS_PER_NAMESPACE, stop // PODS_PER_NAMESPACE))

    async def work():
        for number in numbers:
            await _add_namespace(api, number)

    await asyncio.gather(*(work() for _ in range(8)))


async def add_teams(api, numbers, deployments):
    """For `bench-namespaces`: a namespace for each number, with an owner, an admin and workloads that have no pod."""
    left = iter(numbers)

    async def work():
        for number in left:
            namespace = f"team-{number}"
            await _create(api, plain("v1", "Namespace", namespace, labels={"owner": f"owner-{number // 5}"}))
            await _create(api, binding(f"lead-{number}", "admin", namespace))
            for index in range(number * deployments, (number + 1) * deployments):
                await _create(api, workload("Deployment", f"app-{index}", spec_of(index), namespace))

    await asyncio.gather(*(work() for _ in range(8)))


async def _create(api, item, owner=None):
    if owner:
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
        item["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    resource, namespace = Resource(*KINDS[item["kind"]], item["kind"]), item["metadata"].get("namespace")
    return await api.create(resource.within(namespace) if namespace else resource, item)


async def _add_namespace(api, number):
    namespace, count = f"team-{number}", PODS_PER_NAMESPACE // PODS_PER_WORKLOAD
    await _create(api, plain("v1", "Namespace", namespace))
    await _create(api, plain("v1", "ServiceAccount", "default", namespace))
    await _create(api, role("reader", [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}], namespace))
    for index in range(number * count, (number + 1) * count):
        name, spec = f"app-{index}", spec_of(index)
        await _create(
            api, binding(name, "reader", namespace, "Role") if index % 2 else binding(name, "view", namespace)
        )
        deployment = await _create(api, workload("Deployment", name, spec, namespace))
        replicas = await _create(api, workload("ReplicaSet", f"{name}-1", spec, namespace), deployment)
        for pod in range(PODS_PER_WORKLOAD):
            await _create(api, workload("Pod", f"{name}-1-{pod}", spec, namespace, labels={"app": name}), replicas)


def spec_of(index):
    """Three in four say nothing of security, as most workloads do, and so fail several checks each."""
    spec = pod_spec(PRIVILEGED if index % PRIVILEGED_EVERY == 0 else None)
    (container,) = spec["containers"]
    if index % 4:
        del spec["securityContext"], spec["automountServiceAccountToken"], container["securityContext"]
    container |= {
        # No two workloads are alike, or a policy's verdict on one would do for all.
        "image": f"registry.test/app-{index}:1.{index % 7}.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(8)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
    }
    return spec
