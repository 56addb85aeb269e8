"""Run docs/audit.md's own commands on three control planes of which one differs. Then upgrade, and join a worker.

The tests are the chapters of one story. Only `./dev e2e-fix` collects this file, and last: an upgrade has no way back.
"""

import json
import re
import shutil
from functools import partial
from types import SimpleNamespace

import pytest

from e2e.fix.servers import assert_every_server_reads_every_secret, secrets_crossing_servers
from e2e.fix.support import (
    ADDRESSES,
    LAB,
    NODES,
    SERVERS,
    WORKER,
    as_administrator,
    assert_nodes_work,
    await_system_pods,
    open_node_findings,
    write_canary,
)
from e2e.support import release
from e2e.support.cluster import RELEASE, REPOSITORY, apply, cli, eventually, helm, run
from e2e.support.nodes import Node
from e2e.support.scans import Scan, statuses

SCAN = Scan("cis-benchmark-scan")
ODD_SERVER, NEW_WORKER = SERVERS[1], Node("worker-2")
SCHEDULER = "/etc/kubernetes/manifests/kube-scheduler.yaml"
# The lab's kernel and images are not those that kubeadm looks for.
ON_THE_LAB = "--ignore-preflight-errors=all"
# What a storage class would give. The kubelet makes a local volume writable for the pod's fsGroup.
VOLUME = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: evidence}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: /var/lib/evidence}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [worker-1]}]}]
"""


def documented_commands():
    """Those up to the archived run, and those after it. A blank line stands between two commands."""
    parts = (REPOSITORY / "docs/audit.md").read_text().split("\n## Afterwards\n")
    return ["\n\n".join(re.findall(r"```sh\n(.*?)\n```", part, re.DOTALL)).split("\n\n") for part in parts]


@pytest.fixture(autouse=True)
def deleting_a_scan_leaves_nothing():
    """These tests share one scan."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("audit")


@pytest.fixture(scope="module")
def shell(folder):
    """An administrator's, on a cluster with a registry, a volume and no operator."""
    values = release.values()
    run(LAB, "registry")
    helm("uninstall", RELEASE, "--wait")
    WORKER.shell("mkdir -p /var/lib/evidence")
    apply(VOLUME)
    for name in ("helm", "manifests"):
        (folder / name).symlink_to(REPOSITORY / name)
    editor = folder / "editor"
    editor.write_text("""#!/bin/sh\nsed -i "s/reason: ''/reason: A test stands in for the person./" "$1"\n""")
    editor.chmod(0o755)
    image = values["image"]
    variables = {"IMAGE": image["repository"], "TAG": image["tag"], "EDITOR": str(editor)}

    return partial(as_administrator, folder=folder, **variables)


@pytest.fixture(scope="module")
def audit(shell):
    """As far as the fixes are applied."""
    write_canary()
    ODD_SERVER.write(SCHEDULER, ODD_SERVER.read(SCHEDULER).replace("bind-address=127.0.0.1", "bind-address=0.0.0.0"))
    eventually(lambda: "=0.0.0.0" in ODD_SERVER.command_line("kube-scheduler"), "the scheduler to restart")
    await_system_pods()
    commands, afterwards = documented_commands()
    assert len(commands) <= 13
    applying = commands.index("fixes/apply.sh")
    for command in commands[:applying]:
        shell(command)
    stock = SCAN.ended()
    with secrets_crossing_servers() as answers:
        shell(commands[applying])
    return SimpleNamespace(stock=stock, answers=answers, rest=[*commands[applying + 1 :], *afterwards])


def test_the_report_names_the_control_plane_that_differs(audit):
    outcomes = {node: statuses(result) for node, result in audit.stock.nodes("control-plane").items()}
    usual = outcomes[SERVERS[0].name]
    assert usual["1.4.2"] == "PASS"
    assert outcomes == dict.fromkeys(ADDRESSES, usual) | {ODD_SERVER.name: usual | {"1.4.2": "FAIL"}}
    assert [each["nodes"] for each in audit.stock.report()["findings"] if each["id"] == "1.4.2"] == [[ODD_SERVER.name]]
    table = cli("report", SCAN.name, "--scan-id", audit.stock.id, "--format", "table").stdout
    assert re.findall(r"^(\S+) .*\n +only on (.*)", table, re.MULTILINE) == [("1.4.2", ODD_SERVER.name)]


def test_no_server_met_a_secret_that_it_could_not_read(audit):
    assert [line for line in audit.answers if re.search("transform|prefix|decrypt|Internal error", line)] == []
    assert {f"read by {address}" for address in ADDRESSES.values()} <= set(audit.answers)
    assert_every_server_reads_every_secret()


def test_the_documented_commands_give_a_compliant_archived_run(audit, shell, folder):
    assert {"1.2.1", "1.2.5", "1.2.11", "1.2.16", "1.2.28", "4.2.9"} <= open_node_findings(audit.stock)

    for command in audit.rest:
        shell(command)

    fixed = SCAN.ended(after=audit.stock.id)
    assert (fixed.outcome, open_node_findings(fixed)) == (("Done", "Compliant"), set())
    assert fixed.report()["coverage"]["scanned"] == len(NODES)
    assert_nodes_work(NODES)
    assert '"resource":"secrets"' in SERVERS[0].shell("grep -m1 canary /var/log/kubernetes/audit/audit.log")
    key = SERVERS[0].read("/etc/kubernetes/compliance/encryption.key").strip()
    assert not [path for path in (folder / "fixes").rglob("*") if path.is_file() and key in path.read_text()]
    archive = shutil.copytree(f"{WORKER.root}/var/lib/evidence", folder / "archive")
    archived = cli("report", SCAN.name, "--archive", archive, "--public-key", folder / "public.pem", "--format=json")
    assert json.loads(archived.stdout)["result"] == "Compliant"


def test_the_fixes_outlast_an_upgrade(audit, shell):
    """As kubeadm's manual says, to the one version that the lab has. Each manifest is written anew all the same."""
    version = SERVERS[0].shell("kubeadm version -o short").strip()
    before = [server.command_line("kube-apiserver") for server in SERVERS]

    for node in NODES:
        command = f"apply {version} --yes" if node is SERVERS[0] else "node"
        shell(f"$NODE_SHELL {node.name} kubeadm upgrade {command} {ON_THE_LAB}")
        await_system_pods()
        node.restart_kubelet()
    await_system_pods()

    assert set(before).isdisjoint(server.command_line("kube-apiserver") for server in SERVERS)
    assert_every_server_reads_every_secret()
    assert open_node_findings(SCAN.run_again()) == set()


def test_a_new_worker_gets_the_fixes_and_no_node_has_an_open_finding(audit, shell):
    shell(f"fixes/join.sh {NEW_WORKER.name} {ON_THE_LAB}")
    await_system_pods()

    last = SCAN.run_again()

    assert (open_node_findings(last), last.report()["coverage"]["scanned"]) == (set(), len(NODES) + 1)
    assert "--config-dir" not in NEW_WORKER.command_line("/usr/bin/kubelet")
    assert NEW_WORKER.kubelet_configuration()["serverTLSBootstrap"]
    assert_nodes_work([*NODES, NEW_WORKER])
    assert_every_server_reads_every_secret()
