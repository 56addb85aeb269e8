"""Scan pods that run the real program, with the command and the variables that the operator gave them."""

from collections import defaultdict

from tests.cluster.forked import run_command
from tests.cluster.kubelet import Behaviour


def run_real_agents(cluster, node=None):
    """The cluster-wide checks get their own account's rights. Every node's root is that of `node`, a FakeNode."""
    plane = cluster.control_plane
    kubeconfig = plane.write_kubeconfig("scan", plane.token_of("compliance-scan-cluster"))

    def log(pod):
        (container,) = pod["spec"]["containers"]
        words = [f"--root={node.root}" if each.startswith("--root=") else each for each in container["command"][1:]]
        variables = {each["name"]: each["value"] for each in container.get("env", ())}
        done = run_command(*words, **variables, KUBECONFIG=kubeconfig)
        assert done.returncode == 0, done.stderr
        return done.stdout.encode()

    cluster.kubelets.behaviour = defaultdict(lambda: Behaviour(log=log))
