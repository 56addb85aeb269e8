"""What happens between runs, or outside the scan's reach, must not pass for good."""

import csv
import io
from datetime import datetime, timedelta

import pytest

from compliance_operator.core.results.records import CLUSTER
from tests.cli.outcomes import document, refusal
from tests.cli.test_periods import SOURCE, check_in, dates, period, scan, start
from tests.core.report.runs import exception
from tests.core.results.test_ages import ANONYMOUS, cluster, node
from tests.fixtures.archives import scan_id_of

__all__ = ["scan"]

FAILING, PASSING = {"a": node()}, {"a": node("PASS")}


def waiver_until(days_ago):
    return exception("w", "Waiver", [ANONYMOUS], scanner="builtin", expires=start(days_ago))


def plan(cli, *words):
    done = cli("report", *SOURCE, "--format=poam", "--fail-on=overdue", *words)
    return done.returncode, [row["state"] for row in csv.DictReader(io.StringIO(done.stdout.decode()))]


def findings(shown):
    return [(each["from"][:10], each["wasOverdue"]) for each in check_in(shown)["findings"]]


def test_a_finding_falls_due_though_no_run_comes(cli, scan):
    run = scan.run(35, FAILING, scheduled=False)

    assert plan(cli) == (1, ["overdue"])
    assert cli("diff", *SOURCE, "--fail-on=overdue").returncode == 1
    assert "since this run" in document(cli("report", *SOURCE, "--format=json"))["caveats"][-1]
    assert plan(cli, "--scan-id", scan_id_of(run)) == (0, ["open"]), "a run that is named is shown as it was"
    assert findings(period(cli, *dates(35, 0))) == [(str(start(35).date()), True)]
    assert findings(period(cli, *dates(35, 10))) == [(str(start(35).date()), False)]


@pytest.mark.parametrize(
    ("first_seen", "expired", "expected"), [(40, 2, (1, ["overdue"])), (9, 2, (0, ["open"])), (40, -2, (0, ["waived"]))]
)
def test_a_waiver_that_has_expired_since_the_run_waives_nothing(cli, scan, first_seen, expired, expected):
    for days_ago in (first_seen, 5):
        scan.run(days_ago, FAILING, scheduled=False, exceptions=[waiver_until(expired)])

    assert plan(cli) == expected


def test_a_check_is_not_excused_after_its_exception_has_expired(cli, scan):
    scan.run(7, FAILING, scheduled=False, exceptions=[waiver_until(5)])
    scan.run(1, PASSING, scheduled=False)

    check = check_in(shown := period(cli, *dates(7, 0)))

    days = [(each["state"], each["seconds"] / 86400) for each in check["timeline"]]
    assert (check["outcome"], days) == ("unproven", [("excused", 2), ("lapsed", 4), ("held", 1)])
    assert "excused" not in shown["outcomes"]
    assert check_in(period(cli, *dates(7, 5)))["outcome"] == "excused"


def test_a_fix_that_shows_after_the_due_date_was_late(cli, scan):
    for days_ago in (36, 29, 22, 15, 8, 1):
        scan.run(days_ago, FAILING if days_ago > 1 else PASSING, scheduled=False)

    assert findings(period(cli, *dates(36, 0))) == [(str(start(36).date()), True)]


def test_a_period_takes_the_dates_that_later_runs_give_a_finding(cli, scan):
    scan.run(40, FAILING, scheduled=False)
    scan.run(3, FAILING | {"successor": node()})
    scan.run(2, {"successor": node()}, scheduled=False)

    assert findings(period(cli, *dates(3, 0))) == [(str(start(40).date()), True)] * 2


def test_a_finding_from_before_an_upgrade_gets_its_due_date(cli, scan):
    scan.run(40, FAILING, chained=False, with_ages=False)
    scan.run(1, FAILING, scheduled=False)

    (finding,) = check_in(period(cli, *dates(40, 0)))["findings"]

    assert (datetime.fromisoformat(finding["due"]), finding["wasOverdue"]) == (start(40) + timedelta(days=30), True)


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"nodeSelector": {"pool": "web"}}, "pool=web"),
        ({"nodeSelectorExpressions": [{"key": "pool", "operator": "NotIn", "values": ["old"]}]}, "pool NotIn old"),
        ({"scanType": "worker"}, "scanType worker"),
    ],
)
def test_a_check_of_nodes_does_not_hold_while_the_scan_is_narrowed(cli, scan, limit, words):
    scan.run(3, PASSING | {"b": node("PASS"), CLUSTER: cluster()}, spec={})
    for days_ago in (2, 1, 0):
        scan.run(days_ago, PASSING | {CLUSTER: cluster()}, spec=limit)

    narrowed, always = period(cli, *dates(3, 0)), period(cli, *dates(2, 0))

    assert [each["state"] for each in check_in(narrowed)["timeline"]] == ["held", "nodesSkipped"]
    assert (check_in(narrowed, "5.2.2")["outcome"], check_in(always)["outcome"]) == ("held", "held")
    assert [words in " ".join(each["caveats"]) for each in (narrowed, always)] == [True, True]
    assert "Unlike other runs" in cli("period", *SOURCE, *dates(3, 0)).stdout.decode()


def test_a_period_says_what_its_runs_left_out(cli, scan):
    scan.run(2, PASSING | {CLUSTER: cluster()})
    scan.run(1, PASSING, scheduled=False)

    said = " ".join(period(cli, *dates(2, 0))["caveats"])

    assert "In every run: The control plane was not scanned" in said
    assert "In 1 of 2 runs: The cluster-wide checks did not run" in said


def test_a_plan_lists_the_checks_that_nobody_has_answered(cli, scan):
    scan.run(0, {"a": node("NOT_CHECKED"), "b": node("NOT_CHECKED")})

    assert plan(cli)[1] == ["not-checked"]


def test_a_day_with_an_offset_is_not_read_as_a_time_of_that_day(cli, scan):
    scan.run(0, PASSING)

    assert "is not a date" in refusal(cli("period", *SOURCE, "--from=2026-01-01", "--to=2026-06-30+02:00"))
