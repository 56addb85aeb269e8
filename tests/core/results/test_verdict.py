import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compliance_operator.core.results.checks import Check, Rule, Status, Summary, severity_of
from compliance_operator.core.results.drift.earlier import EarlierFindings
from compliance_operator.core.results.evaluation import Evaluation, NodeType, ScannerName
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.records import MAX_RAW_RESULT_BYTES, NodeRecord, RunRecord
from compliance_operator.core.results.tally import Tally, has_failed
from compliance_operator.core.results.verdict import verdict

NOW = datetime(2026, 5, 28, tzinfo=UTC)
RUN = RunRecord(
    scan_id="1", scan_name="cis", scanner="kube-bench", node_count=1, summary=Summary.of(), scan_start_time=NOW
)


def node(*checks, name="a", benchmark="cis-1.12", raw=b""):
    evaluation = Evaluation(ScannerName.KUBE_BENCH, benchmark, checks, [], NodeType.WORKER, raw=raw)
    return NodeRecord.of(evaluation, scan_name="cis", scan_id="1", node_name=name, started=NOW, ended=NOW)


def exception(kind, **terms):
    usual = {"benchmark": "cis-1.12", "check_ids": ["1"], "expires": NOW + timedelta(days=1), "scanner": "kube-bench"}
    return AppliedException(name=kind, type=kind, reason="test", owner="test", **usual | terms)


def ended(*nodes, exceptions=(), earlier=None):
    tally = Tally(RUN, exceptions, NOW, earlier and earlier.seen())
    for record in nodes:
        tally.add(record.node_name, record, {})
    return RUN.model_copy(update=tally.outcome(require_full_coverage=False))


PASSED, FAILED = Check(id="0", status="PASS"), Check(id="1", status="FAIL")


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ("", "Error"),
        ("NOT_APPLICABLE INFO NOT_CHECKED", "Error"),
        ("PASS FAIL ERROR", "Error"),
        ("PASS FAIL", "NonCompliant"),
        ("PASS WARN", "NonCompliant"),
        ("PASS NOT_CHECKED", "NonCompliant"),
        ("PASS INFO NOT_APPLICABLE", "Compliant"),
    ],
)
def test_the_verdict(statuses, expected):
    assert verdict(Summary.of(map(Status, statuses.split()))) == expected


@pytest.mark.parametrize(
    ("status", "rule", "expected"),
    [
        ("FAIL", Rule(id="1"), "high"),
        ("WARN", Rule(id="1"), "medium"),
        ("WARN", Rule(id="1", scored=False), "info"),
        ("FAIL", Rule(id="1", severity="low"), "low"),
        ("FAIL", None, "high"),
    ],
)
def test_severity(status, rule, expected):
    assert severity_of(Status(status), rule) == expected


@pytest.mark.parametrize(
    ("check", "excuse", "expected"),
    [
        (FAILED, exception("Waiver"), "Compliant"),
        (FAILED, exception("Waiver", nodes=["a"]), "Compliant"),
        (FAILED, exception("Waiver", nodes=["b"]), "NonCompliant"),
        (FAILED, exception("Waiver", expires=NOW), "NonCompliant"),
        (FAILED, exception("Waiver", benchmark="cis-1.8"), "NonCompliant"),
        (FAILED, exception("Waiver", scanner="openscap"), "NonCompliant"),
        (FAILED, exception("Attestation"), "NonCompliant"),
        (Check(id="1", status="WARN"), exception("Attestation"), "NonCompliant"),
        (Check(id="1", status="WARN", manual=True), exception("Attestation"), "Compliant"),
        (Check(id="1", status="NOT_CHECKED"), exception("Attestation"), "Compliant"),
        (Check(id="1", status="NOT_CHECKED"), exception("Waiver"), "NonCompliant"),
        (Check(id="1", status="ERROR"), exception("Waiver"), "Error"),
    ],
)
def test_what_an_exception_excuses(check, excuse, expected):
    assert ended(node(PASSED, check), exceptions=[excuse]).result == expected


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.tuples(st.sampled_from("12"), st.sampled_from(Status), st.booleans()), max_size=4), min_size=1)
)
def test_a_run_is_compliant_only_if_each_node_was_evaluated_and_nothing_is_left_open(nodes):
    records = [
        node(
            *(Check(id=id_, status=status, manual=manual and status == "WARN") for id_, status, manual in checks),
            name=f"n{n}",
        )
        for n, checks in enumerate(nodes)
    ]

    run = ended(*records, exceptions=[exception("Waiver"), exception("Attestation")])

    evaluated = all(any(status in ("PASS", "FAIL", "WARN") for _, status, _ in checks) for checks in nodes)
    left_open = any(
        status == "ERROR" or (id_ == "2" and status in ("FAIL", "WARN", "NOT_CHECKED"))
        for checks in nodes
        for id_, status, _ in checks
    )
    assert (run.result == "Compliant") == (evaluated and not left_open)


def test_nodes_that_ran_different_benchmarks_give_an_error_but_no_failed_run():
    run = ended(node(PASSED), node(PASSED, name="b", benchmark="cis-1.8"))

    assert (run.result, run.failure.reason, has_failed(run)) == ("Error", "MixedBenchmarks", False)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (node(PASSED), True),
        (node(FAILED), False),
        (node(PASSED, name="another"), True),
        (node(FAILED, benchmark="cis-1.8"), True),
        (node(), True),
    ],
)
def test_a_finding_is_a_regression_unless_the_run_before_shows_it_under_the_same_benchmark(before, expected):
    earlier = EarlierFindings(ended(before).model_copy(update={"benchmark": before.provenance.benchmark}))
    earlier.add(before)

    assert bool(ended(node(FAILED), earlier=earlier).regression) is expected


def test_raw_output_is_stored_whole_or_marked_as_left_out():
    record = node(PASSED, raw=random.Random(0).randbytes(MAX_RAW_RESULT_BYTES))

    assert (record.raw_result, record.raw_result_omitted, record.pass_count) == ("", True, 1)
