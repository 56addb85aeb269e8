"""A finding keeps its first date until a run shows that it is fixed."""

import base64
import gzip
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from compliance_operator.core.results.ages.clocks import MAX_CLOCKS_BYTES, Clocks, Start, subject_of
from compliance_operator.core.results.checks import Check, Rule, Severity
from compliance_operator.core.results.evaluation import Evaluation, NodeType, ScannerName
from compliance_operator.core.results.findings import Finding
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.core.results.tailoring import Tailoring
from tests.core.report.runs import STARTED, broken, cis, exception, stored_run

ANONYMOUS, READ_ONLY_PORT, PRIVILEGED = "4.2.1", "4.2.4", "5.2.2"


def evaluation(checks, node_type=NodeType.WORKER, benchmark="cis-1.12", severity=Severity.HIGH, title="A rule"):
    rules = [Rule(id=check.id, description=title, severity=severity) for check in checks]
    return Evaluation(ScannerName.BUILTIN, benchmark, checks, rules, node_type)


def node(status="FAIL", check_id=ANONYMOUS, **more):
    return evaluation([Check(id=check_id, status=status), Check(id="4.1.1", status="PASS")], **more)


def cluster(*names, detail="container app: privileged"):
    objects = [NamedObject("Deployment", name, "shop", detail) for name in names]
    return evaluation([Check(id=PRIVILEGED, status="FAIL" if names else "PASS", objects=objects)], NodeType.CLUSTER)


def waiver(check_id, **terms):
    return exception("w", "Waiver", [check_id], scanner="builtin", expires=STARTED + timedelta(days=999), **terms)


class History:
    """Each run knows only the one before it."""

    def __init__(self):
        self.latest = None

    def on(self, day, by_node, **more):
        """The day on which each finding was first seen, by its node or object."""
        self.latest = stored_run(by_node, days_later=day, after=self.latest, **more)
        self.report = self.latest.report()
        assert sum(count for _, count in self.latest.run.overdue) == self.report.overdue_count
        return {
            subject: (age.first_seen - STARTED).days
            for entry, ages in self.report.ages.items()
            for subject, age in zip([each.named.name for each in entry.objects] or entry.nodes, ages, strict=True)
        }

    @property
    def fell_due(self):
        news = self.latest.run.fell_due
        return [each.node or each.name for each in news.findings] if news else []


def test_each_node_and_object_has_its_own_date_and_a_fix_ends_it():
    history = History()
    history.on(0, {"a": node(), "b": node("PASS"), CLUSTER: cluster("web")})
    both = {"a": node(), "b": node(), CLUSTER: cluster("web", "db")}
    assert history.on(3, both) == {"a": 0, "b": 3, "web": 0, "db": 3}
    history.on(4, {"a": node("PASS"), "b": node(), CLUSTER: cluster("db")})
    assert history.on(5, both) == {"a": 5, "b": 3, "web": 5, "db": 3}


INTERRUPTIONS = {
    "an error of the scan": ({"a": broken(node()), CLUSTER: broken(cluster())}, {}),
    "a pass in a scan that went wrong": (
        {"a": broken(node("PASS"), keep_checks=True), CLUSTER: broken(cluster(), keep_checks=True)},
        {},
    ),
    "an error of the check": (
        {"a": node("ERROR"), CLUSTER: evaluation([Check(id=PRIVILEGED, status="ERROR")], NodeType.CLUSTER)},
        {},
    ),
    "a skipped node": ({"b": node("PASS")}, {"skipped": {"a": "NotReady"}}),
    "a run of other nodes": ({"b": node("PASS")}, {}),
    "a run of objects alone": ({CLUSTER: cluster("web")}, {}),
    "a waiver": ({"a": node(), CLUSTER: cluster("web")}, {"exceptions": [waiver(ANONYMOUS), waiver(PRIVILEGED)]}),
    "a benchmark without the rule": ({"a": node("PASS", READ_ONLY_PORT, benchmark="cis-1.11")}, {}),
    "a rollout that changes the detail": (
        {"a": node(), CLUSTER: cluster("web", detail="container v2: privileged")},
        {},
    ),
}


@pytest.mark.parametrize("name", INTERRUPTIONS)
def test_the_date_outlives(name):
    history, usual = History(), {"a": node(), CLUSTER: cluster("web")}
    by_node, more = INTERRUPTIONS[name]
    history.on(0, usual)
    for day in (10, 20):
        history.on(day, by_node, **more)
    assert history.on(40, usual) == {"a": 0, "web": 0}
    assert [(age.days, age.at_least) for (age,) in history.report.ages.values()] == [(40, False)] * 2


