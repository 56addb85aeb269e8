"""When the mode of kube-proxy's kubeconfig matters."""

import pytest

from compliance_operator.core.results.evaluation import Role
from compliance_operator.engine.collect.node.reader import NodeReader
from compliance_operator.engine.judge.node import judge_node
from tests.engine.nodes import POD_KUBECONFIG, SECRET
from tests.fixtures.catalog import CATALOG
from tests.fixtures.own import benchmark, resolved


@pytest.mark.parametrize(
    ("volume", "status"),
    [
        ({}, "NOT_APPLICABLE"),
        ({"kubeconfig": "\ufeff" + POD_KUBECONFIG.replace("\n", "\r\n") + "preferences: {}"}, "NOT_APPLICABLE"),
        ({"mode": 0o600}, "PASS"),
        ({"mode": 0o664}, "FAIL"),
        ({"mode": 0o646}, "FAIL"),
        ({"kind": "secret"}, "FAIL"),
        ({"kind": "projected"}, "FAIL"),
        *(
            ({"kubeconfig": POD_KUBECONFIG.replace(*edit)}, "FAIL")
            for edit in [
                ("tokenFile:", f"token: {SECRET}, tokenFile:"),
                ("tokenFile:", f"client-key-data: {SECRET}, tokenFile:"),
                ("/var/run/secrets/kubernetes.io/serviceaccount", "/conf"),
                ("users: [", f"users: [{{name: spare, user: {{password: {SECRET}}}}}, "),
                ("users: [", f"users: [{SECRET}, "),
                ("https://", f"https://me:{SECRET}@"),
                ("server:", f"proxy-url: 'http://{SECRET}', server:"),
                ("kind:", f"extensions: [{SECRET}]\nkind:"),
                ("6443", f"6443/?token={SECRET}"),
                ("certificate-authority: /ca.crt", f"certificate-authority-data: {SECRET}"),
                ("users:", f"# token: {SECRET}\nusers:"),
                ("users:", f"users: [{{name: own, user: {{token: {SECRET}}}}}]\nusers:"),
                ("token}}]", f"token}}}}]\n---\ntoken: {SECRET}"),
                ("users:", "Users:"),
                ("}}]", ""),
            ]
        ),
    ],
)
def test_the_mode_does_not_matter_for_a_config_map_that_has_nothing_to_hide(worker, volume, status):
    worker.kube_proxy("--kubeconfig=/conf/kubeconfig.conf", **{"kubeconfig": POD_KUBECONFIG} | volume)

    assert worker.statuses("4.1.3") == status
    assert SECRET not in worker.checks()["4.1.3"].model_dump_json()


def test_the_stig_and_a_mode_of_ones_own_make_no_exception_for_a_config_map(worker):
    worker.kube_proxy("--kubeconfig=/conf/kubeconfig.conf", kubeconfig=POD_KUBECONFIG, mode=0o755)
    own = resolved(benchmark(extends="cis-1.12", checks=[{"id": "4.1.3", "parameters": {"mode": "600"}}]))

    checks = judge_node(NodeReader(str(worker.root), CATALOG).facts(Role.WORKER), own, Role.WORKER).checks

    assert [each.status for each in checks if each.id == "4.1.3"] == ["FAIL"]
    assert (worker.statuses("4.1.3"), worker.statuses("V-242447", "stig-v2r4")) == ("NOT_APPLICABLE", "FAIL")


def test_a_config_map_gets_no_exception_until_kube_proxy_has_started_with_it(worker):
    config = "clientConnection: {kubeconfig: /conf/kubeconfig.conf}"
    worker.kube_proxy("--config=/conf/config.conf", config=config, kubeconfig=POD_KUBECONFIG)
    assert worker.statuses("4.1.3") == "NOT_APPLICABLE"

    for path in worker.root.glob("var/lib/kubelet/pods/*/volumes/*/kube-proxy/..2026_01_01/config.conf"):
        worker.stamp(f"/{path.relative_to(worker.root)}", edited=True)

    assert worker.statuses("4.1.3") == "FAIL"


def test_the_same_kubeconfig_needs_a_strict_mode_as_a_file_of_the_node(worker):
    worker.remove("kube-proxy")
    worker.write("/etc/kubernetes/proxy.conf", POD_KUBECONFIG, 0o644)
    worker.service("kube-proxy", "--kubeconfig=/etc/kubernetes/proxy.conf")

    assert worker.statuses("4.1.3") == "FAIL"
