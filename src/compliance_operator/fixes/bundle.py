"""The folder that `fix` writes, and the order of its steps."""

import shlex
from collections.abc import Iterable, Iterator
from importlib.resources import files

from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.fixes.changes import Call, ProxyChange, Step
from compliance_operator.fixes.guide import guide
from compliance_operator.fixes.kubeadm import modes_for_new_nodes, shared_steps
from compliance_operator.fixes.node_files import shared_files, step_files
from compliance_operator.fixes.plan import Plan, asks_for_certificate

PROGRAMS = ("apply.sh", "undo.sh", "join.sh")
_NEW_NODE = "new-node"
_NODE_STEPS: list[Step] = [step for step in Step if step is not Step.PROXY]


def bundle(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each file's path in the folder, and its text."""
    yield "README.md", guide(plan)
    if not plan.fixes:
        return
    purpose = "Applies the fixes. It can be run again after a failure."
    yield "apply.sh", _program(plan, purpose, _lines(_checks(plan)), _lines(_apply(plan)))
    yield "undo.sh", _program(plan, "Takes back what apply.sh did, the last step first.", _lines(_undo(plan)))
    if shared := shared_steps(plan):
        yield from _joining(plan)
    for name in ("cluster.sh", "node.sh", "kubeadm.sh"):
        yield f"lib/{name}", files(__package__).joinpath(name).read_text(encoding="utf-8")
    for step in _NODE_STEPS:
        for node, fixes in plan.by_node(step).items():
            yield from ((f"nodes/{node}/{name}", text) for name, text in step_files(step, fixes).items())
    for step, each in shared.items():
        yield from ((f"nodes/{each.keeper}/{name}", text) for name, text in shared_files(step, each).items())


def _joining(plan: Plan) -> Iterator[tuple[str, str]]:
    lines = [*_lines([("require_cluster", plan.run.origin.cluster_id)]), 'join_node "$@"', 'await_signed_kubelet "$1"']
    if modes := modes_for_new_nodes(plan):
        lines += [f"STEPS={_NEW_NODE}", 'require_machine "$1"', f'apply "$1" {Step.FILES}', 'await_kubelet "$1"']
        yield from ((f"{_NEW_NODE}/{name}", text) for name, text in step_files(Step.FILES, modes).items())
    yield "join.sh", _program(plan, "Joins a node, unless it has joined, and gives it what kubeadm cannot.", lines)


def _lines(calls: Iterable[Call]) -> list[str]:
    return list(map(shlex.join, calls))


def _program(plan: Plan, purpose: str, *parts: list[str]) -> str:
    head = [
        "#!/usr/bin/env bash",
        f"# {purpose} Read README.md first.",
        "set -euo pipefail",
        f"RUN={shlex.quote(plan.run.scan_id)}",
        'source "$(dirname "${BASH_SOURCE[0]}")/lib/cluster.sh"',
    ]
    return "\n\n".join("\n".join(lines) for lines in (head, *parts)) + "\n"


def _proxy_changes(plan: Plan) -> list[ProxyChange]:
    changes = (each for fix in plan.fixes for each in fix.changes if isinstance(each, ProxyChange))
    return list({change.volume: change for change in changes}.values())


def _keep(plan: Plan, step: Step) -> Iterator[Call]:
    """After the step has ended on every node, so that an upgrade never finds a flag before its file."""
    if not (shared := shared_steps(plan).get(step)):
        return
    if step is Step.KUBELET:
        known = [*(each.node_name for each in plan.run.skipped_nodes), *plan.nodes]
        yield "keep_for_kubelets", shared.keeper, shared.name, f"{plan.run.scan_start_time:%Y-%m-%dT%H:%M:%SZ}", *known
    else:
        yield "keep_for_control_planes", shared.keeper, shared.name, *plan.nodes_of(NodeType.CONTROL_PLANE)


def _checks(plan: Plan) -> Iterator[Call]:
    """Whatever can be refused is refused before the first change."""
    yield "require_cluster", plan.run.origin.cluster_id
    if keyed := plan.by_node(Step.ENCRYPTION):
        yield "require_control_planes", *keyed
    for change in _proxy_changes(plan):
        yield "require_proxy_volume", change.volume
    shared = shared_steps(plan).values()
    for node in dict.fromkeys([*(fix.node for fix in plan.fixes), *(each.keeper for each in shared)]):
        yield "require_machine", node
    for step in _NODE_STEPS:
        yield from (("check", node, step) for node in plan.by_node(step))
    yield from (("check", each.keeper, each.name) for each in shared)
    yield ("stop_if_only_checking",)


def _apply(plan: Plan) -> Iterator[Call]:
    yield from (("apply", node, Step.FILES) for node in plan.by_node(Step.FILES))
    for node, fixes in plan.by_node(Step.KUBELET).items():
        yield "apply", node, Step.KUBELET
        yield "await_signed_kubelet" if any(map(asks_for_certificate, fixes)) else "await_kubelet", node
    yield from _keep(plan, Step.KUBELET)
    yield from (("set_proxy_mode", change.volume, change.mode) for change in _proxy_changes(plan))
    servers, keyed = plan.by_node(Step.CONTROL_PLANE), plan.by_node(Step.ENCRYPTION)
    if plan.verifies_kubelets:
        yield "require_signed_kubelets", next(iter(servers))
    if keyed:
        yield "share_key", *keyed
    if servers:
        yield ("note_ready_nodes",)
    for step in (Step.CONTROL_PLANE, Step.ENCRYPTION):
        for node in plan.by_node(step):
            yield "apply", node, step
            yield ("await_nodes",)
        yield from _keep(plan, step)
    if keyed:
        yield ("rewrite_secrets",)
    yield "say", "Done. Scan again."


def _undo(plan: Plan) -> Iterator[Call]:
    def on_nodes(step: Step) -> list[Call]:
        nodes: list[Call] = [("undo", node, step) for node in reversed(plan.by_node(step))]
        shared = shared_steps(plan).get(step)
        kept: list[Call] = [("undo", shared.keeper, shared.name)] if shared else []
        # The configuration must not name files that are gone. Otherwise a node that refuses leaves it as it is.
        return kept + nodes if step is Step.CONTROL_PLANE else nodes + kept

    if servers := plan.by_node(Step.CONTROL_PLANE):
        yield ("note_ready_nodes",)
    if keyed := plan.by_node(Step.ENCRYPTION):
        yield from on_nodes(Step.ENCRYPTION)
        yield "require_cluster", plan.run.origin.cluster_id
        # A server that has joined since would go on encrypting what the others can no longer read.
        yield "require_control_planes", *keyed
        yield ("rewrite_secrets",)  # in the clear, while the servers still have the key
    yield from on_nodes(Step.CONTROL_PLANE)
    for change in _proxy_changes(plan):
        yield "require_cluster", plan.run.origin.cluster_id
        yield "set_proxy_mode", change.volume, change.old_mode
    yield from on_nodes(Step.KUBELET)
    yield from on_nodes(Step.FILES)
    if servers:
        yield ("await_nodes",)
    yield "say", "Undone."
