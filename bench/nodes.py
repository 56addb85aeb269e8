"""Node objects with the size and the names of a cloud's."""

import hashlib

from compliance_operator.runtime.resources import NODES

CONTROL_PLANES = 3


def node_name(number):
    """63 characters."""
    return f"prod-eu-north-general-{_hex(number)[:6]}-{number:05d}.compute.internal.example.com"


def node_object(number, log_port):
    name, zone = node_name(number), f"eu-north-1{'abc'[number % 3]}"
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "general-8x32",
        "topology.kubernetes.io/region": "eu-north-1",
        "topology.kubernetes.io/zone": zone,
        "cloud.example.com/node-pool": f"pool-{number % 20}",
        "cloud.example.com/instance": f"i-{_hex(number)[:17]}",
    } | ({"node-role.kubernetes.io/control-plane": ""} if number < CONTROL_PLANES else {})
    since = "2026-01-01T00:00:00Z"
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    resources = {"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "Hostname", "address": name}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}},
        "capacity": resources,
        "allocatable": resources,
        "conditions": [
            {
                "type": kind,
                "status": state,
                "reason": "Kubelet",
                "lastHeartbeatTime": since,
                "lastTransitionTime": since,
            }
            for kind, state in states.items()
        ],
        "nodeInfo": {"operatingSystem": "linux", "machineID": _hex(number)[:32], "kubeletVersion": "v1.34.3"},
        # A kubelet lists at most 50.
        "images": [
            {
                "names": [f"registry.example.com/app-{n}@sha256:{_hex(n)}", f"registry.example.com/app-{n}:v1.{n}.0"],
                "sizeBytes": 50_000_000 + n,
            }
            for n in range(50)
        ],
    }
    metadata = {"name": name, "labels": labels, "creationTimestamp": since}
    return NODES.new(metadata, spec={"providerID": f"example://{zone}/{number}"}, status=status)


def _hex(number):
    return hashlib.sha256(str(number).encode()).hexdigest()
