import io
import json

import pytest
import yaml

from tests.cli.outcomes import document
from tests.fixtures.objects import PRIVILEGED, as_list, binding, plain, pod_spec, workload

SAFE = workload("Deployment", "safe", pod_spec())
RISKY = workload("CronJob", "risky", pod_spec(PRIVILEGED))
SHOP = plain("v1", "Namespace", "shop", labels={"pod-security.kubernetes.io/enforce": "restricted"})
TEXT = yaml.safe_dump_all([SAFE, RISKY])


def named(done, check="5.2.2", code=0):
    return [
        each["name"]
        for finding in document(done, code)["findings"]
        if finding["id"] == check
        for each in finding["objects"]
    ]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"\n\n---\n# Source: chart/empty.yaml\n---\n{TEXT}---\n".encode(),
        yaml.safe_dump(as_list([SAFE, RISKY])).encode(),
        json.dumps(as_list([SAFE, as_list([RISKY])]), indent="\t").encode(),
        f"{json.dumps(SAFE)}\n{json.dumps(RISKY)}\n".encode(),
    ],
)
def test_every_way_to_save_them_reads_the_same(cli, tmp_path, content):
    (tmp_path / "app.yaml").write_bytes(content)

    assert named(cli("check", "manifests", "app.yaml", "--format=json")) == ["risky"]


def test_standard_input_and_the_gate(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))

    assert named(cli("check", "manifests", "-", "--format=json", "--fail-on=high"), code=1) == ["risky"]


def test_a_folder_gives_file_and_line_in_sarif_and_counts_unknown_kinds(cli, tmp_path):
    (tmp_path / "deploy/jobs").mkdir(parents=True)
    (tmp_path / "deploy/jobs/app.YML").write_text(TEXT)
    (tmp_path / "deploy/widget.json").write_text(json.dumps(plain("example.test/v1", "Widget", "one")))
    (tmp_path / "deploy/README.md").write_text("kind: [")

    done = cli("check", "manifests", "deploy", "--format=sarif")

    (result,) = (each for each in document(done)["runs"][0]["results"] if each["ruleId"] == "5.2.2")
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "deploy/jobs/app.YML"
    assert TEXT.splitlines()[place["region"]["startLine"] - 1] == "apiVersion: batch/v1"
    assert "skipped 1" in done.stderr
    assert "1 Widget" in done.stderr


def test_what_the_files_cannot_tell_is_not_checked(cli, tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all([SAFE, binding("reader", "defined-elsewhere")]))

    report = document(cli("check", "manifests", "app.yaml", "--format=json"))

    assert {finding["id"]: finding["status"] for finding in report["findings"]}["5.1.2"] == "NOT_CHECKED"
    assert report["result"] == "NonCompliant"


def test_what_no_file_could_tell_is_listed_as_out_of_scope(cli, tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.safe_dump(SAFE))

    report = document(cli("check", "manifests", "app.yaml", "--format=json"))

    out_of_scope = set(report["manifests"]["outOfScope"])
    assert (report["result"], {"5.1.5", "5.3.2", "5.5.1"} - out_of_scope) == ("Compliant", set())
    assert out_of_scope.isdisjoint(each["id"] for each in report["passed"])


def test_files_that_no_check_is_about_are_not_compliant(cli, tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.safe_dump(plain("v1", "ServiceAccount", "app", "shop")))

    assert document(cli("check", "manifests", "app.yaml", "--format=json", "--fail-on=high"), 1)["result"] == "Error"


@pytest.mark.parametrize(("options", "home", "in_default"), [(["-n", "shop"], "shop", []), ([], "default", ["None"])])
def test_an_object_that_names_no_namespace_gets_one_and_no_other_is_left_out(cli, tmp_path, options, home, in_default):
    homeless, elsewhere = (workload("CronJob", str(each), pod_spec(PRIVILEGED), each) for each in (None, "ops"))
    (tmp_path / "app.yaml").write_text(yaml.safe_dump_all([homeless, elsewhere, binding("boss", "cluster-admin")]))

    done = cli("check", "manifests", "app.yaml", *options, "--format=json")

    (privileged,) = (each["objects"] for each in document(done)["findings"] if each["id"] == "5.2.2")
    assert {each["namespace"] for each in privileged} == {home, "ops"}
    assert (named(done, "5.1.1"), named(done, "5.6.4")) == (["boss"], in_default)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("kind: [Pod\n", "bad.yaml:"),
        ("apiVersion: apps/v1\nkind: deployment\nmetadata: {name: a}\n", "spells Deployment"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {}\n", "not a valid Pod"),
        (yaml.safe_dump(workload("Pod", "a", pod_spec({"privileged": "true"}))), "not a valid Pod"),
    ],
)
def test_a_broken_document_is_an_error_with_its_file_and_line_and_the_rest_is_judged(cli, tmp_path, broken, cause):
    (tmp_path / "bad.yaml").write_text(f"{TEXT}---\n{broken}")

    (tmp_path / "good.yaml").write_text(yaml.safe_dump(workload("Pod", "other", pod_spec(hostPID=True))))

    done = cli("check", "manifests", ".", "--format=json")

    line = done.stderr.splitlines()[-1]
    assert (document(done, 2)["result"], named(done, "5.2.3", 2)) == ("Error", ["other"])
    assert named(done, "unread", 2) == ["bad.yaml"]
    assert cause in line
    assert int(line.partition("bad.yaml:")[2].partition(":")[0]) >= TEXT.count("\n") + 2


def test_a_link_to_a_folder_is_followed_once(cli, tmp_path):
    for folder, item in (("app", SAFE), ("base", RISKY)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "all.yaml").write_text(yaml.safe_dump(item))
    (tmp_path / "app/base").symlink_to("../base")
    (tmp_path / "base/loop").symlink_to("../app")
    (tmp_path / ".git").mkdir()

    assert named(cli("check", "manifests", "app", "--format=json")) == ["risky"]
