"""Made-up secrets on a node reach no resource, Event, log, raw result or report."""

import base64
import gzip
import json
import re
from contextlib import ExitStack

import pytest

from e2e.support.cluster import RELEASE, cli, eventually, kubectl
from e2e.support.scans import Scan

pytestmark = pytest.mark.slow

MARK = "CANARY"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
ETCD_MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"
ENCODED_KEY = base64.b64encode(f"{MARK}-key-data-{'x' * 60}".encode()).decode()
IN_THE_KUBELET_CONFIG = f"""
staticPodURLHeader:
  Authorization: ["Bearer {MARK}-header"]
# proxy: https://ops:{MARK}-url@proxy.invalid:3128
# client-key-data: {ENCODED_KEY}
# -----BEGIN PRIVATE KEY-----
# {MARK}pemMIIEvQIBADANBgkqhkiG9w0BAQEFAASC
# -----END PRIVATE KEY-----
"""
# kube-bench takes the first of such files that it finds for the kubelet's configuration.
OTHER_FILES = {
    "/etc/kubernetes/azure.json": json.dumps({"aadClientSecret": f"{MARK}-azure"}),
    "/etc/kubernetes/proxy.conf": f"kind: Config\nusers:\n- name: proxy\n  user:\n    token: {MARK}-token\n",
    "/etc/systemd/system/kubelet.service": f"[Service]\nEnvironment=HTTPS_PROXY=http://ops:{MARK}-unit@proxy.invalid\n",
}
BYSTANDER = f"backup-etcd --password={MARK}-flag"


@pytest.fixture
def planted(control_plane):
    node = control_plane
    config = node.read(KUBELET_CONFIG) + IN_THE_KUBELET_CONFIG
    files = {KUBELET_CONFIG: config, **OTHER_FILES}
    with ExitStack() as stack:
        pid = node.shell('(exec -a "$1" sleep 900) </dev/null &>/dev/null & echo $!', BYSTANDER).strip()
        stack.callback(node.shell, 'kill "$1"', pid)
        stack.callback(node.await_heartbeat)
        # Or its restored file is newer than it is, and later scans rightly warn of its settings.
        stack.callback(node.restart_kubelet)
        stack.callback(eventually, lambda: not etcd_has_the_secret(node) and api_answers(node), "stock etcd")
        variable = f"    env: [{{name: ROOT_PASSWORD, value: {MARK}-environment}}]\n    image:"
        files[ETCD_MANIFEST] = node.read(ETCD_MANIFEST).replace("    image:", variable)
        for path, text in files.items():
            stack.enter_context(node.with_file(path, text))
        eventually(lambda: etcd_has_the_secret(node) and api_answers(node), "etcd to restart")
        node.await_heartbeat()
        yield node


def etcd_has_the_secret(node):
    return node.shell('grep -ls "$1" "/proc/$(pgrep -x etcd)/environ" || true', MARK)


def api_answers(node):
    """Each kind has a connection of its own to etcd, which can come back a minute after /readyz."""
    script = """ask() { kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout=10s "$@"; }
      kinds=$(ask api-resources --verbs=watch -o name | paste -sd,) &&
        ask get "$kinds" -A --field-selector metadata.name=none && ask get --raw /readyz || true"""
    return node.shell(script) == "ok"


def unpacked(text):
    return gzip.decompress(base64.b64decode(text)).decode()


def everything_shown(scan, node_result):
    [pod] = scan.owned("pods")
    log = kubectl("logs", pod["metadata"]["name"])
    payload = re.search(r"^sha256: \w+\n(.*)^===", log, re.DOTALL | re.MULTILINE)[1]
    return {
        "resources": kubectl("get", "cscan,csres,csnsr,compliancerulesets,jobs,pods", "-o", "json"),
        "events": kubectl("get", "events", "--all-namespaces", "-o", "json"),
        "operator log": kubectl("logs", f"deploy/{RELEASE}"),
        "pod log": log,
        "decoded pod log": unpacked(payload),
        "raw result": unpacked(node_result["rawResult"]),
        "html": cli("report", scan.name).stdout,
        "json": cli("report", scan.name, "--format", "json").stdout,
    }


def test_no_planted_secret_is_shown_and_findings_keep_their_evidence(scanner, planted):
    spec = {"scanType": "control-plane", "clusterChecks": False, "keepRawResult": True, "jobTTL": "1h"}
    scan = Scan.create("planted", scanner=scanner, **spec)
    result = scan.ended().nodes()[planted.name]

    assert result["summary"]["fail"]
    leaks = [place for place, text in everything_shown(scan, result).items() if MARK in text or ENCODED_KEY in text]
    assert leaks == []
    if mode := {"kube-bench": "permissions=644", "builtin": "mode 644"}.get(scanner):
        assert any(mode in check.get("actualValue", "") for check in result["nonPassResults"])
