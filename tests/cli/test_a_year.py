"""A year of daily runs, against a count that is made from the script of that year and shares no code with `period`."""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest

from compliance_operator.core.evidence import signing
from compliance_operator.core.evidence.keyring import Keyring
from compliance_operator.core.report.period.coverage import Span
from compliance_operator.core.results.checks import Check, Rule
from compliance_operator.core.results.evaluation import Evaluation, NodeType, ScannerName
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.store.archived import ArchivedScan
from compliance_operator.store.bucket import Bucket, Place
from compliance_operator.store.period import read_period
from compliance_operator.store.trail import trail_of
from tests.cli.outcomes import document
from tests.cli.test_verify import packed, unpacked
from tests.core.report.runs import STARTED, broken, exception
from tests.fixtures.archives import KEY, days_later, scan_id_of
from tests.fixtures.chains import DAY, DailyScan

DAYS, CHANGE = 365, 200
FIRST = STARTED + DAY * days_later(DAYS + 1)
NODES, APPS = ("worker-1", "worker-2"), ("Deployment shop/cart", "Deployment shop/web")
# The later benchmark has other IDs for the same rules, gives one of the old IDs to another rule, and drops a rule.
IDS = {
    "cis-1.12": {"anonymous": "4.2.1", "mode": "4.2.2", "ca": "4.2.3", "idle": "4.2.5", "pid": "5.2.3"},
    "eks-2.0.0": {"anonymous": "3.2.1", "mode": "3.2.2", "ca": "3.2.3", "pid": "4.2.2"},
}
CONTROLS = {"anonymous": "AC-3", "mode": "AC-3", "ca": "IA-3", "idle": "IA-3", "pid": "SC-39"}
SUBJECTS = {"anonymous": NODES, "mode": NODES, "ca": (), "idle": NODES, "pid": APPS}  # on which each ever fails
WORST_FIRST = ["failed", "error", "nodesSkipped", "uncovered", "excused", "held", "absent"]


@dataclass
class Day:
    number: int
    failing: set  # of (rule, subject)
    waived: set
    runs: bool = True
    broken: str = ""
    skipped: str = ""
    ids: dict = field(init=False)

    def __post_init__(self):
        self.benchmark = [*IDS][self.number >= CHANGE]
        self.ids, self.time = IDS[self.benchmark], FIRST + DAY * self.number

    def shows(self, rule, subject):
        return self.runs and rule in self.ids and subject not in (self.broken, self.skipped)


def script(seed):
    chance, failing, waived, days, outage = random.Random(seed).random, set(), set(), [], 0
    for number in range(DAYS):
        for pair in ((rule, subject) for rule, subjects in SUBJECTS.items() for subject in subjects):
            failing ^= {pair} if chance() < (0.12 if pair in failing else 0.02) else set()
            waived ^= {pair} if chance() < 0.08 else set()
        failing |= {("idle", NODES[0]), ("pid", APPS[0])} if number in (CHANGE - 1, CHANGE) else set()
        outage = max(outage - 1, 0) or (4 if chance() < 0.015 else 0)
        is_usual = number in (0, CHANGE - 1, CHANGE, DAYS - 1)
        trouble = {} if is_usual or chance() > 0.08 else {("broken", "skipped")[chance() < 0.6]: NODES[chance() < 0.5]}
        days.append(Day(number, set(failing), set(waived), runs=is_usual or not outage, **trouble))
    return days


def evaluation(day, node):
    def check(rule):
        if node != CLUSTER:
            return Check(id=day.ids[rule], status="FAIL" if (rule, node) in day.failing else "PASS")
        objects = [NamedObject("Deployment", app.split("/")[1], "shop") for app in APPS if (rule, app) in day.failing]
        return Check(id=day.ids[rule], status="FAIL" if objects else "PASS", objects=objects)

    own = [rule for rule in day.ids if (rule == "pid") == (node == CLUSTER)]
    rules = [Rule(id=day.ids[rule], description=rule, controls=[CONTROLS[rule]], severity="high") for rule in own]
    kind = NodeType.CLUSTER if node == CLUSTER else NodeType.WORKER
    whole = Evaluation(ScannerName.BUILTIN, day.benchmark, [*map(check, own)], rules, kind)
    return broken(whole) if node == day.broken else whole


def waiver(day, rule, subject):
    app = {"kind": "Deployment", "namespace": "shop", "name": subject.rpartition("/")[2]}
    scope = {"objects": [app]} if subject in APPS else {"nodes": [subject]}
    terms = {"scanner": "builtin", "benchmark": day.benchmark, "expires": FIRST + DAY * 999, **scope}
    return exception(f"{rule}-{subject[-3:]}", "Waiver", [day.ids[rule]], owner=f"owner of {subject}", **terms)


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    folder, days = tmp_path_factory.mktemp("year"), script(seed=24)
    scan = DailyScan(folder / "archive")
    for day in (day for day in days if day.runs):
        scan.run(
            DAYS + 1 - day.number,
            {node: evaluation(day, node) for node in (*NODES, CLUSTER) if node != day.skipped},
            exceptions=[waiver(day, *pair) for pair in sorted(day.waived & day.failing) if pair[0] in day.ids],
            skipped={day.skipped: "NotReady"} if day.skipped else None,
        )
    (folder / "public.pem").write_bytes(signing.public_pem(KEY))
    return days, scan.paths, folder


