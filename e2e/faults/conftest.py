import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.support import release
from e2e.support.cluster import GROUP, RELEASE, eventually, kubectl, names

READ_METRICS = "from urllib.request import urlopen; print(urlopen('http://127.0.0.1:8080/metrics').read().decode())"


@pytest.fixture(scope="package", autouse=True)
def short_grace_period():
    """So that a node that cannot start gives up its slot in less than the default two minutes."""
    with release.upgraded("scanJob.startGracePeriod=30s"):
        yield


@pytest.fixture(autouse=True)
def the_settled_operator_writes_nothing():
    """Make it look at every scan again. The only writes must be the ones that woke it."""
    yield
    eventually(lambda: writes() == writes(after_seconds=1), "the operator to settle")
    scans, written, reconciled = names("compliancescans"), writes(), reconciles()
    kubectl("annotate", "compliancescans", "--all", "test/look-again=now")
    eventually(lambda: reconciles() >= reconciled + len(scans), "the operator to look again")
    assert writes(after_seconds=1) == written + len(scans)


def writes(after_seconds=0):
    """To Jobs and to our kinds, as the API server counts them. A Job's status is the Job controller's."""
    time.sleep(after_seconds)
    return sum(
        sample.value
        for sample in samples(kubectl("get", "--raw", "/metrics"), "apiserver_request_total")
        if sample.labels["verb"] not in ("GET", "LIST", "WATCH")
        and (
            sample.labels["group"] == GROUP or (sample.labels["resource"], sample.labels["subresource"]) == ("jobs", "")
        )
    )


def reconciles():
    metrics = kubectl("exec", f"deploy/{RELEASE}", "--", "python3", "-c", READ_METRICS)
    return sum(sample.value for sample in samples(metrics, "compliance_reconciles_total"))


def samples(metrics, name):
    lines = "\n".join(line for line in metrics.splitlines() if line.startswith(name))
    return [sample for family in text_string_to_metric_families(lines) for sample in family.samples]
