"""A namespace's copy of a run, and the report that is read back from it."""

import gc
import json
from dataclasses import replace
from datetime import timedelta

import pytest

from compliance_operator.api.namespace_report import HeartbeatSpec
from compliance_operator.core.results.checks import Check, Status
from compliance_operator.core.results.drift.comparison import as_baseline
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry
from compliance_operator.core.results.records import CLUSTER, MAX_OBJECT_BYTES, stored_size
from compliance_operator.store.teams.copies import copies_of
from compliance_operator.store.teams.reading import report_from
from compliance_operator.store.teams.stamps import stamp_of
from tests.core.report.runs import broken, exception, stored_run
from tests.core.report.test_owners import OBJECTS, STRAY, owned_run, text
from tests.fixtures.builtin_output import builtin_evaluation, cluster_evaluation
from tests.fixtures.objects import PRIVILEGED, pod_spec, workload

METADATA = {"name": "weekly", "namespace": "shop", "uid": "1", "generation": 1}
TILL = workload("Deployment", "till", pod_spec(PRIVILEGED))


def copy_of(stored, namespace="shop"):
    return dict(copies_of(stored.report(only_node=CLUSTER), [namespace]))[namespace].stored()


def read_back(stored, *, days_later=0, metadata=METADATA):
    run = stored.run
    heartbeat = HeartbeatSpec(
        scan_id=run.scan_id,
        scan_start_time=run.scan_start_time,
        scan_end_time=run.scan_end_time,
        stale_at=run.scan_end_time + timedelta(days=8),
        state="Current",
        accepted_run=run.baseline.scan_id,
        stamps=stamp_of(METADATA),
    )
    now = run.scan_end_time + timedelta(days=days_later)
    return report_from({"metadata": metadata, "spec": copy_of(stored)}, heartbeat, now)


def with_a_past():
    """`cart` is accepted, waived in one check and overdue in the others. `till` is new."""
    first = owned_run()
    everywhere = [{"kind": "Deployment", "namespace": "*", "name": name} for name in ("cart", "vault")]
    expires = first.run.scan_end_time + timedelta(days=99)
    waiver = exception("legacy", "Waiver", ["5.2.6"], scanner=None, objects=everywhere, expires=expires)
    known = as_baseline(first.report())
    return owned_run([*OBJECTS, TILL], exceptions=[waiver], known=known, days_later=40, after=first)


def test_nothing_of_a_run_waits_for_the_garbage_collector():
    """The manager's peak would be that of two runs."""

    def entries():
        return sum(isinstance(each, Entry) for each in gc.get_objects())

    gc.disable()
    try:
        before = entries()
        copy_of(with_a_past())
        assert entries() == before
    finally:
        gc.enable()


def test_a_team_reads_what_an_admins_report_of_its_namespace_has():
    def findings(report):
        document = json.loads(text(report, "json"))
        for finding in document["findings"]:
            del finding["values"]
            for each in (*finding["objects"], *finding.get("newObjects", ())):
                each.pop("faults", None)
            finding["objects"].sort(key=str)
        keys = ("result", "summary", "counts", "fixFirst", "newFindings", "baseline", "findings", "owners", "scanID")
        return {key: document[key] for key in keys} | {"passed": sorted(each["id"] for each in document["passed"])}

    stored = with_a_past()
    team, admin = read_back(stored), stored.report(namespace="shop")
    assert findings(team) == findings(admin)
    assert team.overdue_count == admin.overdue_count == copy_of(stored)["counts"]["overdue"] > 0
    assert team.new_count > 0
    assert [each.name for each in team.exceptions] == ["legacy"]


@pytest.mark.parametrize("name", ["html", "table", "csv", "sarif", "junit", "oscal"])
def test_it_can_be_had_in_any_format(name):
    assert b"cart" in text(read_back(with_a_past()), name)


def test_the_page_does_not_give_a_namespaces_verdict_as_the_runs():
    assert b"The verdict of the whole run" in text(owned_run([STRAY]).report(namespace="unlabelled"), "html")
    assert b"The verdict of the whole run" not in text(read_back(owned_run([STRAY])), "html")


def test_the_copy_names_nothing_of_another_namespace():
    copy = json.dumps(copy_of(with_a_past()))
    assert "ServiceAccount shop/deployer" in copy
    assert "has a role in another namespace" in copy
    assert [word for word in ("vault", "bank", "finance", "stray", "worker-1") if word in copy] == []


def test_an_error_reaches_every_namespace_without_its_cause():
    whole = cluster_evaluation([TILL])
    failed = Check(id="5.2.2", status=Status.ERROR, reason="On Pod bank/vault, no such key.", actual_value="vault")
    copy = copy_of(stored_run({CLUSTER: replace(whole, checks=[failed, *whole.checks[:1]])}))
    assert copy["result"] == "Error"
    assert "vault" not in json.dumps(copy)


def test_what_happens_elsewhere_does_not_change_the_copy():
    shared = OBJECTS[2]
    own = [TILL, shared | {"subjects": shared["subjects"][:1]}]
    known = as_baseline(owned_run(own).report())
    first = owned_run(own, known=known)
    later = owned_run([TILL, shared, STRAY, OBJECTS[1]], known=known, days_later=1, after=first)
    before, after = copy_of(first), copy_of(later)
    assert {key for key in before | after if before.get(key) != after.get(key)} == {"changed", "changedIn"}


def test_a_clean_namespace_looks_so_only_while_all_is_well():
    clean = owned_run([STRAY])
    assert (read_back(clean, days_later=7).verdict, read_back(clean).problems) == ("Compliant", [])
    reports = {
        "Stale": read_back(clean, days_later=8),
        "Unconfirmed": read_back(clean, metadata=METADATA | {"generation": 2}),
        "RunError": read_back(owned_run([STRAY], broken(builtin_evaluation("worker")))),
    }
    assert {reason: (each.verdict, each.run.failure.reason) for reason, each in reports.items()} == {
        reason: ("Error", reason) for reason in reports
    }


def test_more_than_one_object_can_hold_is_cut_and_said_to_be():
    whole = cluster_evaluation([TILL])
    many = [NamedObject("Pod", f"pod-{number}", "shop", "x" * 3000) for number in range(600)]
    checks = [Check(id="5.2.2", status=Status.FAIL, objects=many)]
    copy = copy_of(stored_run({CLUSTER: replace(whole, checks=checks)}))
    assert (copy["result"], copy["problem"]["reason"], copy["counts"]["high"]) == ("Error", "TooManyFindings", 600)
    assert MAX_OBJECT_BYTES / 3 < stored_size(copy) <= MAX_OBJECT_BYTES