def test_the_date_follows_the_rule_into_another_benchmark_and_not_its_id():
    history = History()
    history.on(0, {"a": node(), "b": node(check_id="4.2.2")})
    in_stig = node(check_id="V-242391", benchmark="stig-v2r4")
    assert history.on(9, {"a": in_stig, "b": in_stig}) == {"a": 0, "b": 9}
    history.on(0, {CLUSTER: evaluation([Check(id="4.2.1", status="FAIL")], NodeType.CLUSTER)})
    other_rule = evaluation([Check(id="4.2.1", status="FAIL")], NodeType.CLUSTER, "aks-1.8")
    assert history.on(9, {CLUSTER: other_rule}) == {CLUSTER: 9}


def test_a_check_of_several_rules_is_as_old_as_the_oldest_that_still_fails():
    def failing(*rules):
        return {"a": evaluation([Check(id="2.1", status="FAIL", findings=[Finding(rule=each) for each in rules])])}

    history = History()
    history.on(0, failing("etcd-key"))
    assert history.on(5, failing("etcd-key", "etcd-certificate")) == {"a": 0}
    assert history.on(9, failing("etcd-certificate")) == {"a": 5}


def test_a_rule_of_ones_own_keeps_its_date_through_an_edit_and_a_new_id_but_not_as_another_check():
    def own(check_id, meaning, title="A rule"):
        tailoring = Tailoring(meanings={check_id: meaning})
        return {"a": replace(node(check_id=check_id, benchmark="ours", title=title), tailoring=tailoring)}

    history = History()
    history.on(0, own("X-1", "node first"))
    assert history.on(1, own("X-1", "node edited")) == {"a": 0}
    assert history.on(2, own("X-2", "node edited")) == {"a": 0}
    assert history.on(3, own("X-2", "node unrelated", "Something else")) == {"a": 3}


def test_a_check_of_kube_bench_is_known_by_its_words_when_it_is_renumbered():
    old = cis(statuses={"4.1.1": "FAIL"}, all_pass=True)
    ids = {"4.1.1": "4.2.1", "4.2.1": "4.1.1"}
    checks, rules = (
        [each.model_copy(update={"id": ids.get(each.id, each.id)}) for each in some] for some in (old.checks, old.rules)
    )
    history = History()
    history.on(0, {"a": old})
    assert history.on(5, {"a": replace(old, benchmark="cis-2.0", checks=checks, rules=rules)}) == {"a": 0}


ROLLOUTS = {
    "at once": [["old"], ["new"]],
    "the new node first": [["old"], ["old", "new"], ["old", "new"], ["new"]],
    "the old node first": [["old", "clean"], ["clean"], ["clean", "new"]],
    "twice over": [["old"], ["next"], ["new"]],
}


@pytest.mark.parametrize("name", ROLLOUTS)
def test_a_node_that_replaces_another_takes_over_its_date(name):
    history = History()
    for day, names in zip((0, 50, 51, 52), ROLLOUTS[name], strict=False):
        dates = history.on(day, {each: node("PASS" if each == "clean" else "FAIL") for each in names})
    assert dates == {"new": 0}


NO_SUCCESSORS = {
    "it is only added": [(50, {"old": node(), "new": node()})],
    "it has another role": [(50, {"new": node(node_type=NodeType.CONTROL_PLANE)})],
    "it came without the finding": [(49, {"old": node(), "new": node("PASS")}), (50, {"new": node()})],
    "a rollout fixed it in between": [(49, {"fixed": node("PASS")}), (50, {"fixed": node("PASS"), "new": node()})],
    "it came long before": [
        (50, {"old": node(), "new": node()}),
        (70, {"old": node(), "new": node()}),
        (71, {"new": node()}),
    ],
}


@pytest.mark.parametrize("name", NO_SUCCESSORS)
def test_a_node_takes_over_no_date_if(name):
    history = History()
    history.on(0, {"old": node()})
    assert [history.on(*run) for run in NO_SUCCESSORS[name]][-1]["new"] == 50


@pytest.mark.parametrize(("severity", "days"), [("high", 30), ("medium", 90), ("low", 180)])
def test_a_finding_is_overdue_after_the_days_of_its_severity(severity, days):
    history, nodes = History(), {"a": node(severity=severity)}
    history.on(0, nodes)
    history.on(days - 1, nodes)
    assert not history.report.overdue
    history.on(days, nodes)
    assert history.latest.run.overdue.stored() == {severity: 1}
    assert history.report.age(history.report.entries[0]).due == STARTED + timedelta(days=days)


