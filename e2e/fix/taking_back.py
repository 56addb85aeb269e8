"""Apply every fix to three control planes, and take them back. Only `./dev e2e-fix` collects this file."""

import json
from functools import partial

from e2e.fix.support import (
    CANARY,
    LAB,
    NODES,
    as_administrator,
    assert_nodes_work,
    await_system_pods,
    open_node_findings,
    secrets_in_etcd,
    write_canary,
)
from e2e.support.cluster import REPOSITORY, run
from e2e.support.scans import Scan, changes


def set_mode_of_proxy_volume(mode):
    volumes = [{"name": "kube-proxy", "configMap": {"defaultMode": mode}}]
    patch = json.dumps({"spec": {"template": {"spec": {"volumes": volumes}}}})
    run("kubectl", "-n", "kube-system", "patch", "daemonset/kube-proxy", "-p", patch)
    await_system_pods()


def mode_of_proxy_volume():
    path = "jsonpath={..configMap.defaultMode}"
    return int(run("kubectl", "-n", "kube-system", "get", "daemonset/kube-proxy", "-o", path).stdout)


def state():
    """The files and ConfigMaps that the fixes change, and whether a Secret is in the clear."""
    script = """find /etc/kubernetes/manifests /etc/cni /var/lib/kubelet/{config.yaml,kubeadm-flags.env} -type f \\
      -exec stat -c '%n %a %U' {} ';' -exec sha256sum {} ';' | sort"""
    kept = run(
        "kubectl", "-n", "kube-system", "get", "cm/kubeadm-config", "cm/kubelet-config", "-o", "jsonpath={..data}"
    )
    return [kept.stdout, *(node.shell(script) for node in NODES)], CANARY in secrets_in_etcd()["default/canary"]


def test_a_check_and_a_second_apply_change_nothing_and_undo_restores_everything(lab, tmp_path):
    shell = partial(as_administrator, folder=tmp_path)
    run(LAB, "registry")
    write_canary()
    set_mode_of_proxy_volume(0o666)
    scan = Scan.from_yaml((REPOSITORY / "manifests/samples/cis.yaml").read_text())
    stock_run, stock = scan.ended(), state()
    assert "4.1.3" in open_node_findings(stock_run)
    shell(f"kubectl compliance fix {scan.name} -o fixes")

    shell("fixes/apply.sh --check")
    assert state() == stock

    shell("fixes/apply.sh")
    fixed = state()
    assert (stock[1], fixed[1]) == (True, False)
    assert mode_of_proxy_volume() == 0o600
    shell("fixes/apply.sh")
    assert state() == fixed

    shell("fixes/undo.sh")
    assert state() == stock
    await_system_pods()
    assert changes(stock_run, scan.run_again()) == set()
    assert_nodes_work(NODES)
    set_mode_of_proxy_volume(0o644)
