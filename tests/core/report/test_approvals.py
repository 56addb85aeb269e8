"""Who asked for a waiver and who approved it, wherever a report shows the waiver."""

import pytest

from compliance_operator.core.report.policy_report import policy_reports
from compliance_operator.core.results.records import CLUSTER
from tests.core.report.runs import exception, rendered, stored_run, workload
from tests.fixtures.builtin_output import cluster_evaluation

NAMES = ("alice@example.com", "dave@example.com")


@pytest.fixture(scope="module")
def run():
    """The check stays open, for the other team's workload."""
    approval = {"request": "shop/cart", "requestedBy": NAMES[0], "approvedBy": NAMES[1]}
    cart = {"kind": "Deployment", "namespace": "shop", "name": "cart"}
    waiver = exception("shop.cart", "Waiver", ["5.2.3"], scanner="builtin", objects=[cart], approval=approval)
    objects = [workload(home, "cart", hostPID=True) for home in ("shop", "ops")]
    return stored_run({CLUSTER: cluster_evaluation(objects)}, exceptions=[waiver])


@pytest.mark.parametrize("format_name", ["html", "json", "table", "csv", "junit", "sarif", "oscal"])
@pytest.mark.parametrize(("namespace", "shown"), [("", True), ("shop", True), ("ops", False)])
def test_a_report_names_both_people_unless_it_is_another_teams(run, format_name, namespace, shown):
    text = rendered(run.report(namespace=namespace), format_name).decode()

    assert [name in text for name in NAMES] == [shown, shown]


def test_a_namespaces_policy_report_names_both_people(run):
    reports = policy_reports(run.report(), "openreports.io/v1alpha1", ("ClusterReport", "Report"), "weekly")

    assert [
        (each["metadata"]["namespace"], result["properties"]["approvals"])
        for each in reports
        for result in each["results"]
        if "approvals" in result["properties"]
    ] == [("shop", f"requested by {NAMES[0]}, approved by {NAMES[1]}")]
