"""Workloads of custom kinds, user namespaces, and the policies of Cilium and Calico."""

import json

import pytest

from compliance_operator.core.errors import CommandError
from compliance_operator.engine.collect.manifests.intake import Manifests
from compliance_operator.engine.facts.network_policies import coverage_of
from compliance_operator.engine.judge.cluster import judge_cluster
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import PRIVILEGED, named_by, plain, pod_spec, workload

TEMPLATE = {"spec": pod_spec(PRIVILEGED)}
NAMELESS = {"spec": {"containers": [{"image": "a", "securityContext": {"privileged": True}}]}}
PATCH = {"spec": {"containers": [{"name": "a", "securityContext": {"privileged": True}}]}}


def in_files(item, check):
    manifests = Manifests(CATALOG.benchmark("cis-1.12"))
    manifests.add("app.json", json.dumps(item).encode())
    return named_by(judge_cluster(manifests.inventory, CATALOG.benchmark("cis-1.12")), check)


@pytest.mark.parametrize(
    ("version", "kind", "spec", "shown"),
    [
        ("argoproj.io/v1alpha1", "Rollout", {"template": TEMPLATE}, "Rollout"),
        ("argoproj.io/v1alpha1", "Rollout", {"workloadRef": {"name": "app"}}, None),
        ("apps.openshift.io/v1", "DeploymentConfig", {"template": PATCH}, "DeploymentConfig"),
        ("apps.kruise.io/v1beta1", "StatefulSet", {"template": TEMPLATE}, "StatefulSet.apps.kruise.io"),
        ("serving.knative.dev/v1", "Service", {"template": NAMELESS}, "Service.serving.knative.dev"),
        (
            "ray.io/v1",
            "RayCluster",
            {"groups": [{"template": {"spec": pod_spec()}}, {"template": TEMPLATE}]},
            "RayCluster",
        ),
        ("example.test/v1", "Database", {"podTemplate": {"spec": {"containers": [{"name": "a"}]}}}, None),
        ("example.test/v1", "Database", {"podTemplate": PATCH}, "Database"),
        (
            "example.test/v1",
            "Search",
            {"podTemplate": {"spec": {"initContainers": PATCH["spec"]["containers"]}}},
            "Search",
        ),
        ("example.test/v1", "Runner", {"workers": [{"podSpec": TEMPLATE["spec"]}]}, "Runner"),
        ("example.test/v1", "Wrapper", {"manifest": workload("Pod", "inner", TEMPLATE["spec"])}, "Wrapper"),
        ("kyverno.io/v1", "Policy", {"rules": [{"pattern": {"spec": {"template": TEMPLATE}}}]}, None),
        ("example.test/v1", "Note", "text", None),
    ],
)
def test_a_template_in_a_file_is_named_by_the_object_that_holds_it(version, kind, spec, shown):
    found = in_files(plain(version, kind, "app", "shop") | {"spec": spec}, "5.2.2")

    assert found == ({f"{shown} shop/app"} if shown else set())


def test_a_template_need_not_be_below_spec():
    item = plain("v1", "PodTemplate", "app", "shop") | {"template": TEMPLATE}

    assert in_files(item, "5.2.2") == {"PodTemplate shop/app"}


def test_a_broken_template_of_a_custom_kind_is_refused():
    item = plain("example.test/v1", "Thing", "app") | {"spec": {"template": {"spec": pod_spec(hostPID="yes")}}}

    with pytest.raises(CommandError, match=r"app\.json:1: is not a valid Thing"):
        in_files(item, "5.2.3")


@pytest.mark.parametrize(("version", "is_root"), [("v1.34.3", True), ("v1.35.0-eks-1", False), ("", True)])
def test_a_user_namespace_excuses_root_from_the_version_at_which_pod_security_does(version, is_root):
    pod = workload("Pod", "app", pod_spec({"runAsUser": 0} | PRIVILEGED, hostUsers=False))

    evaluation = cluster_evaluation([pod], version=version)

    assert (bool(named_by(evaluation, "5.2.7")), bool(named_by(evaluation, "5.2.2"))) == (is_root, True)


@pytest.mark.parametrize(("host_users", "is_root"), [(False, False), (True, True), (None, True)])
def test_in_files_a_user_namespace_excuses_root(host_users, is_root):
    pod = workload("Pod", "app", pod_spec({"runAsUser": 0}, hostUsers=host_users))

    assert bool(in_files(pod, "5.2.7")) == is_root


def covered(kind, spec):
    covers = coverage_of(kind, {"spec": spec})
    namespaces = {"shop": {"team": "sales"}, "kube-system": {}}
    return " ".join(name for name, labels in namespaces.items() if covers and covers(name, labels))


@pytest.mark.parametrize(
    ("spec", "namespaces"),
    [
        ({}, "shop kube-system"),
        ({"selector": "all()"}, "shop kube-system"),
        ({"selector": "app == 'web'"}, ""),
        ({"selector": "!has(app)"}, ""),
        ({"selector": "projectcalico.org/namespace != 'kube-system'"}, "shop"),
        ({"selector": "has(app) || projectcalico.org/namespace starts with 'kube-'"}, "kube-system"),
        (
            {"namespaceSelector": 'has(projectcalico.org/name) && projectcalico.org/name not in {"a", "shop"}'},
            "kube-system",
        ),
        ({"namespaceSelector": "team != 'sales'"}, "kube-system"),
        ({"namespaceSelector": "!(team contains 'al' && has(team)) && all()"}, "kube-system"),
        ({"namespaceSelector": "global()"}, ""),
        ({"namespaceSelector": "all() &&"}, ""),
        ({"namespaceSelector": "all() all()"}, ""),
        ({"namespaceSelector": "(" * 5000 + "all()" + ")" * 5000}, ""),
        ({"serviceAccountSelector": "role == 'web'"}, ""),
        ({"preDNAT": True}, ""),
    ],
)
def test_a_global_calico_policy_covers_the_namespaces_whose_every_pod_it_selects(spec, namespaces):
    assert covered("GlobalNetworkPolicy.projectcalico.org", spec) == namespaces


NOT_SYSTEM = {"key": "io.kubernetes.pod.namespace", "operator": "NotIn", "values": ["kube-system"]}


@pytest.mark.parametrize(
    ("spec", "namespaces"),
    [
        ({}, "shop kube-system"),
        ({"endpointSelector": {"matchExpressions": [NOT_SYSTEM]}}, "shop"),
        ({"endpointSelector": {"matchLabels": {"k8s:io.cilium.k8s.namespace.labels.team": "sales"}}}, "shop"),
        ({"endpointSelector": {"matchExpressions": [NOT_SYSTEM | {"key": "app"}]}}, ""),
        ({"endpointSelector": None, "nodeSelector": {}}, ""),
        ({"enableDefaultDeny": {"egress": False}}, ""),
        ({"egress": []}, ""),
    ],
)
def test_a_cluster_wide_cilium_policy_covers_the_namespaces_whose_every_pod_it_isolates(spec, namespaces):
    assert covered("CiliumClusterwideNetworkPolicy", {"endpointSelector": {}, "egress": [{}]} | spec) == namespaces
