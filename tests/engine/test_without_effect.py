"""Set-ups in which the setting or object that a check asks for is there, and protects nothing."""

import os

import pytest

from tests.engine.nodes import BOOTED, EDITED, KUBELET_CONFIG, PKI, certificate, kubelet_yaml
from tests.engine.test_add_ons import covered
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.objects import binding, named_by, plain

STIG = "stig-v2r4"


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--etcd-servers=https://10.0.0.7:2379"], "PASS"),
        (["--etcd-servers=http://10.0.0.7:2379"], "FAIL"),
        (["--etcd-servers=https://10.0.0.7:2379", "--etcd-servers-overrides=/events#https://10.0.0.8:2379"], "PASS"),
        (["--etcd-servers=https://10.0.0.7:2379", "--etcd-servers-overrides=/secrets#http://10.0.0.8:2379"], "FAIL"),
    ],
)
def test_the_certificates_for_etcd_count_only_over_https(master, flags, status):
    master.api_server(*(f"--etcd-{name}={PKI}/etcd/ca.crt" for name in ("cafile", "certfile", "keyfile")), *flags)

    assert master.statuses("1.2.23 1.2.26") == f"{status} {status}"


@pytest.mark.parametrize(("path", "status"), [("/logs/audit.log", "PASS"), ("-", "NOT_CHECKED")])
def test_the_limits_of_an_audit_log_count_only_for_a_file(master, path, status):
    limits = (f"--audit-log-max{name}=100" for name in ("age", "backup", "size"))
    master.api_server(f"--audit-log-path={path}", *limits, mounts={"/logs": "/var/log"})

    assert master.statuses("1.2.16 1.2.17 1.2.18 1.2.19") == f"PASS {status} {status} {status}"


@pytest.mark.parametrize(
    ("cluster", "etcd", "status"),
    [
        ([("cluster", "root")], [("etcd", "root")], "PASS"),
        ([("cluster", "root")], [("etcd", "root"), ("root", "root")], "FAIL"),
        ([("cluster", "root")], [("root", "root")], "FAIL"),
    ],
)
def test_etcd_must_not_trust_the_authority_above_the_clusters(master, cluster, etcd, status):
    for path, chain in ((f"{PKI}/ca.crt", cluster), (f"{PKI}/etcd/ca.crt", etcd)):
        master.write(path, "".join(certificate(name, issuer=issuer) for name, issuer in chain))

    assert master.statuses("2.7") == status


@pytest.mark.parametrize(("mode", "status"), [(0o700, "PASS"), (0o755, "FAIL")])
def test_a_write_ahead_log_on_another_disk_is_etcds_data_too(master, mode, status):
    master.write("/mnt/wal/0.wal")
    master.path("/mnt/wal").chmod(mode)
    master.etcd("--wal-dir=/wal", mounts={"/wal": "/mnt/wal"})

    assert master.statuses("1.1.11") == status


def test_an_ssh_server_that_starts_for_each_caller_counts_as_running(worker):
    worker.link("/etc/systemd/system/sockets.target.wants/ssh.socket", "/usr/lib/systemd/system/ssh.socket")

    assert worker.statuses("V-242393", STIG) == "FAIL"


@pytest.mark.parametrize(("url", "status"), [("", "PASS"), ("https://pods.test/all", "FAIL")])
def test_static_pods_can_come_from_a_url(worker, url, status):
    worker.kubelet("--pod-manifest-path=", config=f"staticPodURL: '{url}'")

    assert worker.statuses("V-242397", STIG) == status


@pytest.mark.parametrize(
    ("allowed", "status"), [("localhost 10.0.0.0/8", "PASS"), ("any", "FAIL"), ("localhost 0.0.0.0/0", "FAIL")]
)
def test_addresses_that_systemd_allows_overrule_those_that_it_denies(worker, allowed, status):
    worker.service("kubelet", unit=f"IPAddressDeny=any\nIPAddressAllow={allowed}")

    assert worker.statuses("4.2.15", "cis-1.11") == status


@pytest.mark.parametrize(("made", "status"), [(BOOTED, "PASS"), (EDITED, "WARN")], ids=["before the start", "after it"])
def test_an_old_file_behind_a_new_link_has_not_been_read(worker, made, status):
    worker.write("/etc/kubernetes/hardened.yaml", kubelet_yaml())
    worker.link(KUBELET_CONFIG, "/etc/kubernetes/hardened.yaml")
    os.utime(worker.path(KUBELET_CONFIG), (made, made), follow_symlinks=False)

    assert worker.statuses("4.2.1") == status


ALLOW, DENY = {"action": "Allow"}, {"action": "Deny"}
ONE_NETWORK = {"destination": {"nets": ["192.0.2.1/32"]}}


