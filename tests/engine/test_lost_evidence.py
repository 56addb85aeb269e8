"""A check whose evidence was lost never passes.

Each file of a node, those of its processes included, is lost in turn and in each way. So is each list of a cluster.
A rule may pass afterwards, or not apply, only if it did not rest on that evidence and says just what it said before.
"""

import json
import os
import random
import re
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import pytest
from aiohttp import web

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.failure import ScanProblem
from compliance_operator.core.results.kinds import KINDS
from compliance_operator.engine.collect import cluster as collector
from compliance_operator.engine.collect.node.reader import NodeReader
from compliance_operator.engine.facts.inventory import ClusterView
from compliance_operator.engine.facts.node import NodeView, Setting, Source
from compliance_operator.engine.judge import cluster as cluster_judge
from compliance_operator.engine.judge import node as node_judge
from compliance_operator.engine.rules.criteria import ClusterCriterion, NodeCriterion
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from tests.engine.nodes import KUBELET_CONFIG, PKI, POD_KUBECONFIG, SECRET, FakeNode, certificate, kubelet_yaml
from tests.engine.rancher_nodes import K3sNode, Rke2Node
from tests.faults.proxy import Proxy, refusal
from tests.fixtures.catalog import CATALOG
from tests.fixtures.policies import benchmark_with

SEED = 20
ALL_CLEAR = (Status.PASS, Status.NOT_APPLICABLE)
LOSSES = ("missing", "unreadable", "empty", "garbled")


class Allowed(NamedTuple):
    """The first three are regular expressions."""

    rule: str
    evidence: str
    loss: str
    reason: str


EXCEPTIONS = [
    Allowed(".*-(mode|owner)", "/.*", "empty|garbled", "A file's mode and owner do not depend on what is in it."),
    Allowed(
        "(pki|cni|admin-kubeconfig|etcd-data-files|kubelet-config|kubelet-unit)-.*(mode|owner)",
        r".*(/pki/|/tls/|/net\.d/|/member/|\.d/.*\.conf|/agent/[^/]*$|admin\.conf|k3s\.yaml|supervisor\.kubeconfig).*",
        "missing",
        "These rules judge the files that are there. One that is gone has no mode, and gives nothing away.",
    ),
    Allowed(
        ".*",
        r"/etc/default/etcd|/etc/rancher/k3s/config\.yaml|.*\.service\.d/.*",
        "empty",
        "These files may be empty. One that is older than the process is what it read; a newer one gives WARN.",
    ),
    Allowed(
        "apiserver-validating-webhooks",
        r".*/(kube-apiserver\.yaml|bin/k3s)",
        ".*",
        "It is for old versions. With the version lost it applies again, and the process's flags decide it.",
    ),
    Allowed(
        "sshd-not-running",
        "sshd's (comm|cgroup)",
        "missing|empty|garbled",
        "A process whose files go has ended, and one with another name is another program.",
    ),
]


def hardened_control_plane(root):
    """With the certificates that kubeadm gives it, and the five files that a hardened API server has."""
    node = FakeNode(root).as_control_plane()
    for name in ("apiserver", "etcd/server"):
        node.write(f"{PKI}/{name}.crt", certificate("leaf"), 0o644)
        node.write(f"{PKI}/{name}.key", SECRET)
    files = {
        "authentication-config": "kind: AuthenticationConfiguration\nanonymous: {enabled: false}",
        "authorization-config": "kind: AuthorizationConfiguration\nauthorizers: [{type: Node}, {type: RBAC}]",
        "audit-policy-file": "kind: Policy\nrules: [{level: Metadata}]",
        "encryption-provider-config": "kind: EncryptionConfiguration\n"
        "resources: [{resources: [secrets], providers: [{kms: {}}]}]",
        "admission-control-config-file": "kind: AdmissionConfiguration\n"
        "plugins: [{name: PodSecurity, configuration: {defaults: {enforce: baseline}}}]",
    }
    for flag, text in files.items():
        node.write(f"/etc/kubernetes/{flag}", text)
    node.api_server(
        *(f"--{flag}=/etc/kubernetes/{flag}" for flag in files),
        *(f"--tls-cert-file={PKI}/apiserver.crt", f"--tls-private-key-file={PKI}/apiserver.key"),
        *("--etcd-servers=https://127.0.0.1:2379", "--audit-log-path=/var/log/audit.log"),
    )
    node.etcd(
        *(f"--cert-file={PKI}/etcd/server.crt", f"--key-file={PKI}/etcd/server.key", "--client-cert-auth"),
        *(f"--trusted-ca-file={PKI}/etcd/ca.crt", "--listen-client-urls=https://127.0.0.1:2379"),
    )
    node.write("/etc/kubernetes/admin.conf", SECRET)
    node.write("/etc/cni/net.d/10-bridge.conflist", "{}")
    return node


