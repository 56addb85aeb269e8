"""`check manifests` as the gate of a pull request: exceptions, the baseline, the settings, and the manual's page."""

import csv
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from lxml import etree

from tests.cli.outcomes import document, refusal
from tests.cluster.control_plane import ROOT
from tests.fixtures.objects import PRIVILEGED, binding, pod_spec, workload

SAFE = workload("Deployment", "safe", pod_spec())
AGENT = workload("Deployment", "agent", pod_spec(hostPID=True))
WHO = ("--owner=team", "--reason=It has to.")


def save(name, *objects):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(yaml.safe_dump_all(objects))


def mounting(*paths):
    volumes = [{"name": f"v{number}", "hostPath": {"path": path}} for number, path in enumerate(paths)]
    return workload("Deployment", "agent", pod_spec(volumes=volumes))


def listed(report, key="objects", standing="open"):
    found = ((each["id"], one) for each in report["findings"] for one in each.get(key, ()))
    return [f"{check} {one['file']}" for check, one in found if one["standing"] == standing]


@pytest.fixture
def check(cli):
    return lambda *words: cli("check", "manifests", ".", "--format=json", *words)


@pytest.fixture
def waive_all(cli, check):
    def draft(*words):
        check("-o", "report.json")
        done = cli("waive", "report.json", "-o", "waivers.yaml", *words)
        assert done.returncode == 0, done.stderr

    return draft


def test_drafted_waivers_excuse_what_was_there_and_nothing_that_is_added(check, waive_all):
    save("a.yaml", mounting("/logs"))
    save("b.yaml", mounting("/logs"))
    waive_all(*WHO)

    report = document(check("--exceptions=waivers.yaml", "--fail-on=low"))
    save("b.yaml", mounting("/logs", "/etc"))
    later = document(check("--exceptions=waivers.yaml", "--fail-on=low"), code=1)

    assert (report["result"], [each["excused"] for each in report["exceptions"]]) == ("Compliant", [1])
    assert "Findings excused by waivers.yaml: 2." in report["caveats"]
    assert (listed(later), listed(later, standing="excused")) == (["5.2.11 b.yaml"], ["5.2.11 a.yaml"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("reason: It has to.", "reason: ''", "spec.reason: must be filled in"),
        ("objects:", "object:", "spec.object: Extra"),
        ("accepts:", "accept:", "spec.objects.0.accept: Extra"),
        ("kind: ComplianceException", "kind: ComplianceExceptionRequest", "is no ComplianceException"),
    ],
)
def test_an_exception_that_the_cluster_would_refuse_is_refused(check, waive_all, old, new, cause):
    save("a.yaml", AGENT)
    waive_all(*WHO)
    Path("waivers.yaml").write_text(Path("waivers.yaml").read_text().replace(old, new))

    assert re.search(rf"waivers\.yaml:\d+: {cause}", refusal(check("--exceptions=waivers.yaml")))


def test_an_expired_waiver_excuses_nothing_and_is_named(check, waive_all):
    save("a.yaml", AGENT)
    waive_all(*WHO)
    Path("waivers.yaml").write_text(re.sub(r"(expires: '?)\d{4}", r"\g<1>2020", Path("waivers.yaml").read_text()))

    report = document(check("--exceptions=waivers.yaml", "--fail-on=high"), code=1)

    assert ["-5.2.3-shop-" in name for name in report["manifests"]["exceptionsNotInForce"]] == [True]


def test_a_binding_to_a_role_that_is_nowhere_fails_the_gate_until_that_is_waived(cli, check, waive_all):
    save("a.yaml", SAFE, binding("boss", "cluster-admin"), binding("reader", "elsewhere"))
    waive_all(*WHO)
    drafts = list(yaml.safe_load_all(Path("waivers.yaml").read_text()))
    save("others.yaml", *(each for each in drafts if each["spec"]["checkIDs"] != ["missing-role"]))

    report = document(check("--exceptions=others.yaml", "--fail-on=high"), code=1)

    assert (report["result"], listed(report)) == ("NonCompliant", ["missing-role a.yaml"])
    assert check("--exceptions=waivers.yaml", "--fail-on=high").returncode == 0


