"""Waivers, baselines and drift follow a rule from one benchmark to another, and never an ID."""

from dataclasses import replace

import pytest

from compliance_operator.api.exception import ComplianceException
from compliance_operator.core.results.acceptance import hold
from compliance_operator.core.results.drift.comparison import as_baseline, compare
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.records import CLUSTER
from tests.core.report.runs import stored_run
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import plain, pod_spec, workload
from tests.fixtures.own import benchmark, new_check, resolved
from tests.fixtures.policies import benchmark_with, bound, judged_files, on, policy

OLD, NEW = (CATALOG.benchmark(name) for name in ("cis-1.11", "cis-1.12"))
LONGER_LOGS = {"id": "1.2.17", "parameters": {"atLeast": 90}}
IN_DEFAULT = workload("Deployment", "stray", pod_spec(), "default")


def mounting(*paths):
    volumes = [{"name": f"v{n}", "hostPath": {"path": path}} for n, path in enumerate(paths)]
    return workload("DaemonSet", "agent", pod_spec(volumes=volumes))


def waiver(written_for, *check_ids, status=None, **terms):
    spec = {"type": "Waiver", "benchmark": written_for, "checkIDs": check_ids, "reason": "Needed.", "owner": "us"}
    spec |= {"expires": "2099-01-01T00:00:00Z", **terms}
    return ComplianceException.model_validate({"metadata": {"name": "w"}, "spec": spec, "status": status or {}})


def ids_in(found, exception):
    applied = exception.applied_to(found.edition)
    return applied.check_ids if applied else []


def run_of(found, *objects, **options):
    return stored_run({CLUSTER: cluster_evaluation(objects, found)}, **options)


def test_a_waiver_goes_where_its_rule_went_and_not_where_only_its_id_did():
    assert ids_in(NEW, waiver("cis-1.11", "4.2.1", "5.2.12", "5.2.13")) == ["4.2.1", "5.2.11", "5.2.12"]
    assert ids_in(NEW, waiver("CIS-1.11", "5.2.12")) == ["5.2.11"]
    assert ids_in(NEW, waiver("cis-1.11", "4.2.12", "4.2.15")) == [], "other ciphers, and a rule that went"
    assert ids_in(NEW, waiver("cis-1.11", "4.2.1", scanner="kube-bench")) == []
    assert waiver("cis-1.11", "4.2.1").applied_to(Edition("kube-bench", "cis-1.12")) is None


def test_where_two_ids_ask_the_same_a_waiver_of_one_is_not_one_of_the_other():
    assert ids_in(resolved(benchmark(extends="stig-v2r4")), waiver("stig-v2r4", "V-242402")) == ["V-242402"]


def test_a_waiver_goes_into_a_tailored_benchmark_unless_the_parameters_differ():
    group = benchmark("group", extends="cis-1.12", checks=[new_check(manual=True), {"id": "4.2.1", "severity": "low"}])
    bank = resolved(benchmark("bank", extends="group", checks=[LONGER_LOGS]), group)

    assert ids_in(bank, waiver("cis-1.11", "1.2.17", "4.2.1", "5.2.12")) == ["4.2.1", "5.2.11"]
    assert ids_in(bank, waiver("group", "1.2.17", "x-1")) == ["X-1"]
    assert ids_in(bank, waiver("bank", "1.2.17")) == ["1.2.17"]
    assert ids_in(bank, waiver("another", "X-1", "4.2.1")) == []


def test_a_waiver_of_an_edited_benchmark_keeps_to_the_rule_that_it_first_applied_to():
    before, after = (
        resolved(benchmark(extends="cis-1.11")),
        resolved(benchmark(extends="cis-1.12", checks=[LONGER_LOGS])),
    )
    ids = "1.2.17", "5.2.12"
    pinned = before.edition.meant_by(waiver("ours", *ids).spec, {})
    status = {"meanings": pinned, "meaningsUntil": "2099-01-01T00:00:00Z"}

    assert ids_in(after, waiver("ours", *ids, status=status)) == ["5.2.11"]
    assert ids_in(after, waiver("ours", *ids, status=status, expires="2099-06-01T00:00:00Z")) == ["1.2.17", "5.2.11"]


def test_what_a_waiver_accepted_of_an_object_holds_under_the_new_id():
    exception = waiver("cis-1.11", "5.2.12", objects=[{"kind": "DaemonSet", "namespace": "shop", "name": "agent"}])

    def held(found, item, pins):
        (record,) = run_of(found, item).records.values()
        applied, pins = hold([exception.applied_to(found.edition)], pins, record)
        report = run_of(found, item, exceptions=applied).report()
        return {entry.id: entry.standing for entry in report.entries}[applied[0].check_ids[0]], pins

    _, pins = held(OLD, mounting("/var/log"), {})

    assert held(NEW, mounting("/var/log"), pins)[0] == "excused"
    assert held(NEW, mounting("/var/log", "/"), pins)[0] == "open"


def changes(drift):
    return {(change.kind.value, change.latest.id) for change in drift.changes}


def test_drift_compares_a_renumbered_check_with_itself():
    before = run_of(OLD, mounting("/var/log")).report()

    same = compare(before, run_of(NEW, mounting("/var/log")).report())
    mended = compare(before, run_of(NEW, mounting()).report())

    assert (same.benchmark_changed, changes(same), changes(mended)) == (True, set(), {("fixed", "5.2.11")})
    assert {"5.2.12 → 5.2.11", "4.2.12"} <= set(map(str, same.redefinitions))


def test_an_accepted_finding_stays_accepted_under_its_new_id_run_after_run():
    known = as_baseline(run_of(OLD, mounting("/var/log")).report())
    for _ in range(2):
        run = run_of(NEW, mounting("/var/log"), known=known).run
        assert (run.new_findings, run.baseline.benchmark) == (0, "cis-1.12")
        known = run.baseline

    assert run_of(NEW, mounting("/var/log", "/"), known=known).run.new_findings == 1


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        ({"checks": [{"id": "5.6.4", "parameters": {"namespaces": ["other"]}}]}, "redefined"),
        ({"without": [{"id": "5.6.4", "reason": "Not ours."}]}, "removed"),
        ({"checks": [{"id": "5.6.4", "severity": "info"}]}, "rerated"),
    ],
)
def test_an_edit_of_the_benchmark_is_shown_as_that_and_never_as_a_fix(edit, kind):
    before = run_of(resolved(benchmark(extends="cis-1.12")), IN_DEFAULT).report()
    assert next(entry.standing for entry in before.entries if entry.id == "5.6.4") == "open"

    drift = compare(before, run_of(resolved(benchmark(extends="cis-1.12", **edit)), IN_DEFAULT).report())

    assert (drift.benchmark_changed, changes(drift)) == (True, set())
    assert [(each.kind, each.id) for each in drift.redefinitions] == [(kind, "5.6.4")]


@pytest.mark.parametrize("later", [[], [plain("v1", "Namespace", "shop", labels={"env": "dev"})]])
def test_an_object_that_is_no_longer_judged_is_not_fixed(later):
    in_prod = bound("it", matchResources={"namespaceSelector": {"matchLabels": {"env": "prod"}}})
    own = benchmark_with([policy("it", on("pods"), "false"), in_prod], ["host-pid"])

    def run_with(*homes):
        checks = judged_files(own, [workload("Pod", "a", pod_spec()), *homes]).values()
        return stored_run({CLUSTER: replace(cluster_evaluation([], own), checks=list(checks))}).report()

    drift = compare(run_with(plain("v1", "Namespace", "shop", labels={"env": "prod"})), run_with(*later))

    assert changes(drift) == {("changed", "it")}
