"""The certificate controller, as the chart runs it: its pod, its Service and its webhook."""

import json
from dataclasses import replace

import pytest

from e2e.support import release
from e2e.support.cluster import NAMESPACE, RELEASE, apply, cli, eventually, get, items, kubectl, names, run
from tests.certificates.pki import issue, shows_a_key

CONTROLLER = f"{RELEASE}-certificates"
WEBHOOK_SECRET = f"{CONTROLLER}-webhook-tls"
NAME = "wildcard-example-com"
SOURCES, SHOP = "kubedo-system", "e2e-shop"
EXAMPLE = {
    "apiVersion": "kube-do.cn/v1",
    "kind": "KdcCertificate",
    "metadata": {"name": NAME},
    "spec": {
        "domains": ["*.example.com"],
        "sourceSecretRef": {"namespace": SOURCES, "name": f"{NAME}-tls"},
        "deliveryPolicy": {"includeNamespaces": ["*"], "excludeNamespaces": ["kube-public"]},
    },
}


def put_secret(name, pair, kind="kubernetes.io/tls"):
    metadata = {"name": name, "namespace": SOURCES}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": pair.data}
    run("kubectl", "apply", "--filename", "-", stdin=json.dumps(secret))
    return pair


def refusal(**spec):
    manifest = json.dumps(EXAMPLE | {"metadata": {"name": "refused"}, "spec": EXAMPLE["spec"] | spec})
    return run("kubectl", "create", "--dry-run=server", "--filename", "-", stdin=manifest, check=False).stderr


def source(name):
    return {"sourceSecretRef": {"namespace": SOURCES, "name": name}}


@pytest.fixture(scope="class")
def turned_on():
    with release.upgraded("certificates.enabled=true"):
        try:
            for namespace in (SOURCES, SHOP):
                apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            kubectl("rollout", "status", f"deployment/{CONTROLLER}", "--timeout=5m")
            eventually(lambda: "denied the request" in refusal(**source("absent")), "the Service to reach the webhook")
            yield
        finally:
            print(run("kubectl", "--namespace", NAMESPACE, "logs", f"deploy/{CONTROLLER}", check=False).stdout)
            kubectl("delete", "kdccertificate", NAME, "--ignore-not-found")
            kubectl("delete", "ingress", "shop", "--namespace", "kube-public", "--ignore-not-found")
            kubectl("delete", "namespace", SOURCES, SHOP, "--ignore-not-found", "--wait=false")
    eventually(lambda: WEBHOOK_SECRET not in names("secrets"), "the webhook's key to go with the webhook")
    kubectl("delete", "lease", CONTROLLER, "--ignore-not-found")


@pytest.mark.slow
@pytest.mark.usefixtures("turned_on")
class TestTurnedOn:
    def test_the_example_is_delivered_and_follows_a_renewal(self):
        for namespace in (SHOP, "kube-public"):
            kubectl(
                "create", "ingress", "shop", "--namespace", namespace, "--rule=shop.example.com/=web:80,tls=shop-tls"
            )
        put_secret(f"{NAME}-tls", issue("*.example.com", days=20))
        apply(EXAMPLE)
        kubectl("wait", "--for=condition=Ready", f"kdccertificate/{NAME}", "--timeout=5m")
        assert "days left)" in cli("certificates", "list").stdout

        renewed = put_secret(f"{NAME}-tls", issue("*.example.com", days=90))
        kubectl(
            "wait", f"--for=jsonpath={{.status.notAfter}}={renewed.not_after}", f"kdccertificate/{NAME}", "--timeout=5m"
        )

        assert get("secret", "shop-tls", "--namespace", SHOP)["data"] == renewed.data
        assert "shop-tls" not in names("secrets", "--namespace", "kube-public")
        [target] = json.loads(kubectl("get", "kdccertificate", NAME, "-o", "jsonpath={.status.targets}"))
        assert (target["namespace"], target["secretName"], target["replaced"]) == (SHOP, "shop-tls", True)
        in_pod = ("exec", f"deploy/{CONTROLLER}", "--", "/compliance-operator", "certificates")
        for output in (
            kubectl("get", "kdccertificates.kube-do.cn"),
            kubectl("get", "kdccertificate", NAME, "-o", "yaml"),
            kubectl("describe", "kdccertificate", NAME),
            kubectl("logs", f"deploy/{CONTROLLER}"),
            kubectl(*in_pod, "show", NAME, "--format", "html"),
        ):
            assert renewed.not_after in output
            assert not shows_a_key(output)

    def test_the_webhook_refuses_each_bad_case(self):
        put_secret("good", issue("*.example.com"))
        put_secret("opaque", issue("*.example.com"), "Opaque")
        put_secret("mismatched", replace(issue("*.example.com"), key=issue().key))
        put_secret("expired", issue("*.example.com", days=-1))

        assert refusal(**source("good"), clusterRefs=["local"]) == ""
        for name, spec, cause in (
            ("good", {"domains": []}, "spec.domains"),
            ("absent", {}, "does not exist"),
            ("opaque", {}, "is not of the type"),
            ("mismatched", {}, "does not match"),
            ("expired", {}, "that expired"),
            ("good", {"domains": ["example.org"]}, "does not cover example.org"),
            ("good", {"clusterRefs": [""]}, "an empty name"),
            ("good", {"clusterRefs": ["local", "local"]}, "twice"),
            ("good", {"clusterRefs": ["mars"]}, "unknown cluster"),
        ):
            assert cause in refusal(**source(name), **spec)

    def test_the_webhook_answers_with_a_new_key_after_its_secret_is_deleted(self):
        old = get("secret", WEBHOOK_SECRET)["data"]["ca.crt"]
        kubectl("delete", "secret", WEBHOOK_SECRET)

        def bundle():
            return get("validatingwebhookconfiguration", CONTROLLER)["webhooks"][0]["clientConfig"]["caBundle"]

        eventually(lambda: bundle() != old, "a new caBundle")
        eventually(lambda: "denied the request" in refusal(**source("absent")), "the webhook to answer")
        assert bundle() == get("secret", WEBHOOK_SECRET)["data"]["tls.crt"]

    def test_the_scanner_gains_no_right(self):
        assert release.may(CONTROLLER, "patch", "secrets", "--all-namespaces")
        assert not release.may(RELEASE, "get", "secrets", "--namespace", "kube-system")


def test_turned_off_no_role_of_ours_can_read_secrets_cluster_wide():
    roles = items("clusterroles", "--selector", f"app.kubernetes.io/instance={RELEASE}")

    assert roles
    rules = [rule for role in roles for rule in role["rules"] or ()]  # an aggregated role starts with none
    assert not [rule for rule in rules if {"secrets", "*"} & set(rule["resources"])]
    assert not release.may(CONTROLLER, "list", "secrets", "--all-namespaces")
    assert CONTROLLER not in names("validatingwebhookconfigurations")