def test_falling_due_is_news_once_also_after_an_error_and_again_when_a_waiver_ends():
    history, usual = History(), {"a": node(), "unscored": node(severity="info"), CLUSTER: cluster("web")}
    failed = {"a": broken(node()), CLUSTER: broken(cluster())}
    waived = {"exceptions": [waiver(PRIVILEGED)]}
    news = []
    for day, (by_node, more) in enumerate(
        [(usual, {}), (failed, {}), (usual, {}), (failed, {}), (usual, waived), (usual, {})]
    ):
        history.on(200 * day, by_node, **more)
        news.append((history.fell_due, history.report.overdue_count))
    assert news == [([], 0), ([], 0), (["web", "a"], 2), ([], 0), ([], 1), (["web"], 2)]


def test_a_run_of_an_earlier_release_tells_only_that_a_finding_was_there():
    stored = stored_run({"a": node()}, days_later=400)
    stored.run = stored.run.model_copy(update={"ages": None})
    ((age,),) = stored.report().ages.values()
    assert (age.first_seen, age.at_least, age.due, age.is_overdue) == (stored.run.scan_start_time, True, None, False)


@pytest.mark.parametrize("content", [b"[]", b'{"nodes": 1}', b"[" * 100_000, b" " * 2**25], ids=len)
def test_after_dates_that_cannot_be_read_ages_are_at_least_until_a_run_has_seen_everything(content):
    history = History()
    history.on(0, {"a": node("PASS")})
    ages = history.latest.run.ages.model_copy(update={"clocks": base64.b64encode(gzip.compress(content, 1)).decode()})
    history.latest.run = history.latest.run.model_copy(update={"ages": ages})
    history.on(1, {"a": broken(node()), "b": node("PASS")})
    history.on(2, {"a": node(), "b": node("PASS")})
    history.on(3, {"a": node(), "b": node()})
    assert [age.at_least for ages in history.report.ages.values() for age in ages] == [True, False]


def a_year_of(count, prefix, chance, most_rules):
    """Each has its own dates, which is the worst case."""
    days, rules = [1_780_000_000 + 86400 * day for day in range(365)], [f"some-rules-name-{n}" for n in range(40)]
    rows = {}
    for number in range(count):
        starts = [Start(chance.choice(days)) for _ in range(2)]
        own = chance.sample(rules, chance.randint(1, most_rules))
        rows[subject_of(f"{prefix}-{number}")] = frozenset((rule, chance.choice(starts)) for rule in own)
    return rows, {rule: (rule,) for rule in rules}


def test_the_dates_of_5000_nodes_and_13000_objects_fit():
    chance = random.Random(24)
    (nodes, rules), (objects, _) = a_year_of(5000, "node", chance, 12), a_year_of(13_000, "object", chance, 8)
    clocks = Clocks(nodes, objects, rules)
    text = clocks.packed()
    assert len(text) <= MAX_CLOCKS_BYTES
    assert Clocks.unpacked(text) == clocks


def test_where_they_do_not_fit_the_oldest_are_kept_and_the_gap_is_noted():
    objects, rules = a_year_of(1000, "object", random.Random(24), 3)
    kept = Clocks.unpacked(text := Clocks(objects=objects, rules=rules).packed(10_000))
    since = {subject: min(start.since for _, start in row) for subject, row in objects.items()}
    assert len(text) <= 10_000
    assert kept.has_gaps
    assert max(since[each] for each in kept.objects) <= min(since[each] for each in since.keys() - kept.objects.keys())


def test_another_scanner_takes_over_the_dates_of_the_same_benchmark_and_else_says_at_least():
    kube_bench = {"a": cis(statuses={ANONYMOUS: "FAIL"}, all_pass=True)}
    history = History()
    history.on(0, kube_bench)
    history.on(1, {"a": broken(node())})
    assert history.on(40, {"a": node()}) == history.on(41, kube_bench) == {"a": 0}
    assert history.on(42, {"a": node(check_id="3.2.1", benchmark="eks-2.0.0")}) == {"a": 42}
    assert [age.at_least for ages in history.report.ages.values() for age in ages] == [True]


def test_a_run_says_from_when_a_finding_is_overdue_also_on_a_node_that_it_missed():
    history = History()

    def overdue_on(day, by_node, **more):
        history.on(day, by_node, **more)
        return (time := history.latest.run.overdue_time) and (time - STARTED).days

    assert overdue_on(0, {"a": node()}) == 30
    assert overdue_on(1, {"a": node()}, exceptions=[waiver(ANONYMOUS)]) == 999
    assert overdue_on(31, {"a": node(), "b": node()}) == 30
    assert overdue_on(32, {"b": node()}, skipped={"a": "NotReady"}) == 32
    assert overdue_on(33, {"a": node("PASS"), "b": node("PASS")}) is None
