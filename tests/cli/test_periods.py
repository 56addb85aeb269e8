"""`period`, `history --check`, and a period's export. tests/cli/test_a_year.py has the arithmetic."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from compliance_operator.core.evidence import signing
from compliance_operator.core.report.builder import run_record
from compliance_operator.core.results.exceptions import Approval
from compliance_operator.store.chain import stub_of
from tests.cli.outcomes import document, refusal
from tests.cli.test_archive import OTHER_KEY, worker
from tests.cli.test_verify import packed, unpacked
from tests.cluster.control_plane import ROOT
from tests.core.report.runs import STARTED, broken, cis, exception
from tests.fixtures.archives import KEY, days_later, scan_id_of
from tests.fixtures.chains import DAY, DailyScan

SOURCE = ("weekly", "--archive=archive", "--public-key=public.pem")
GOOD = {"worker-1": cis(all_pass=True)}
HOSTILE = "=<script>alert(1)</script>"


def start(days_ago):
    return STARTED + DAY * days_later(days_ago)


def dates(first, last):
    """From the start of one run to that of another, in days ago."""
    return f"--from={start(first).isoformat()}", f"--to={start(last).isoformat()}"


def failing(*nodes):
    return GOOD | dict.fromkeys(nodes, cis(statuses={"4.2.1": "FAIL"}, all_pass=True))


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "public.pem").write_bytes(signing.public_pem(KEY))
    return DailyScan(tmp_path / "archive")


@pytest.fixture
def runs(scan):
    return [scan.run(days_ago, GOOD) for days_ago in range(5, -1, -1)]


def period(cli, *words, code=0):
    return document(cli("period", *SOURCE, "--format=json", *words), code)


def check_in(shown, check_id="4.2.1"):
    (check,) = (each for each in shown["checks"] if each["id"] == check_id)
    return check


def kinds(shown):
    return [each["kind"] for each in shown["breaks"]]


def test_a_check_holds_only_where_runs_cover_all_of_the_period(cli, runs):
    whole, longer = period(cli, *dates(4, 1)), period(cli, *dates(7, 1))

    assert [run["scanID"] for run in whole["runs"]] == [*map(scan_id_of, runs[1:4])]
    assert (check_in(whole)["outcome"], whole["closedByLaterRun"]) == ("held", True)
    assert [each for each in whole["caveats"] if not each.startswith("In every run: ")] == []
    assert {each["outcome"] for each in whole["controls"]} == {"held"}
    assert (check_in(longer)["outcome"], check_in(longer)["heldInEveryRun"]) == ("unproven", True)
    assert (longer["uncoveredSeconds"], "held" in longer["outcomes"]) == (2 * 86400, False)
    assert period(cli, *dates(4, 1), "--stale-after=12h")["uncoveredSeconds"] == 3 * (12 * 3600 - 48)


def test_days_are_whole_and_the_run_before_covers_the_start(cli, runs):
    shown = period(cli, f"--from={start(3).date()}", f"--to={start(3).date()}")

    assert (shown["seconds"], shown["uncoveredSeconds"]) == (86400, 0)
    assert [run["scanID"] for run in shown["runs"]] == [*map(scan_id_of, runs[1:3])]


def test_a_run_that_was_replaced_by_another_signed_one_is_no_evidence(cli, scan, tmp_path):
    runs = [scan.run(days_ago, failing("worker-1") if days_ago == 2 else GOOD) for days_ago in (3, 2, 1, 0)]
    other = DailyScan(tmp_path / "other")
    shutil.copy([other.run(days_ago, GOOD) for days_ago in (3, 2)][-1], runs[1])

    shown = period(cli, *dates(3, 1), code=1)

    assert [(each["kind"], each["scanID"]) for each in shown["breaks"]] == [("replaced", scan_id_of(runs[1]))]
    assert [each["state"] for each in check_in(shown)["timeline"]] == ["held", "uncovered"]
    assert "was replaced" in refusal(cli("diff", *SOURCE, "--to", scan_id_of(runs[2])))


def test_a_chain_that_starts_again_or_forks_is_broken(cli, scan, tmp_path):
    for days_ago in (5, 4, 3):
        scan.run(days_ago, GOOD)
    restored = DailyScan(tmp_path / "restored")
    fork = [restored.run(days_ago, GOOD) for days_ago in (5, 4, 2)][-1]
    shutil.copy(fork, scan.folder)
    DailyScan(tmp_path / "archive").run(1, GOOD)

    assert kinds(period(cli, *dates(5, 0), code=1)) == ["forked", "restarted"]


def test_runs_of_an_earlier_release_are_before_the_chain_and_the_last_of_them_is_named(cli, scan):
    runs = [scan.run(days_ago, GOOD, chained=days_ago < 2) for days_ago in (30, 3, 2, 1, 0)]

    shown = period(cli, *dates(30, 0))

    assert [run["beforeTheChain"] for run in shown["runs"]] == [True, True, True, False]
    assert ("before the chain: 3" in shown["caveats"][-1], shown["uncoveredSeconds"]) == (True, 19 * 86400 - 48)
    history = document(cli("history", *SOURCE, "--format=json"))
    assert history["beforeTheChain"] == [*map(scan_id_of, runs[2::-1])]
    runs[2].unlink()
    assert kinds(period(cli, *dates(30, 0), code=1)) == ["missing"]


def test_runs_that_retention_took_before_the_period_are_no_break(cli, runs):
    runs[0].unlink()

    shown = period(cli, f"--from={(start(4) - timedelta(hours=1)).isoformat()}")

    assert [(each["cause"], each["seconds"]) for each in shown["uncovered"]] == [("runs not kept", 3600)]


def test_only_a_pass_is_a_fix_and_a_finding_keeps_its_date_from_before_the_period(cli, scan):
    for days_ago in range(40, 3, -12):
        scan.run(days_ago, failing("a", "b", "c"))
    scan.run(3, GOOD | {"a": broken(cis())}, skipped={"b": "NotReady"})
    scan.run(2, GOOD | {"a": GOOD["worker-1"], "b": failing("b")["b"]})
    scan.run(1, {"worker-1": cis(all_pass=True, benchmark="cis-1.11")})
    scan.run(0, GOOD)

    findings = next(each for each in period(cli, *dates(4, 0))["checks"] if each["findings"])["findings"]

    assert [(each["subjects"], each["ending"], each["seconds"] / 86400) for each in findings] == [
        (["c"], "node left the scan", 37),
        (["a"], "fixed", 38),
        (["b"], "benchmark changed", 39),
    ]


def test_every_format_names_the_exception_the_damage_and_the_lack_of_a_key(cli, scan):
    approval = Approval(request="shop/old", requested_by="asker", approved_by="approver")
    waiver = exception("old-image", "Waiver", ["4.2.1"], owner=HOSTILE, expires=start(-9), approval=approval)
    runs = [scan.run(days_ago, failing("a"), exceptions=[waiver]) for days_ago in (3, 2, 1, 0)]
    runs[1].rename(runs[1].with_suffix(".bak"))
    words = ("weekly", "--archive=archive", *dates(3, 0))

    outputs = [cli("period", *words, "-o", f"period.{suffix}") for suffix in ("html", "csv", "json")]
    table = cli("history", *words, "--check=4.2.1")

    assert [done.returncode for done in (*outputs, table)] == [1] * 4
    page, rows, text = (Path(f"period.{suffix}").read_text() for suffix in ("html", "csv", "json"))
    for each in (page, rows, text, table.stdout.decode()):
        expected = ("old-image", "asker", "approver", "not verified", ".bak", f"{scan_id_of(runs[1])} is missing")
        assert [word for word in expected if word not in each] == []
    assert "<script" not in page
    records = {row["record"]: row for row in csv.DictReader(io.StringIO(rows))}
    assert (records["exception"]["owner"], records["exception"]["subject"]) == (f"'{HOSTILE}", "a")
    assert (records["finding"]["outcome"], records["uncovered"]["seconds"]) == ("excused", "86400")
    one = document(cli("history", *words, "--check=4.2.1", "--format=json"), 1)
    assert one["checks"] == [check_in(json.loads(text))]


def test_a_requirement_with_no_check_or_whose_check_was_dropped_does_not_hold(cli, scan):
    good = GOOD["worker-1"]
    scan.run(2, GOOD)
    scan.run(1, {"worker-1": replace(good, checks=[check for check in good.checks if check.id != "4.2.1"])})

    controls = period(cli, *dates(2, 0), "--framework=pci-dss-4")["controls"]

    for control in controls:
        ids = [check["id"] for check in control["checks"]]
        assert (control["outcome"] == "held") == control["heldInEveryRun"] == (bool(ids) and "4.2.1" not in ids)
    assert {(each["outcome"], bool(each["checks"])) for each in controls} >= {("held", True), ("unproven", True)}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("period SOURCE", "--from"),
        ("period SOURCE --from=01/02/2026", "is not a date"),
        ("period SOURCE --from=2026-02-30", "is not a date"),
        ("period SOURCE --from=2026-02-01 --to=2026-01-01", "is empty"),
        ("period SOURCE --from=2999-01-01", "is empty"),
        ("history SOURCE --check=9.9.9", "has a check '9.9.9'"),
        ("history SOURCE --from=2026-01-01", "go with --check"),
        ("export SOURCE -o out", "give --from too"),
        ("export SOURCE --from=2001-01-01 --to=2001-02-01 -o out", "covers any of that period"),
    ],
)
def test_what_cannot_be_done_is_refused_in_one_line(cli, scan, words, expected):
    scan.run(0, GOOD)

    assert expected in refusal(cli(*words.replace("SOURCE", " ".join(SOURCE)).split()))
    assert not Path("out").exists()


def test_verify_finds_whatever_was_done_to_an_exported_period(cli, runs, tmp_path):
    assert cli("export", *SOURCE, *dates(4, 1), "-o", "period.tar.gz").returncode == 0
    files = unpacked(Path("period.tar.gz").read_bytes())
    label, *names = files

    def verify(files, *words):
        Path("changed.tar.gz").write_bytes(packed(files))
        done = cli("verify", "changed.tar.gz", "--public-key=public.pem", *words)
        return done.returncode, done.stdout.decode() + done.stderr

    def unlisted(name):
        listed = json.loads(files[label])
        listed["runs"].remove(scan_id_of(Path(name)))
        return {key: each for key, each in files.items() if key != name} | {label: json.dumps(listed).encode()}

    assert names == [f"prod/weekly/{path.name}" for path in runs[:5]]
    code, output = verify(dict(reversed(files.items())))
    assert (code, "3 signed runs" in output, "NOT checked" in output) == (0, True, False)
    forged = DailyScan(tmp_path / "forged").run(3, GOOD, key=OTHER_KEY).read_bytes()
    changes = [
        *({key: each for key, each in files.items() if key != name} for name in files),
        *map(unlisted, names[1:4]),
        files | {names[1]: files[names[2]], names[2]: files[names[1]]},
        files | {names[2]: forged},
        files | {names[0]: b""},
        files | {"report.html": b"all is well"},
        files | {names[2].replace("prod", "test"): files[names[2]]},
        files | {label: b"{}"},
    ]
    assert [verify(each)[0] for each in changes] == [1] * len(changes)
    assert verify(unlisted(names[-1]), f"--to={start(-1).isoformat()}")[0] == 1, "more was asked for"


def test_an_export_packs_a_broken_period_and_says_so(cli, runs):
    runs[2].write_bytes(b"damaged")

    done = cli("export", *SOURCE, *dates(4, 1), "-o", "period.tar.gz")

    assert (done.returncode, runs[2].name in done.stderr) == (1, True)
    assert cli("verify", "period.tar.gz", "--public-key=public.pem").returncode == 1


def test_the_auditors_page_runs_as_written(tmp_path):
    page = (ROOT / "docs/auditor.md").read_text()
    scan = DailyScan(tmp_path / "evidence", name="cis-scan")
    (tmp_path / "public.pem").write_bytes(signing.public_pem(KEY))
    # The page asks about 1 to 7 June 2026.
    for day in range(3, 12):
        scan.run(days_later(0) - day, worker("4.2.1") if day in (5, 6) else worker())
    environment = os.environ | {"PATH": f"{Path(sys.prefix) / 'bin'}:{os.environ['PATH']}", "KUBECONFIG": "none"}
    blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.DOTALL)

    for commands, output in blocks:
        done = subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert output in done.stdout

    assert (len(blocks), sum(bool(output) for _, output in blocks)) == (5, 2)
    assert "fixed after 2 days" in (tmp_path / "period.html").read_text()


def test_a_released_run_covers_the_time_until_its_own_schedule_was_due(cli):
    released = ROOT / "tests/compatibility/c188def"
    result = json.loads(unpacked((released / "cis-evidence.tar.gz").read_bytes())["result.json"])
    (folder := Path("archive/old", result["scanName"])).mkdir(parents=True)
    shutil.copy(released / "cis-evidence.tar.gz", folder / f"{result['scanID']}.tar.gz")
    words = result["scanName"], "--archive=archive", f"--from={result['scanStartTime']}"

    shown = document(cli("period", *words, f"--public-key={released / 'public.pem'}", "--format=json"))

    assert [(run["scanID"], run["beforeTheChain"]) for run in shown["runs"]] == [(result["scanID"], True)]
    assert {one["atLeast"] for check in shown["checks"] for one in check["findings"]} == {True}
    scheduled = result | {"plan": {"scan": {"schedule": "@every 6h"}}}
    stub = stub_of(run_record(result), scheduled)
    assert stub.due.start - stub.started == timedelta(hours=6)
