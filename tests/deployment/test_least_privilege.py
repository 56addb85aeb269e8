import pytest

from tests.deployment.chart import CRD_NAMES, EVERYTHING, NAME, NAMESPACE, of_kind, one, pod_of, render, selects

CLUSTER = "everywhere"
SCANNER = {"compliance.openfuyao.cn/scanner": "kube-bench"}
NODE_TYPE = "compliance.openfuyao.cn/node-type"


@pytest.fixture(scope="module")
def default():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


def rights(objects, account):
    """Each right as (where, resource, verb). A resource that is limited by name ends in `:name`."""
    roles = {(r["kind"], r["metadata"]["name"]): r for r in of_kind(objects, "Role", "ClusterRole")}
    return {
        (binding["metadata"].get("namespace", CLUSTER), f"{resource}:{name}".rstrip(":"), verb)
        for binding in of_kind(objects, "RoleBinding", "ClusterRoleBinding")
        if {"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE} in binding["subjects"]
        for rule in roles[binding["roleRef"]["kind"], binding["roleRef"]["name"]].get("rules", [])
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
        for verb in rule["verbs"]
    }


def within(where, verbs_by_resource):
    return {(where, resource, verb) for resource, verbs in verbs_by_resource.items() for verb in verbs.split()}


def test_the_manager_has_these_rights_and_no_more(default):
    cluster = {
        "compliancescans": "get list watch patch",
        "compliancescans/status": "update",
        "compliancescans/finalizers": "update",
        "compliancescanresults": "get list create update patch delete",
        "compliancescanresults/status": "update",
        "compliancescannoderesults": "get list create patch delete deletecollection",
        "compliancerulesets": "get create patch delete",
        "compliancenamespacereports": "list create update patch delete",
        "complianceheartbeats": "get list create update delete",
        "compliancechains": "get list create update",
        "complianceexceptions": "get list watch create update",
        "complianceexceptionrequests": "get list watch",
        "complianceexceptionrequests/status": "update",
        "complianceexceptions/status": "update",
        "compliancebenchmarks": "get list watch",
        "compliancebenchmarks/status": "update",
        "validatingadmissionpolicies": "get list watch",
        "validatingadmissionpolicybindings": "list watch",
        "nodes": "list watch",
        "namespaces": "get",
        "namespaces:kube-system": "get",
    } | {f"customresourcedefinitions:{name}": "list watch" for name in CRD_NAMES if name.startswith("compliance")}
    own = {
        "jobs": "get list watch create patch delete deletecollection",
        "pods": "list watch",
        "limitranges": "list",
        "pods/log": "get",
        "events": "list watch",
        "leases": "create",
        "leases:compliance-operator": "get update",
        "configmaps": "get",
    }
    others = within("default", {"events": "create", "endpointslices:kubernetes": "get"})
    others |= within("kube-system", {"pods": "list"})
    assert rights(default, NAME) == within(CLUSTER, cluster) | within(NAMESPACE, own) | others


def test_nothing_is_written_to_kube_system_on_autopilot():
    objects = render({}, "--api-versions=auto.gke.io/v1")
    assert "kube-system" not in {item["metadata"].get("namespace") for item in objects}


def test_the_crd_hook_can_change_only_our_crds_and_delete_none(default):
    ours = {f"customresourcedefinitions:{name}": "get create patch" for name in CRD_NAMES}
    assert ours
    assert rights(default, f"{NAME}-apply-crds") == within(CLUSTER, ours)


def test_publishing_adds_only_the_kinds_of_report(default, everything):
    added = dict.fromkeys(
        ("clusterreports", "reports", "clusterpolicyreports", "policyreports"), "get list create update delete"
    )
    assert rights(everything, NAME) - rights(default, NAME) == within(CLUSTER, added)


def test_a_node_scan_has_no_rights_and_the_cluster_scan_only_reads(everything):
    assert one(everything, "ServiceAccount", "compliance-scan-job")
    assert rights(everything, "compliance-scan-job") == set()
    kinds = ["roles", "rolebindings", "clusterroles", "clusterrolebindings", "pods", "serviceaccounts"]
    kinds += ["namespaces", "services", "replicationcontrollers", "certificatesigningrequests"]
    listed = "deployments replicasets statefulsets daemonsets jobs cronjobs networkpolicies ingresses"
    listed += " rollouts deploymentconfigs ciliumnetworkpolicies ciliumclusterwidenetworkpolicies globalnetworkpolicies"
    only_listed = dict.fromkeys(
        [*listed.split(), "horizontalpodautoscalers", "managedcertificates", "validatingadmissionpolicies"], "list"
    )
    assert rights(everything, "compliance-scan-cluster") == within(
        CLUSTER, dict.fromkeys(kinds, "get list") | only_listed
    )


def test_only_the_key_hook_touches_secrets_and_it_can_change_none(everything):
    accounts = [account["metadata"]["name"] for account in of_kind(everything, "ServiceAccount")]
    assert {(a, *right) for a in accounts for right in rights(everything, a) if right[1].startswith("secrets")} == {
        (f"{NAME}-signing-key", NAMESPACE, "secrets", "create"),
        (f"{NAME}-signing-key", NAMESPACE, f"secrets:{NAME}-signing-key", "get"),
    }


def test_no_rule_has_a_wildcard(everything):
    assert "*" not in str([role.get("rules") for role in of_kind(everything, "Role", "ClusterRole")])


def test_the_auditor_reads_our_kinds_and_the_public_key(default):
    ours, key = one(default, "ClusterRole", f"{NAME}-auditor")["rules"]
    assert (ours["apiGroups"], ours["verbs"]) == (["compliance.openfuyao.cn"], ["get", "list", "watch"])
    assert (key["resources"], key["resourceNames"], key["verbs"]) == (
        ["configmaps"],
        [f"{NAME}-signing-public-key"],
        ["get"],
    )


def test_teams_only_read_and_on_gke_nothing_is_bound_to_everyone(default):
    def heartbeat_readers(objects):
        bindings = (each for each in of_kind(objects, "ClusterRoleBinding") if "heartbeat" in each["roleRef"]["name"])
        return [subject["name"] for each in bindings for subject in each["subjects"]]

    for name in ("team", "heartbeat"):
        assert [rule["verbs"] for rule in one(default, "ClusterRole", f"{NAME}-{name}")["rules"]] == [
            ["get", "list", "watch"]
        ]
    on_gke = "--api-versions=networking.gke.io/v1"
    assert heartbeat_readers(default) == ["system:authenticated"]
    assert heartbeat_readers(render({}, on_gke)) == []
    assert heartbeat_readers(render({"namespaceReports": {"heartbeatReaders": ["devs"]}}, on_gke)) == ["devs"]
    off = render({"namespaceReports": {"enabled": False}})
    assert f"{NAME}-team" not in [role["metadata"]["name"] for role in of_kind(off, "ClusterRole")]
    writing = {"compliancenamespacereports": "create update patch", "complianceheartbeats": "create update"}
    assert rights(default, NAME) - rights(off, NAME) == within(CLUSTER, writing | {"namespaces": "get"})


def test_a_token_is_mounted_only_by_a_pod_that_asks_and_has_rights_to_use(everything):
    assert {account["automountServiceAccountToken"] for account in of_kind(everything, "ServiceAccount")} == {False}
    for pod in map(pod_of, of_kind(everything, "Deployment", "Job")):
        assert pod["automountServiceAccountToken"]
        assert rights(everything, pod["serviceAccountName"])


def test_every_root_is_read_only_and_the_key_is_a_file_of_the_manager_alone(everything):
    pods = [pod_of(workload) for workload in of_kind(everything, "Deployment", "Job")]
    containers = [container for pod in pods for container in pod["containers"]]
    assert all(container["securityContext"]["readOnlyRootFilesystem"] for container in containers)
    assert not any("secretKeyRef" in str(container) or "secretRef" in str(container) for container in containers)
    (secret,) = (volume["secret"] for pod in pods for volume in pod.get("volumes", []) if "secret" in volume)
    assert (secret["items"], secret["defaultMode"]) == ([{"key": "private.pem", "path": "private.pem"}], 0o440)


def test_the_default_namespace_is_never_labelled():
    def labels(namespace):
        return f"{NAME}-label-namespace" in [
            job["metadata"]["name"] for job in of_kind(render(namespace=namespace), "Job")
        ]

    assert labels(NAMESPACE)
    assert not labels("default")


def allowed(objects, labels, direction):
    """The rules that let traffic through, or None if no policy limits the pod."""
    policies = [policy["spec"] for policy in of_kind(objects, "NetworkPolicy")]
    applying = [p for p in policies if selects(p["podSelector"], labels) and direction in p["policyTypes"]]
    return [rule for policy in applying for rule in policy.get(direction.lower(), [])] if applying else None


@pytest.mark.parametrize("labels", [SCANNER, SCANNER | {NODE_TYPE: "worker"}])
def test_nothing_reaches_or_leaves_a_node_scan(default, everything, labels):
    for objects in (default, everything):
        assert allowed(objects, labels, "Ingress") == allowed(objects, labels, "Egress") == []


def test_by_default_the_cluster_scan_reaches_an_api_server_on_any_port(default):
    assert allowed(default, SCANNER | {NODE_TYPE: "cluster"}, "Egress") is None


def test_the_isolation_can_be_turned_off():
    assert of_kind(render({"networkPolicy": {"isolateNodeScans": False}}), "NetworkPolicy") == []


def test_the_cluster_scan_reaches_only_the_api_server(everything):
    labels = SCANNER | {NODE_TYPE: "cluster"}
    ports = [{"protocol": "TCP", "port": 443}, {"protocol": "TCP", "port": 6443}]
    assert allowed(everything, labels, "Ingress") == []
    assert allowed(everything, labels, "Egress") == [{"ports": ports, "to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}]}]


def test_the_policies_leave_the_manager_and_the_hooks_alone(default, everything):
    for objects in (default, everything):
        for workload in of_kind(objects, "Deployment", "Job"):
            assert allowed(objects, workload["spec"]["template"]["metadata"]["labels"], "Egress") is None