def stock_worker(root):
    node = FakeNode(root).as_worker()
    node.kubelet(config=f"authentication: {{x509: {{clientCAFile: {PKI}/ca.crt}}}}\nrotateCertificates: true")
    node.kube_proxy("--kubeconfig=/conf/kubeconfig.conf", kubeconfig=POD_KUBECONFIG)
    return node


def loose_machine(root):
    """Each fault is in a file that overrules a sound one, or a safe default. Losing that file must not mend it."""
    node = FakeNode(root)
    node.write(KUBELET_CONFIG, kubelet_yaml())
    node.write("/etc/kubelet.d/open.conf", kubelet_yaml("authentication: {anonymous: {enabled: true}}"))
    node.service("kubelet", f"--config={KUBELET_CONFIG}", "--config-dir=/etc/kubelet.d", unit="IPAddressDeny=any")
    node.write("/etc/systemd/system/kubelet.service.d/open.conf", "[Service]\nIPAddressDeny=\n")
    node.service("etcd", unit="EnvironmentFile=-/etc/default/etcd")
    node.write("/etc/default/etcd", "ETCD_AUTO_TLS=true\n")
    node.process(["/usr/sbin/sshd"], "/system.slice/ssh.service")
    return node


def k3s_server(root):
    node = K3sNode(root).install("server")
    node.config("kube-apiserver-arg: [anonymous-auth=true]")
    return node


def rke2_agent(root):
    return Rke2Node(root).install("agent")


def scanned(node, role):
    """By rule: what it concluded, and the facts that it asked for."""
    facts = NodeReader(str(node.root), CATALOG).facts(role)
    rules = (rule for rule in CATALOG.rules.values() if isinstance(rule.criterion, NodeCriterion))
    views = [(rule, NodeView(facts)) for rule in rules if role in rule.component.roles]
    return facts, {rule.name: (node_judge.judge_rule(rule, view), view.touched) for rule, view in views}


def evidence_of(node, facts, touched):
    """The processes and the files that those facts are from, as a pattern."""
    paths, components = [], []
    for kind, name, *flag in touched:
        if kind == "files":
            paths += [file.path for file in facts.files[name]]
            components += [
                each for each in CATALOG.components if name.startswith(f"{each}-") and "manifest" not in name
            ]
        elif isinstance(setting := facts.settings[name][flag[0]], Setting):
            components.append(name)
            paths += [setting.place] if setting.source is not Source.FLAG and setting.name[:2] != "--" else []
    pids = {node.pids.get(name) or getattr(node, "pid", 0) for name in components if name != "node"}
    return "|".join([*map(re.escape, paths), *(rf"/proc/{pid}/\w+" for pid in pids)])


@contextmanager
def losing(node, path, loss, chance):
    """A file that is spoilt keeps its old times, so that they cannot give it away."""
    file = node.path(path)
    content, status, folder = file.read_bytes(), file.stat(), file.parent.stat()
    with pytest.MonkeyPatch.context() as patch:
        if loss == "missing":
            file.rename(node.root.parent / "aside")
            node.stamp(path.rpartition("/")[0], edited=True)
        elif loss == "unreadable":
            # The tests may run as root, whom no mode keeps out.
            for call in ("open", "lstat"):
                patch.setattr(os, call, refusing(getattr(os, call), str(file)))
        else:
            kept = content[: chance.randrange(len(content) + 1)]
            file.write_bytes(kept + b"\xff" + chance.randbytes(40) + b"\xff" if loss == "garbled" else b"")
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        yield
    if loss == "missing":
        (node.root.parent / "aside").rename(file)
    file.write_bytes(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.utime(file.parent, ns=(folder.st_atime_ns, folder.st_mtime_ns))


def refusing(call, refused):
    def guarded(path, *arguments, **options):
        if str(path) == refused:
            raise PermissionError(13, "Permission denied")
        return call(path, *arguments, **options)

    return guarded


def passes_without_evidence(node):
    role, chance = NodeReader(str(node.root), CATALOG).role, random.Random(SEED)
    opened, really_open = set(), os.open
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "open", lambda path, *rest: opened.add(path) or really_open(path, *rest))
        facts, before = scanned(node, role)
    passed = {name: touched for name, (conclusion, touched) in before.items() if conclusion.status is Status.PASS}
    evidence = {name: evidence_of(node, facts, touched) for name, touched in passed.items()}
    assert len(passed) > 10
    assert not any(conclusion.status is Status.WARN for conclusion, _ in before.values())
    for file in sorted(each for each in node.root.rglob("*") if each.is_file() and not each.is_symlink()):
        path = f"/{file.relative_to(node.root)}"
        for loss in LOSSES if str(file) in opened else ("missing", "unreadable"):
            with losing(node, path, loss, chance):
                try:
                    after = scanned(node, role)[1]
                except ScanProblem:
                    continue  # the whole node is an error
            for name, (now, _) in after.items():
                is_untouched = said(now) == said(before[name][0]) and not re.fullmatch(evidence.get(name, ""), path)
                if now.status in ALL_CLEAR and not is_untouched:
                    yield name, named_by_process(node, path), loss


