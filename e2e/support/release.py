"""The installed chart, and the operator's pods."""

import json
from contextlib import contextmanager

from e2e.support.cluster import CHART, NAMESPACE, PATIENCE, RELEASE, eventually, get, helm, items, kubectl, run


def values():
    return json.loads(helm("get", "values", RELEASE, "--output", "json"))


def scanner_images():
    return json.loads(helm("get", "values", RELEASE, "--all", "--output", "json"))["scanJob"]["images"]


def operator_pods():
    labels = get("deployment", RELEASE)["spec"]["selector"]["matchLabels"]
    return items("pods", "--selector", ",".join(f"{key}={value}" for key, value in labels.items()))


def settle():
    """Wait until the rollout is done and the old pods are gone, so that `kubectl exec deploy/...` finds a new one."""
    kubectl("rollout", "status", f"deployment/{RELEASE}", f"--timeout={PATIENCE}s")
    replicas = get("deployment", RELEASE)["spec"]["replicas"]
    eventually(lambda: len(operator_pods()) == replicas, "the old operator pods to go")


def scale(replicas):
    kubectl("scale", f"deployment/{RELEASE}", f"--replicas={replicas}")
    settle()


def install(chart_values, *settings):
    flags = [f"--set={setting}" for setting in settings]
    command = ["helm", "upgrade", "--install", RELEASE, CHART, "--namespace", NAMESPACE, "--force-conflicts"]
    run(*command, "--values", "-", *flags, stdin=json.dumps(chart_values))
    settle()


@contextmanager
def upgraded(*settings):
    before = values()
    try:
        install(before, *settings)
        yield
    finally:
        install(before)


def leader():
    """The operator pod that holds the Lease, or None."""
    holders = [lease["spec"].get("holderIdentity", "") for lease in items("leases")]
    pods = [pod for pod in operator_pods() if any(holder.startswith(pod["metadata"]["name"]) for holder in holders)]
    return pods[0] if pods else None


def may(account, *request):
    """Whether the API server lets one of the release's ServiceAccounts make the request."""
    user = f"system:serviceaccount:{NAMESPACE}:{account}"
    answer = run("kubectl", "auth", "can-i", "--as", user, *request, check=False)
    assert answer.stdout.startswith(("yes", "no")), answer.stderr
    return answer.stdout.startswith("yes")
