"""What a release stored and exported opens, reports and verifies today."""

import json
from functools import partial
from pathlib import Path

import pytest

from compliance_operator.api import names
from compliance_operator.store.kinds import EXCEPTIONS, NODE_RESULTS, RESULTS, RULE_SETS, SCANS
from tests.cluster.control_plane import ROOT

KINDS = {kind.kind: kind for kind in (SCANS, RESULTS, NODE_RESULTS, RULE_SETS, EXCEPTIONS)}
SHARED = ROOT.parent / "shared/data"
# Ours was written by that commit's operator, from the tests' sample output.
SETS = {
    "ours": Path(__file__).with_name("c188def"),
    **{release: SHARED / f"release-{release}" for release in ("c188def", "1c33db1")},
}


def present(folder):
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(params=SETS)
def folder(request):
    return present(SETS[request.param])


def holds_all_of(old, new):
    """Keys may have been added. `note` and `notCovered` are not stored: they are today's advice."""
    if isinstance(old, dict):
        old = old | {key: new[key] for key in ("note", "notCovered") if key in old and new.get(key)}
        if "note" in old and old.get("status", "PASS") in ("PASS", "NOT_APPLICABLE"):
            old["note"] = new["note"]  # advice about failing is left off these
        return all(key in new and holds_all_of(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(holds_all_of, old, new))
    return old == new


def objects_in(folder, name):
    """The second release's are in one file, with those of its other scan."""
    path = next(path for path in (folder / f"{name}-objects.json", folder / "all-objects.json") if path.exists())
    return json.loads(path.read_text())["items"]


async def restore(cluster, items):
    """As from a backup. The API server gives each scan a new UID, which its results' labels must follow."""
    uids = {}
    for item in sorted(items, key=lambda item: item["kind"] != SCANS.kind):
        kind, labels = KINDS[item["kind"]], item["metadata"].get("labels", {})
        if names.SCAN_UID in labels:
            labels |= {names.SCAN_UID: uids[item["spec"]["scanName"]]}
        metadata = {"name": item["metadata"]["name"], "labels": labels}
        made = await cluster.api.create(kind, kind.new(metadata, spec=item["spec"]))
        if kind is SCANS:
            uids[metadata["name"]] = made["metadata"]["uid"]
        assert made["spec"] == item["spec"]
        if "status" in item:
            await cluster.api.replace(kind, made | {"status": item["status"]}, "status")


async def output_of(cluster, *words):
    done = await cluster.cli(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["cis", "stig"])
async def test_stored_runs_report_export_and_verify(cluster, folder, name, tmp_path):
    await restore(cluster, objects_in(folder, name))
    then, old_archive = json.loads((folder / f"{name}-report.json").read_text()), folder / f"{name}-evidence.tar.gz"
    output, name, key = partial(output_of, cluster), then["scanName"], f"--public-key={folder / 'public.pem'}"

    await output("export", name, "-o", tmp_path / "new.tar.gz")

    assert holds_all_of(then, json.loads(await output("report", name, "--format=json")))
    assert holds_all_of(then, json.loads(await output("convert", old_archive, key, "--format=json")))
    assert then["scanID"] in await output("report", name)
    for archive in (old_archive, tmp_path / "new.tar.gz"):
        assert "Verified:" in await output("verify", archive, key)
    # With a key, every run of the history is read whole and verified.
    listed = json.loads(await output("history", name, key, "--format=json"))["runs"]
    kept = (await cluster.api.get(SCANS, name))["status"]["scanHistory"]
    assert [(run["scanID"], run["result"]) for run in listed] == [(run["scanID"], run["result"]) for run in kept]


async def test_the_archive_folder_of_a_release_is_read_and_verified(cluster):
    folder, output = present(SETS["1c33db1"]), partial(output_of, cluster)
    key = f"--public-key=prod-eu={folder / 'public.pem'}"
    source = (f"--archive={folder / 'archive'}", key, "--format=json")
    then = {name: json.loads((folder / f"{name}-report.json").read_text()) for name in ("cis", "stig")}

    for name, report in then.items():
        assert holds_all_of(report, json.loads(await output("report", name, *source)))
    for archive in folder.glob("archive/*/*/*.tar.gz"):
        assert "Verified:" in await output("verify", archive, key)
    runs = [run["scanID"] for run in json.loads(await output("history", "cis", *source))["runs"]]
    drift = json.loads(await output("diff", "cis", *source))
    fleet = json.loads(await output("fleet", *source))["clusters"]

    assert runs == [then["cis"]["scanID"], drift["from"]["scanID"]]
    assert {each["scanName"]: (each["result"], each["signatureChecked"]) for each in fleet} == {
        name: (report["result"], True) for name, report in then.items()
    }
