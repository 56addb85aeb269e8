"""Commands that read an archive or files, and no cluster."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from compliance_operator.core.evidence import signing
from tests.cli.outcomes import document, refusal
from tests.core.report.runs import cis, exception, stig
from tests.fixtures.archives import KEY, archive_run, scan_id_of

OTHER_KEY = signing.load_private_key(signing.new_private_pem())


def worker(*failing, name="worker-1"):
    return {name: cis(statuses=dict.fromkeys(failing, "FAIL"))}


@pytest.fixture(scope="module")
def prod(tmp_path_factory):
    """A good run, one that regressed, and its retry."""
    folder = tmp_path_factory.mktemp("archive")
    runs = {100: worker(), 2: worker("4.2.1"), 1: worker("4.2.1")}
    return [archive_run(folder, "prod", nodes, days_ago) for days_ago, nodes in runs.items()]


@pytest.fixture
def archive(prod, tmp_path):
    (tmp_path / "public.pem").write_bytes(signing.public_pem(KEY))
    (tmp_path / "other.pem").write_bytes(signing.public_pem(OTHER_KEY))
    return shutil.copytree(prod[0].parents[2], tmp_path / "archive")


def test_history_report_and_diff_read_the_archive(cli, archive, prod):
    source, ids = ("weekly", "--archive", f"file://{archive}", "--format=json"), [*map(scan_id_of, prod)]

    assert [run["scanID"] for run in document(cli("history", *source))["runs"]] == ids[::-1]
    report = document(cli("report", *source, "--scan-id", ids[1], "--public-key=public.pem"))
    assert (report["scanID"], report["clusterName"]) == (ids[1], "prod")
    drift = document(cli("diff", *source, "--from", ids[0]))
    assert [each["id"] for each in drift["new"]] == ["4.2.1"]
    assert document(cli("diff", prod[0], prod[2], "--format=json", "--fail-on=new"), 1) == drift
    assert "names key" in refusal(cli("report", *source, "--public-key=other.pem"))
    assert "names key" in refusal(cli("diff", prod[0], prod[2], "--public-key=other.pem"))


@pytest.mark.parametrize("command", ["report", "diff"])
def test_a_retry_fails_the_gate_unless_the_baseline_has_its_findings(cli, archive, prod, command):
    gate = (command, "weekly", "--archive=archive", "--fail-on=new", "--format=table")
    cli("report", "weekly", "--archive=archive", "--scan-id", scan_id_of(prod[0]), "-o", "approved.json")

    assert cli(*gate).returncode == 1
    for baseline in (scan_id_of(prod[0]), prod[0], "approved.json"):
        done = cli(*gate, "--baseline", baseline)
        assert (done.returncode, "--fail-on is met: 1 new finding since" in done.stderr) == (1, True)
    assert cli(*gate, "--baseline", prod[1]).returncode == 0


def test_a_baseline_holds_a_replaced_node_and_refuses_another_benchmark(cli, archive, prod, tmp_path):
    archive_run(archive, "prod", worker("4.2.1", name="replacement"), 0)
    other = archive_run(tmp_path / "other", "prod", {"worker-1": stig()}, 5)
    gate = ("report", "weekly", "--archive=archive", "--fail-on=new", "--format=table", "--baseline")

    assert [cli(*gate, path).returncode for path in prod[:2]] == [1, 0]
    assert "cannot be compared" in refusal(cli(*gate, other))
    assert "missing.json" in refusal(cli(*gate, "missing.json"))


@pytest.mark.parametrize("spoil", [lambda whole: b"", lambda whole: whole[:-2000]], ids=["empty", "cut"])
def test_an_older_run_never_stands_in_for_a_damaged_one(cli, archive, prod, spoil):
    (archive / "prod/weekly" / prod[2].name).write_bytes(spoil(prod[2].read_bytes()))
    report = ("report", "weekly", "--archive=archive", "--format=json")

    done = cli(*report)
    assert (done.returncode, done.stdout) == (2, b"")
    assert prod[2].name in done.stderr.splitlines()[-1]
    assert document(cli(*report, "--scan-id", scan_id_of(prod[1])))["result"] == "NonCompliant"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("history weekly --archive=archive", "several clusters have a scan weekly (prod, test): give --cluster"),
        ("history daily --archive=archive", "has no run of daily; it has the clusters prod, test"),
        ("history weekly --archive=nowhere", "there is no such folder"),
        ("history weekly --archive=ftp://127.0.0.1/x", "is not s3://"),
        ("history weekly --cluster=prod", "--cluster chooses within --archive"),
        ("report weekly --archive=archive --cluster=test", "fails verification: it holds run"),
        ("report weekly --archive=archive --cluster=prod --with-current-exceptions", "go with --archive"),
        ("diff a.json b.json --archive=archive", "give two files"),
        ("fleet", "give either"),
        ("fleet --archive=archive --scan=daily", "holds no such run"),
    ],
)
def test_what_cannot_be_done_is_refused_in_one_line(cli, archive, words, expected):
    shutil.copytree(archive / "prod", archive / "test")

    assert expected in refusal(cli(*words.split()))


def test_a_fleet_shows_each_clusters_state_and_counts_no_doubtful_verdict(cli, archive, prod):
    now, passing = datetime.now(UTC), {"worker-1": cis(all_pass=True)}
    waivers = [
        exception(name, "Waiver", ["4.1.1"], expires=now + timedelta(days=days), owner="<script>")
        for name, days in (("soon", 29), ("later", 31))
    ]
    archive_run(archive, "good", passing, 0, exceptions=waivers)
    archive_run(archive, "old", passing, 9)
    archive_run(archive, "alike", worker("4.2.1", "4.2.2"), 0)
    archive_run(archive, "forged", passing, 0, key=OTHER_KEY)
    archive_run(archive, "unsigned", passing, 0, key=None)
    archive_run(archive, "borrowed", passing, 0, sealed_as="good")
    archive_run(archive, "cut", passing, 40)
    archive_run(archive, "cut", passing, 0).write_bytes(b"")
    command = ("fleet", "--archive=archive", *(f"--public-key={each.name}=public.pem" for each in archive.iterdir()))

    fleet = document(cli(*command, "--format=json"))

    members = {each["clusterName"]: each for each in fleet["clusters"]}
    assert [(name, each["state"], each["result"]) for name, each in members.items()] == [
        *((name, "fails verification", None) for name in ("borrowed", "cut", "forged", "unsigned")),
        ("old", "stale", "Compliant"),
        ("alike", "current", "NonCompliant"),
        ("prod", "current", "NonCompliant"),
        ("good", "current", "Compliant"),
    ]
    assert fleet["counts"] == {"fails verification": 4, "stale": 1, "NonCompliant": 2, "Compliant": 1}
    trend = [point["scanID"] for point in members["prod"]["trend"]]
    assert (trend[0], trend[-1]) == (scan_id_of(prod[0]), scan_id_of(prod[2]))
    assert members["forged"]["trend"] == []
    shared = {each["id"]: each["clusters"] for each in fleet["sharedFindings"]}
    assert (shared["4.2.1"], shared["4.2.2"], [*shared][-1]) == (["alike", "prod"], ["alike"], "4.2.2")
    assert [(each["cluster"], each["name"]) for each in fleet["expiringExceptions"]] == [("good", "soon")]
    page, table = cli(*command).stdout.decode(), cli(*command, "--format=table").stdout.decode()
    assert "<h1>1 of 8 clusters" in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert [line.split()[0] for line in table.splitlines()[1:9]] == [*members]