def state_on(day, rule):
    if not day.runs:
        return "uncovered"
    seen = {pair for pair in day.failing if day.shows(*pair)}
    if any(pair[0] == rule for pair in seen - day.waived):
        return "failed"
    # A run that would have been Compliant is an Error if it skipped a node.
    if day.broken or (day.skipped and not seen - day.waived):
        return "error"
    if day.skipped and rule != "pid":
        return "nodesSkipped"
    return "absent" if rule not in day.ids else "excused" if any(pair[0] == rule for pair in seen) else "held"


def findings_of(days, rule):
    """Each with the day on which it began and ended, how it ended, and its days under a waiver."""
    for subject in SUBJECTS[rule]:
        began, waived, waived_days = None, False, 0
        for day in days:
            fails = (rule, subject) in day.failing
            if began is not None and (rule not in day.ids or (day.shows(rule, subject) and not fails)):
                yield subject, began, day.number, "fixed" if rule in day.ids else "benchmark changed", waived_days
                began, waived, waived_days = None, False, 0
            elif day.shows(rule, subject) and fails:
                began, waived = day.number if began is None else began, (rule, subject) in day.waived
            waived_days += waived
        if began is not None:
            yield subject, began, DAYS, None, waived_days


def day_of(time):
    return (datetime.fromisoformat(time) - FIRST) / DAY


def day_by_day(row):
    return [each["state"] for each in row["timeline"] for _ in range(each["seconds"] // 86400)]


def test_a_year_equals_an_independent_count(cli, year):
    days, _, folder = year
    dates = f"--from={FIRST.isoformat()}", f"--to={(FIRST + DAY * DAYS).isoformat()}"
    source = f"--archive={folder / 'archive'}", f"--public-key={folder / 'public.pem'}"

    period = document(cli("period", "weekly", *dates, *source, "--format=json"))

    states = {rule: [state_on(day, rule) for day in days] for rule in CONTROLS}
    assert {state for own in states.values() for state in own} == {*WORST_FIRST}, "the year lacks a case"
    checks = {check["description"]: check for check in period["checks"]}
    assert {rule: day_by_day(check) for rule, check in checks.items()} == states
    for rule, check in checks.items():
        assert check["runs"] == Counter(state for state in states[rule] if state != "uncovered")
        assert check["seconds"] == {state: 86400 * count for state, count in Counter(states[rule]).items()}
        assert check["ids"] == {benchmark: ids[rule] for benchmark, ids in IDS.items() if rule in ids}
        assert (check["outcome"], check["heldInEveryRun"]) == ("unproven" if rule == "ca" else "failed", False)
        found = [
            (subject, day_of(one["from"]), day_of(one["until"]), one["ending"], sum(covered) / 86400)
            for one in check["findings"]
            for subject in one["subjects"]
            for covered in [[each["seconds"] for each in one["exceptions"] if each["owner"] == f"owner of {subject}"]]
        ]
        assert Counter(found) == Counter(findings_of(days, rule))
    assert {one["ending"] for check in checks.values() for one in check["findings"]} >= {"fixed", "benchmark changed"}
    for control in period["controls"]:
        own = (states[rule] for rule in CONTROLS if CONTROLS[rule] == control["id"])
        assert day_by_day(control) == [min(each, key=WORST_FIRST.index) for each in zip(*own, strict=True)]
    assert [control["id"] for control in period["controls"]] == ["AC-3", "IA-3", "SC-39"]
    assert period["uncoveredSeconds"] == 86400 * sum(not day.runs for day in days)
    assert ([day_of(each["time"]) for each in period["benchmarkChanges"]], period["breaks"]) == ([CHANGE], [])


def removed(path, other):
    path.unlink()


def edited(path, other):
    files = unpacked(path.read_bytes())
    path.write_bytes(packed(files | {"result.json": files["result.json"].replace(b'"result":"', b'"result":"x')}))


def swapped(path, other):
    contents = path.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    path.write_bytes(contents[1])


@contextmanager
def put_back(*paths):
    contents = {path: path.read_bytes() for path in paths}
    yield
    for path, content in contents.items():
        path.write_bytes(content)


async def assert_reported(year, tamperings):
    """It reads only that run's day, which takes the runs on either side too."""
    _, paths, folder = year
    bucket, keys = Bucket(str(folder / "archive")), Keyring(unnamed=KEY.public_key())
    for number, tamper in tamperings:
        path, other = paths[number], paths[(number + len(paths) // 2) % len(paths)]
        start = datetime.strptime(path.name[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
        with put_back(path, other):
            tamper(path, other)
            near = [each for each in paths[max(number - 2, 0) : number + 3] if each.exists()]
            scan = ArchivedScan(bucket, [Place("prod", "weekly", scan_id_of(each)) for each in near[::-1]], keys)
            period = await read_period(trail_of(scan), Span(start, start + DAY, datetime.now(UTC)), "nist-800-53")

        expected = "missing" if tamper is removed else "fails verification", path
        if tamper is removed and path == paths[-1]:
            expected = "overdue", paths[-2]
        assert [each[:2] for each in period.coverage.breaks] == [(expected[0], scan_id_of(expected[1]))]
        assert (period.runs, period.coverage.uncovered_seconds) == ([], 86400)


TAMPERINGS = (removed, edited, swapped)


async def test_removing_editing_or_swapping_any_one_run_is_reported(year):
    """Each run suffers one of the three, and the first and the last all. The fault suite tries all on each."""
    count = len(year[1])
    in_turn = [(number, TAMPERINGS[number % 3]) for number in range(1, count - 1)]
    await assert_reported(year, [*in_turn, *((number, each) for number in (0, count - 1) for each in TAMPERINGS)])
