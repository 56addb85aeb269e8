"""A finding's first date outlives the run that found it, and the manager."""

import pytest

from e2e.support import release
from e2e.support.cluster import eventually, kubectl
from e2e.support.scans import SAMPLE, Scan


def first_seen(report):
    return {(each["id"], *each["nodes"]): each["age"] for each in report["findings"] if each["standing"] == "open"}


@pytest.mark.slow
def test_a_finding_keeps_its_first_date_through_five_runs_and_a_restart():
    scan = Scan.create("ages", **SAMPLE, scanType="control-plane", maxHistory=2)
    first = scan.ended().report()
    scan.run_again()
    scan.run_again()
    kubectl("delete", "pod", eventually(release.leader, "a leader")["metadata"]["name"])
    scan.run_again()
    fifth = scan.run_again()

    eventually(lambda: len(scan.owned("compliancescanresults")) == 2, "the first three runs to go")
    assert {(age["firstSeen"], age["atLeast"]) for age in first_seen(first).values()} == {
        (first["scanStartTime"], False)
    }
    assert first_seen(fifth.report()) == first_seen(first)
