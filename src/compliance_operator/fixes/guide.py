"""The README of the folder: the order, the risks, the way back, and what is not fixed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from compliance_operator.core.text.printable import one_line, printable
from compliance_operator.core.text.words import natural_order, some_names
from compliance_operator.fixes.changes import CONFIG_FOLDER, Step
from compliance_operator.fixes.kubeadm import shared_steps
from compliance_operator.fixes.plan import Plan

_HOW = """\
Nothing has been changed yet. Read the risks below and the scripts in `nodes/`, and back up etcd. Then:

```sh
./apply.sh --check    # only asks each node whether its steps can be applied
./apply.sh
```

It needs bash, openssl and kubectl as a cluster administrator. It reaches a node with `ssh NODE sudo`, or with the
command in `NODE_SHELL`, to which it adds the node's name and `bash -s`. It goes one node at a time. A step that fails
is taken back on that node, and the script stops. Run it again to go on from there.
"""
_STEPS = {
    Step.FILES: "Modes and owners. A mode only loses bits. A kubelet whose own files change restarts.",
    Step.KUBELET: "A drop-in for the kubelet, which restarts. Running pods stay.",
    Step.PROXY: "The mode of a volume in kube-proxy's DaemonSet. Its pods are replaced.",
    Step.CONTROL_PLANE: "Flags and volumes in the manifests. Each pod restarts: a lone API server is away meanwhile.",
    Step.ENCRYPTION: "The API servers restart to write with the key, and every Secret is written again. The key is "
    "made on the first of them, and copied to the others through the shell. It is never in this folder.",
}
_BACK = """\
## The way back

`./undo.sh` takes the steps back, the last first, and decrypts the Secrets before the API servers lose the key. It
refuses to put back a file or a ConfigMap that has changed since, as at an upgrade.
The key, the audit log and a user that was added stay.
Each node keeps its old files in `/var/lib/compliance-fix/`, under the run's ID, the step and `files/`.
"""
_KEPT = """\
The changes that every node needs also go in kubeadm's ConfigMaps, so `kubeadm upgrade` and `kubeadm join` keep them. If
you give kubeadm a ClusterConfiguration file of your own, copy the new `extraArgs` and `extraVolumes` to it.

`./join.sh NODE [FLAG...]` runs `kubeadm join` there unless the node has joined, approves its serving certificate, and
limits the modes of its files.
"""
_NEW_SERVER = f"Before a control-plane node joins, copy `{CONFIG_FOLDER}` to it, or its API server does not start.\n"
_NOT_KEPT = """\
Only some nodes get the fixes for {}, so kubeadm's ConfigMaps do not. A kubelet's drop-in outlasts an upgrade. A change
to a manifest does if you give `kubeadm upgrade` the flag `--patches /etc/kubernetes/patches` on that node.
"""


def guide(plan: Plan) -> str:
    run = plan.run
    parts = [f"# Fixes for {_code(run.scan_name)}, run {run.scan_id} of {run.benchmark}\n"]
    if plan.fixes:
        parts += [_HOW, *_steps(plan), _BACK]
    if upgrades := list(_upgrades(plan)):
        parts += ["## Upgrades and new nodes\n", *upgrades]
    if plan.left:
        parts += ["## Not fixed\n", *_left(plan)]
    return "\n".join(parts)


def _code(text: str) -> str:
    return "`" + one_line(text).replace("`", "'") + "`"


def _nodes(names: Sequence[str]) -> str:
    return some_names([_code(name) for name in names], 10)


def _steps(plan: Plan) -> Iterator[str]:
    for step, summary in _STEPS.items():
        nodes = defaultdict(list)
        for fix in (fix for fixes in plan.by_node(step).values() for fix in fixes):
            nodes[fix.check_id, fix.row.text.description, fix.risk].append(fix.node)
        rows = [
            f"| {check} {title} | {_nodes(nodes[check, title, risk])} | {risk} |\n"
            for check, title, risk in sorted(nodes, key=lambda key: natural_order(key[0]))
        ]
        if rows:
            yield f"## Step {step}\n\n{summary}\n\n| Check | Nodes | Risk |\n| --- | --- | --- |\n{''.join(rows)}"


def _upgrades(plan: Plan) -> Iterator[str]:
    shared = shared_steps(plan)
    kept = {fix.check_id for each in shared.values() for fix in each.fixes}
    if kept:
        yield _KEPT
    if Step.CONTROL_PLANE in shared:
        yield _NEW_SERVER
    settings = (fixes for step in (Step.KUBELET, Step.CONTROL_PLANE) for fixes in plan.by_node(step).values())
    if others := {fix.check_id for fixes in settings for fix in fixes} - kept:
        yield _NOT_KEPT.format(", ".join(sorted(others, key=natural_order)))


def _left(plan: Plan) -> Iterator[str]:
    nodes = defaultdict(list)
    for each in plan.left:
        nodes[each.check_id, each.title, each.reason, each.advice].append(each.node)
    for key in sorted(nodes, key=lambda key: natural_order(key[0])):
        check, title, reason, advice = key
        # Indented, so that a node's text is shown and never taken for markup.
        quoted = "".join(f"    {line}\n" for line in printable(f"{title}\n{advice}").splitlines())
        yield f"### {_code(check)} on {_nodes(nodes[key])}\n\n{reason}\n\n{quoted}"
