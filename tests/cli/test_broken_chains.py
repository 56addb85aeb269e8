"""What `fleet`, `history` and `report` say of an archive from which something has been taken."""

import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from compliance_operator.core.evidence import signing
from compliance_operator.store import fleet as fleet_module
from compliance_operator.store.bucket import Bucket
from tests.cli.outcomes import document
from tests.cli.test_periods import GOOD, SOURCE, runs, scan, start  # noqa: F401
from tests.core.report.runs import broken, cis
from tests.fixtures.archives import KEY, scan_id_of
from tests.fixtures.chains import DailyScan

# ruff: noqa: F811
FLEET = ("fleet", "--archive=archive", "--public-key=prod=public.pem")


def states(cli, *words):
    members = document(cli(*FLEET, "--format=json", *words))["clusters"]
    return [(each["clusterName"], each["state"], [one["kind"] for one in each["breaks"]]) for each in members]


def renamed(path):
    path.rename(path.with_name(path.name.replace("a7f3", "0000")))


def replaced(path):
    other = DailyScan(Path("other"))
    shutil.copy([other.run(days_ago, GOOD, scheduled=days_ago > 3) for days_ago in (5, 4, 3)][-1], path)


@pytest.mark.parametrize(
    ("which", "tamper", "kinds"),
    [
        (0, Path.unlink, ["missing"]),
        (2, Path.unlink, ["missing"]),
        (2, renamed, ["missing", "fails verification"]),
        (2, replaced, ["replaced"]),
        (2, lambda path: path.write_bytes(b""), ["fails verification"]),
    ],
)
def test_a_cluster_whose_chain_is_broken_is_not_current(cli, runs, which, tamper, kinds):
    assert states(cli) == [("prod", "current", [])]

    tamper(runs[which])

    assert states(cli) == [("prod", "broken chain", kinds)]
    assert states(cli, f"--since={start(1).isoformat()}") == [("prod", "current", [])]
    assert document(cli(*FLEET, "--format=json"))["counts"] == {"broken chain": 1}
    for done in (cli(*FLEET), cli(*FLEET, "--format=table"), history := cli("history", *SOURCE, "--format=json")):
        assert scan_id_of(runs[which]).encode() in done.stdout
    assert history.returncode == 1


def test_a_missing_last_run_shows_once_it_is_due(cli, runs):
    for path in runs[-2:]:
        path.unlink()

    assert states(cli) == [("prod", "run overdue", ["overdue"])]
    assert [each["kind"] for each in document(cli("history", *SOURCE, "--format=json"), 1)["breaks"]] == ["overdue"]
    assert b"may not be the latest run" in cli("report", *SOURCE, "--format=json").stdout


def test_older_runs_are_counted_and_read_only_on_request(cli, runs, monkeypatch):
    monkeypatch.setattr(fleet_module, "RECENT_RUNS", 1)
    # One that is not the last of its month.
    path = next(path for path, after in pairwise(runs[1:]) if path.name[:6] == after.name[:6])

    path.write_bytes(b"")
    assert states(cli, "--every-run") == [("prod", "broken chain", ["fails verification"])]
    path.unlink()
    assert states(cli) == [("prod", "broken chain", ["missing"])]


def test_a_cluster_or_scan_with_no_run_keeps_its_row(cli, runs):
    DailyScan(Path("archive"), name="emptied")
    Path("archive/emptied").mkdir()
    Path("keys").mkdir()
    Path("keys/gone.pem").write_bytes(signing.public_pem(KEY))

    shown = document(cli(*FLEET, "--format=json", "--public-key=keys", "--expect=silent"))

    assert [(each["clusterName"], each["scanName"], each["state"]) for each in shown["clusters"]] == [
        ("emptied", None, "no run"),
        ("gone", None, "no run"),
        ("prod", "emptied", "no run"),
        ("silent", None, "no run"),
        ("prod", "weekly", "current"),
    ]


def test_a_deleted_scan_is_not_current_until_it_runs_again(cli, scan):
    last = scan.run(1, GOOD, scheduled=False)
    last.with_name(f"{scan_id_of(last)}.deleted").touch()

    assert states(cli) == [("prod", "scan deleted", [])]
    scan.run(0, GOOD)
    assert (states(cli), "Warning" in cli(*FLEET).stderr) == ([("prod", "current", [])], False)


@pytest.mark.parametrize("name", ["json", "html"])
def test_the_warning_about_damage_is_in_the_output(cli, runs, name):
    runs[-2].rename(runs[-2].with_suffix(".gz.bak"))

    assert b".gz.bak" in cli(*FLEET, "--format", name).stdout
    report = cli("report", *SOURCE, "--format", name).stdout
    assert (b"before this one is missing" in report, b"damaged, renamed" in report) == (True, True)


def test_a_report_reads_no_more_of_a_longer_archive(cli, scan, monkeypatch):
    paths = [scan.run(days, {"worker-1": broken(cis())} if 20 < days < 45 else GOOD) for days in range(70, -1, -1)]
    read, run_at = [], Bucket.run_at
    monkeypatch.setattr(Bucket, "run_at", lambda self, place: read.append(place.scan_id) or run_at(self, place))

    assert cli("report", *SOURCE).returncode == 0
    assert sorted(read) == [*map(scan_id_of, paths[-22:])]
    drift = document(cli("diff", *SOURCE, "--format=json", "--to", scan_id_of(paths[50])))
    assert drift["from"]["scanID"] == scan_id_of(paths[25]), "it looks past runs that scanned nothing"