@pytest.mark.parametrize(
    ("files", "new"),
    [
        ({"staging.yaml": mounting("/logs")}, []),
        ({"moved/staging.yaml": mounting("/logs")}, []),
        ({"staging.yaml": mounting("/logs", "/etc")}, ["5.2.11 staging.yaml"]),
        ({"staging.yaml": mounting("/logs"), "production.yaml": mounting("/logs")}, ["5.2.11 production.yaml"]),
        ({"staging.yaml": mounting(), "production.yaml": mounting("/logs")}, ["5.2.11 production.yaml"]),
    ],
    ids=["the same", "moved", "does more", "copied", "fixed in one and broken in another"],
)
def test_a_baseline_fails_only_on_what_is_new(check, files, new):
    save("staging.yaml", mounting("/logs"))
    check("-o", "baseline.json")
    Path("staging.yaml").unlink()
    for name, item in files.items():
        save(name, item)

    report = document(check("--baseline=baseline.json", "--fail-on=high"), code=len(new))

    assert (listed(report, "newObjects"), report["newFindings"]) == (new, len(new))


def test_a_baseline_of_one_folder_hides_nothing_in_another_that_is_checked_alone(cli, check):
    save("staging/a.yaml", AGENT)
    check("-o", "baseline.json")
    save("production/a.yaml", AGENT)

    folders = ("production", "staging", str(Path("staging").resolve()))

    assert [cli("check", "manifests", each, "--baseline=baseline.json").returncode for each in folders] == [1, 0, 0]


def test_a_waiver_that_lists_nothing_is_held_to_the_baseline_until_it_is_renewed(check, waive_all):
    save("a.yaml", mounting("/logs"))
    waive_all(*WHO)
    waiver = yaml.safe_load(Path("waivers.yaml").read_text())
    del waiver["spec"]["objects"][0]["accepts"]
    save("waivers.yaml", waiver)
    gate = ("--exceptions=waivers.yaml", "--baseline=baseline.json")
    check(gate[0], "-o", "baseline.json")

    alone, same = document(check(gate[0])), document(check(*gate))
    save("a.yaml", mounting("/logs", "/etc"))
    more = document(check(*gate), code=1)
    waiver["spec"]["expires"] = "2999-01-01T00:00:00Z"
    save("waivers.yaml", waiver)

    assert ["list no `accepts`" in str(each["caveats"]) for each in (alone, same)] == [True, False]
    assert listed(more, "newObjects") == ["5.2.11 a.yaml"]
    assert check(*gate).returncode == 0


def test_csv_gives_the_file_and_line(check):
    Path("a.yaml").write_text(f"# agent\n{yaml.safe_dump(AGENT)}")

    rows = csv.DictReader(check("--format=csv").stdout.decode().splitlines())

    assert [(row["id"], row["file"], row["line"]) for row in rows if row["file"]] == [("5.2.3", "a.yaml", "2")]


def test_with_a_baseline_a_severity_counts_only_new_findings_and_none_means_any(check):
    save("a.yaml", AGENT)
    check("-o", "baseline.json")
    save("b.yaml", workload("Deployment", "web", pod_spec(hostIPC=True)))

    options = (["--fail-on=high"], ["--fail-on=medium"], ["--fail-on=new"], [])

    assert [check("--baseline=baseline.json", *each).returncode for each in options] == [0, 1, 1, 1]
    results = document(check("--baseline=baseline.json", "--format=sarif"), code=1)["runs"][0]["results"]
    assert [each["ruleId"] for each in results if each["baselineState"] == "new"] == ["5.2.4"]


def test_a_gate_that_can_compare_nothing_does_not_pass(check):
    save("a.yaml", AGENT)
    Path("other.json").write_text('{"findings": []}')

    assert "needs --baseline" in refusal(check("--fail-on=new"))
    assert "cannot read gone.json" in refusal(check("--baseline=gone.json"))
    assert "other.json: it is no whole report" in refusal(check("--baseline=other.json"))


@pytest.mark.parametrize("form", ["table", "json", "junit", "sarif", "sarif-github", "csv", "html"])
def test_every_format_tells_what_the_settings_left_out(cli, form):
    save("repo/a.yaml", SAFE)
    save("repo/hidden.yaml", AGENT)
    Path("repo/.compliance.yaml").write_text("exclude: [hidden.yaml]\r\nfailOn: high\r\n", encoding="utf-8-sig")

    done = cli("check", "manifests", "repo", "--format", form)

    assert done.returncode == 0, done.stderr
    assert b"Settings from repo/.compliance.yaml: exclude=hidden.yaml, failOn=high." in done.stdout
    assert b"Excluded, and not judged: repo/hidden.yaml." in done.stdout