def said(conclusion):
    """Less the file in which to change a flag, which is only advice."""
    return conclusion.status, re.sub(r"\(flag .*\)", "", conclusion.found)


def named_by_process(node, path):
    """/proc/7/stat as "etcd's stat"."""
    names = {str(pid): name for name, pid in node.pids.items()}
    return re.sub(r"^/proc/(\d+)/", lambda found: f"{names[found[1]]}'s ", path)


def reasons_for(case, exceptions):
    return {each for each in exceptions if all(map(re.fullmatch, each[:3], case))}


def test_no_node_rule_passes_without_its_evidence(tmp_path):
    builders = (hardened_control_plane, stock_worker, loose_machine, k3s_server, rke2_agent)
    cases = {case for build in builders for case in passes_without_evidence(build(tmp_path / build.__name__))}

    assert sorted(case for case in cases if not reasons_for(case, EXCEPTIONS)) == []
    assert {each for case in cases for each in reasons_for(case, EXCEPTIONS)} == set(EXCEPTIONS)


LIST_EXCEPTIONS = [
    Allowed(
        ".*",
        "(?!Namespace$|Service$|ClusterRole).*",
        "without items",
        "A cluster may have none of these, and a whole list with no items is how the API server says so.",
    ),
]


def spoilt_answer(loss, answer, chance):
    page = json.loads(answer.body)
    return {
        "missing": lambda: refusal(404, "NotFound"),
        "unreadable": lambda: refusal(403, "Forbidden"),
        "empty": lambda: web.Response(content_type="application/json"),
        "garbled": lambda: web.json_response(body=answer.body[: chance.randrange(len(answer.body) - 2)] + b"\xff"),
        "not a list": lambda: web.json_response({"kind": "Status", "metadata": {}}),
        "with a garbled item": lambda: web.json_response(page | {"items": [{"metadata": 7}]}),
        "without items": lambda: web.json_response(page | {"items": [], "metadata": {}}),
    }[loss]()


async def test_no_cluster_rule_passes_without_its_lists(control_plane, api, monkeypatch):
    monkeypatch.setattr(collector, "_PAUSES", (0,))
    rules = [rule for rule in CATALOG.rules.values() if isinstance(rule.criterion, ClusterCriterion)]
    kinds, chance, cases = sorted(KINDS), random.Random(SEED), set()
    benchmark = benchmark_with([], [rule.name for rule in rules])
    whole = await collector.read_cluster(api, "v1.34.3", benchmark)
    assert not whole.gaps.keys() & set(kinds)

    async with (
        Proxy(control_plane).running() as proxy,
        connect(ambient(str(proxy.kubeconfig(control_plane.admin_token)))) as spoilt,
    ):
        for loss in (*LOSSES, "not a list", "with a garbled item", "without items"):

            async def spoil(call, forward, loss=loss):
                return spoilt_answer(loss, await forward(), chance)

            with proxy.applying(spoil):
                gaps = (await collector.read_cluster(spoilt, "v1.34.3", benchmark)).gaps
            for kind in kinds:
                inventory = replace(whole, gaps={kind: gaps[kind]} if kind in gaps else {})
                for rule in (rule for rule in rules if kind in rule.criterion.kinds):
                    if cluster_judge.judge_rule(rule, ClusterView(inventory)).status is not Status.ERROR:
                        cases.add((rule.name, kind, loss))

    assert sorted(case for case in cases if not reasons_for(case, LIST_EXCEPTIONS)) == []