@pytest.mark.parametrize(
    ("spec", "isolates"),
    [
        ({"ingress": [ALLOW], "egress": [ALLOW]}, False),
        ({"ingress": [{"action": "Log"}, ALLOW | {"source": {}, "destination": {}}]}, False),
        ({"types": ["Egress"], "egress": [DENY | ONE_NETWORK, {"action": "Pass"}]}, False),
        ({"egress": [DENY | ONE_NETWORK, ALLOW]}, False),
        ({"egress": [ALLOW | ONE_NETWORK]}, True),
        ({"egress": [DENY, ALLOW]}, True),
        ({"types": ["Ingress", "Egress"], "egress": [ALLOW]}, True),
    ],
)
def test_a_global_calico_policy_that_lets_the_rest_through_covers_no_namespace(spec, isolates):
    assert bool(covered("GlobalNetworkPolicy.projectcalico.org", spec)) == isolates


NO_DEFAULT = {"enableDefaultDeny": {"ingress": False, "egress": False}}


@pytest.mark.parametrize(
    ("spec", "isolates"),
    [
        ({"ingress": [{"fromEntities": ["all"]}]}, False),
        ({"egressDeny": [{"toCIDR": ["192.0.2.1/32"]}]} | NO_DEFAULT, False),
        ({"egressDeny": [{"toCIDR": ["192.0.2.1/32"]}], "egress": [{"toEntities": ["all"]}]}, False),
        ({"egressDeny": [{"toCIDR": ["192.0.2.1/32"]}]}, True),
        ({"ingressDeny": [{"fromEntities": ["all"]}]} | NO_DEFAULT, True),
        ({"egress": [{"toEntities": ["all"], "toPorts": [{"ports": [{"port": "53"}]}]}]}, True),
    ],
)
def test_a_cluster_wide_cilium_policy_that_lets_the_rest_through_covers_no_namespace(spec, isolates):
    assert bool(covered("CiliumClusterwideNetworkPolicy", {"endpointSelector": {}} | spec)) == isolates


WEB = {"podSelector": {"matchLabels": {"app": "web"}}}
DENY_ALL = {"podSelector": {}, "policyTypes": ["Ingress"]}


@pytest.mark.parametrize(
    ("kind", "specs", "blocks"),
    [
        ("NetworkPolicy", [{"ingress": [{}], "egress": [{}]}], False),
        ("NetworkPolicy", [WEB | {"ingress": [{"from": [{"ipBlock": {"cidr": "0.0.0.0/0"}}]}]}], False),
        ("NetworkPolicy", [{"ingress": [{"from": [{"namespaceSelector": {}}]}]}], False),
        ("NetworkPolicy", [DENY_ALL, {"podSelector": {}, "ingress": [{}]}], False),
        ("NetworkPolicy", [DENY_ALL, WEB | {"ingress": [{}]}], True),
        ("NetworkPolicy", [{"ingress": [{}], "policyTypes": ["Ingress", "Egress"]}], True),
        ("NetworkPolicy", [{"ingress": [{"ports": [{"port": 80}]}]}], True),
        ("NetworkPolicy", [{"ingress": [{"from": [{"podSelector": {}}]}]}], True),
        ("NetworkPolicy", [{"ingress": [{"from": [{"namespaceSelector": {}, **WEB}]}]}], True),
        ("CiliumNetworkPolicy", [{"endpointSelector": {}, "ingress": [{"fromEntities": ["all"]}]}], False),
        ("CiliumNetworkPolicy", [{"endpointSelector": {}, "egressDeny": [{"toCIDR": ["::/1"]}]} | NO_DEFAULT], True),
        ("NetworkPolicy.projectcalico.org", [{"ingress": [ALLOW]}], False),
        ("NetworkPolicy.projectcalico.org", [{"ingress": [DENY | ONE_NETWORK, ALLOW]}], True),
    ],
)
def test_a_namespaces_own_policies_count_only_if_they_block_something(kind, specs, blocks):
    policies = [plain("v1", kind, str(number), "shop") | {"spec": spec} for number, spec in enumerate(specs)]

    assert named_by(cluster_evaluation(policies), "5.3.2") == (set() if blocks else {"Namespace shop"})


@pytest.mark.parametrize(
    ("group", "named"),
    [("system:serviceaccounts:shop", True), ("system:serviceaccounts", True), ("system:serviceaccounts:other", False)],
)
def test_a_default_account_has_the_roles_of_its_groups(group, named):
    account = plain("v1", "ServiceAccount", "default", "shop") | {"automountServiceAccountToken": False}
    granted = binding("all", "edit") | {"subjects": [{"kind": "Group", "name": group}]}

    assert ("ServiceAccount shop/default" in named_by(cluster_evaluation([account, granted]), "5.1.5")) == named


def test_what_kubernetes_gives_every_account_is_no_finding():
    account = plain("v1", "ServiceAccount", "default", "shop") | {"automountServiceAccountToken": False}
    rules = [{"verbs": ["get"], "nonResourceURLs": ["/openid/v1/jwks"]}]
    keys = plain("rbac.authorization.k8s.io/v1", "ClusterRole", "keys") | {"rules": rules}
    granted = binding("keys", "keys", subject={"kind": "Group", "name": "system:serviceaccounts"})

    assert named_by(cluster_evaluation([account, keys, granted]), "5.1.5") == set()