@pytest.mark.parametrize("values", ["live.yaml", "agent=live.yaml", "charts/agent=live.yaml"])
def test_the_paths_of_the_settings_start_at_their_folder(cli, values):
    save("repo/charts/agent/Chart.yaml", {"apiVersion": "v2", "name": "agent", "version": "1.0.0"})
    save("repo/charts/agent/templates/agent.yaml", AGENT)
    template = Path("repo/charts/agent/templates/agent.yaml")
    template.write_text(template.read_text().replace("hostPID: true", "hostPID: {{ .Values.pid | default false }}"))
    save("repo/live.yaml", {"pid": True})
    save("repo/.compliance.yaml", {"values": values})

    report = document(cli("check", "manifests", "repo", "--format=json"))

    assert listed(report) == [f"5.2.3 {template}"]


def test_the_command_line_comes_before_the_settings(check):
    save("a.yaml", workload("Deployment", "web", pod_spec(hostIPC=True)))
    save(".compliance.yaml", {"failOn": "medium"})

    assert [check(*words).returncode for words in ([], ["--fail-on=high"], ["--no-settings"])] == [1, 0, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"fail-on": "high"}, "there is no setting fail-on"),
        ({"failOn": "severe"}, "'severe' is not one of"),
        ({"exclude": [1]}, "exclude must be a text"),
        ({"baseline": "../baseline.json"}, "leads outside"),
        ({"exceptions": "link.yaml"}, "leads outside"),
        ({"values": "chart=../values.yaml"}, "leads outside"),
        ({"values": "chart=values.yaml"}, "leads outside"),
        ({"benchmark": "in-some-cluster"}, "cannot read ./in-some-cluster"),
    ],
)
def test_bad_settings_are_refused(check, settings, cause):
    save("a.yaml", SAFE)
    save(".compliance.yaml", settings)
    for name in ("link.yaml", "chart=values.yaml"):
        Path(name).symlink_to("../outside.yaml")

    assert cause in refusal(check())


def test_the_table_is_as_short_for_many_objects_and_gives_the_fix(cli):
    def table(count):
        save("a.yaml", *(workload("Deployment", f"web-{n}", pod_spec(PRIVILEGED)) for n in range(count)))
        return cli("check", "manifests", ".", "--format=table").stdout.decode()

    few, many = table(6), table(60)

    assert few.count("\n") == many.count("\n")
    assert re.search(
        r"5\.2\.2 +FAIL +high +60 .*\n(    Deployment .*a\.yaml:\d+.*\n){5}    and 55 more.*\n    Fix: Remove", many
    )


def test_junit_gives_the_line_of_a_finding_and_of_what_was_not_read(cli):
    Path("a.yaml").write_text(f"# agent\n\n{yaml.safe_dump(AGENT)}")
    Path("b.yaml").write_text("\napiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {}\n")

    cases = etree.fromstring(cli("check", "manifests", ".", "--format=junit").stdout).xpath("//testcase[@file]")

    assert {(each[0].tag, each.get("file"), each.get("line")) for each in cases} == {
        ("failure", "a.yaml", "3"),
        ("error", "b.yaml", "2"),
    }


def test_the_manuals_page_works_as_it_is_written(cli):
    """The shell runs what makes files. Our own commands run in this process, which spares their start-up."""
    page = (ROOT / "docs/pull-requests.md").read_text()
    steps = re.findall(r"([^\n]*)\n\n```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", page, re.DOTALL)

    def run(commands):
        done = None
        for part in filter(str.strip, re.split(r"^(compliance-operator .*)$", commands, flags=re.MULTILINE)):
            assert not done or done.returncode == 0, done.stderr
            if part.startswith("compliance-operator"):
                done = cli(*shlex.split(part)[1:])
            else:
                done = subprocess.run(["sh", "-ec", part], capture_output=True, check=False)
        return done

    assert len(steps) == 5
    for sentence, commands, shown in steps:
        done = run(commands)
        assert done.returncode == ("exits 1" in sentence), done.stderr
        assert [line for line in shown.splitlines() if line not in done.stdout.decode()] == [], done.stdout.decode()

    workflow, config = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    ours = [each["run"] for each in workflow["jobs"]["manifests"]["steps"] if "check" in each.get("run", "")]
    assert [run(command).returncode for command in ours] == [1, 1]
    assert "deploy/agent.yaml" in Path("results.sarif").read_text()
    (hook,), (use,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()), config["repos"][0]["hooks"]
    assert use["id"] == hook["id"]
    assert [run(f"{hook['entry']} {shlex.join(each['args'])}").returncode for each in (hook, use)] == [0, 1]
