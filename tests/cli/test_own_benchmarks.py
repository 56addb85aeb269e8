"""`check`, `rules` and `rules test` with a benchmark in a file."""

import json
from pathlib import Path

import pytest
import yaml

from tests.cli.outcomes import document, refusal
from tests.engine.nodes import FakeNode
from tests.fixtures.objects import plain, pod_spec, workload
from tests.fixtures.own import ACME, HARBOUR, benchmark, new_check, policy

OBJECTS = [
    plain("v1", "Namespace", "nobodys"),
    plain("v1", "Namespace", "shop", labels={"team": "a", "owner": "a"}),
    workload("Deployment", "stranger", pod_spec()),
    workload("Deployment", "ours", pod_spec(containers=[{"name": "app", "image": "registry.example.com/app:1"}])),
]
with_each_file = pytest.mark.parametrize(
    ("file", "prefix"),
    [(HARBOUR, "H"), pytest.param(ACME, "ACME", marks=pytest.mark.skipif(not ACME.exists(), reason="no ../shared"))],
)


def saved(name, *documents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(yaml.safe_dump_all(documents))
    return name


@pytest.fixture
def node(tmp_path):
    node = FakeNode(tmp_path / "node").as_control_plane()
    node.api_server("--audit-log-maxage=30")
    node.kubelet(config="maxPods: 200")
    return node.root


@with_each_file
def test_check_node_judges_by_the_files_thresholds_and_expressions(cli, node, file, prefix):
    report = document(cli("check", "node", "--root", node, "--benchmark", file, "--format=json"))

    found = {each["id"]: (each["status"], *each["values"]) for each in report["findings"]}
    assert (found["1.2.17"][0], found["1.2.17"][1]["expectedValue"]) == ("FAIL", "at least 90")
    assert (found[f"{prefix}-3"][0], "maxPods: 200" in found[f"{prefix}-3"][1]["actualValue"]) == ("FAIL", True)
    assert "4.2.7" not in {each["id"] for each in (*report["findings"], *report["passed"])}
    assert ("4.2.7", "leftOut") in [(each["id"], each["kind"]) for each in report["tailoring"]["departures"]]
    assert report["benchmark"] != "cis-1.12"
    assert report["benchmarkTitle"].endswith(" baseline, based on CIS Kubernetes Benchmark 1.12")


@with_each_file
def test_check_manifests_judges_by_the_files_policies(cli, file, prefix):
    report = document(cli("check", "manifests", saved("app.yaml", *OBJECTS), "--benchmark", file, "--format=json"))

    named = {each["id"]: (each["status"], [one["name"] for one in each["objects"]]) for each in report["findings"]}
    assert [named[f"{prefix}-{n}"] for n in (1, 2, 4)] == [
        ("FAIL", ["stranger"]),
        ("FAIL", ["nobodys"]),
        ("NOT_APPLICABLE", []),
    ]


@pytest.mark.parametrize("form", ["table", "html", "json", "csv", "sarif", "junit", "oscal"])
def test_every_format_tells_of_the_departures(cli, node, form):
    text = cli("check", "node", "--root", node, "--benchmark", HARBOUR, "--format", form).stdout.decode()

    assert "harbour departs from cis-1.12" in text
    assert all(check_id in text for check_id in ("4.2.7", "5.2.6", "H-1", "H-4"))
    assert form == "csv" or "Our installer names each node." in text


def test_a_users_words_stay_text_in_the_page(cli, node):
    words = "<script>alert(1)</script>"
    spec = {"title": words, "extends": "cis-1.12", "without": [{"id": "4.2.7", "reason": words}]}

    page = cli("check", "node", "--root", node, "--benchmark", saved("b.yaml", benchmark(**spec)), "--format=html")

    assert b"alert(1)" in page.stdout
    assert words.encode() not in page.stdout


def test_a_policy_that_is_missing_or_does_not_compile_is_an_error_and_the_others_go_on(cli):
    checks = [new_check(name.upper(), policy=name) for name in ("bad", "gone", "good")]
    file = saved("b.yaml", benchmark(checks=checks), policy("bad", "1 +"), policy("good", "true"))

    report = document(cli("check", "manifests", saved("app.yaml", *OBJECTS), "--benchmark", file, "--format=json"))
    listed = cli("rules", "--benchmark", file)

    assert (report["result"], [each["id"] for each in report["passed"]]) == ("Error", ["GOOD"])
    assert [(each["id"], each["status"]) for each in report["findings"]] == [("BAD", "ERROR"), ("GONE", "ERROR")]
    assert "gone is missing" in report["findings"][1]["values"][0]["reason"]
    assert (listed.returncode, [line.split(":")[0] for line in listed.stderr.splitlines()]) == (1, ["BAD", "GONE"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_gives_the_same_rules(cli, encoding):
    Path("b.yaml").write_text(HARBOUR.read_text(), encoding=encoding, newline="\r\n")

    rules = document(cli("rules", "--benchmark=b.yaml", "--format=json"))

    assert rules == document(cli("rules", "--benchmark", HARBOUR, "--format=json"))
    assert next(each for each in rules if each["id"] == "1.2.17")["parameters"]["atLeast"] == 90


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no ComplianceBenchmark"),
        ("a: [\n", "b.yaml:2: is not valid YAML"),
        ("kind: ComplianceBenchmark\n", "b.yaml:1: needs an apiVersion"),
        (json.dumps(plain("v1", "ConfigMap", "")), "valid metadata with a name"),
        (json.dumps(benchmark() | {"apiVersion": "v1"}), "has the apiVersion compliance.openfuyao.cn/v1alpha1"),
        (json.dumps(benchmark() | {"spec": [1]}), "spec: Input should be"),
        (json.dumps([benchmark(title="a"), benchmark(title="b")]), "another ComplianceBenchmark named ours"),
        ("#" * (4 * 2**20 + 1), "larger than 4 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_benchmark_is_refused_in_one_line(cli, text, cause):
    Path("b.yaml").write_text(text)
    assert cause in refusal(cli("rules", "--benchmark=b.yaml"))


def test_a_name_that_is_nowhere_says_where_it_was_looked_for(cli):
    assert "the cluster could not be asked" in refusal(cli("rules", "--benchmark=ours"))
    assert "cannot read ours.yaml" in refusal(cli("rules", "--benchmark=ours.yaml"))


@pytest.fixture
def examples(cli):
    saved("ours/H-1/pass.yaml", OBJECTS[3])
    saved("ours/H-1/fail/deployment.yaml", OBJECTS[2])
    saved("ours/H-1/skip.yaml", OBJECTS[0])
    saved("ours/H-3/pass-by-default.yaml", {})
    saved("ours/H-3/fail.yaml", {"max-pods": 121})
    saved("ours/1.2.17/fail.yaml", {"audit-log-maxage": 89})
    Path("ours/benchmark.yaml").write_text(HARBOUR.read_text())


def test_rules_test_passes_when_each_example_is_judged_as_its_name_says(cli, examples):
    done = cli("rules", "test", "ours")

    assert (done.returncode, done.stderr.splitlines()) == (0, ["No example tests H-2, H-5.", "6 examples, 0 wrong."])


def test_rules_test_names_each_example_that_is_judged_otherwise(cli, examples):
    saved("ours/H-2/pass.yaml", OBJECTS[0])
    saved("ours/H-2/pass-unseen.yaml", OBJECTS[2])
    saved("ours/H-3/fail.yaml", {"max-pods": 120})
    saved("ours/1.1.1/pass.yaml", {})

    done = cli("rules", "test", "ours")

    wrong = dict(line.split()[1:3] for line in done.stdout.decode().splitlines() if line.startswith("wrong"))
    assert done.returncode == 1
    assert wrong == {
        "1.1.1/pass.yaml": "ERROR,",
        "H-2/pass-unseen.yaml": "NOT_APPLICABLE,",
        "H-2/pass.yaml": "FAIL,",
        "H-3/fail.yaml": "PASS,",
    }


@pytest.mark.parametrize(
    ("example", "content", "cause"),
    [
        ("H-9/pass.yaml", {}, "harbour has no check H-9"),
        ("H-1/good.yaml", {}, "starts with pass, fail or skip"),
        ("H-3/fail.yaml", {"maxPods": 200}, "kubelet has no setting maxPods"),
        ("H-3/fail.yaml", {"max-pods": "many"}, "max-pods is of the type int"),
    ],
)
def test_an_example_that_nothing_would_judge_is_refused(cli, examples, example, content, cause):
    saved(f"ours/{example}", content)
    assert cause in refusal(cli("rules", "test", "ours"))


def test_a_folder_with_no_example_does_not_pass(cli):
    saved("ours/b.yaml", benchmark(extends="cis-1.12"))
    assert "holds no example" in refusal(cli("rules", "test", "ours"))
