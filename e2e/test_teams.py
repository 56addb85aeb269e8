"""A team's finding, from its first sight to an approved waiver, with each person's own rights."""

import json

import pytest
import yaml

from e2e.support.cluster import cli, eventually, kubectl, run
from e2e.support.scans import Scan
from tests.fixtures.objects import PRIVILEGED, RBAC, as_list, binding, plain, pod_spec, workload

ADMINS = {"team-a": "alice", "team-b": "bob"}
APPROVER = "dave"


def grant(user, role_name, namespace=None):
    return binding(f"e2e-{user}", role_name, namespace, subject={"apiGroup": RBAC, "kind": "User", "name": user})


@pytest.fixture
def person(tmp_path):
    """By name, the flag that makes kubectl or the command line act as that person, and with no other right."""
    shared = [*(plain("v1", "Namespace", name) for name in ADMINS), grant(APPROVER, "compliance-operator-approver")]
    own = [grant(user, "admin", name) for name, user in ADMINS.items()]
    own += [workload("Pod", "cart", pod_spec(PRIVILEGED), name) for name in ADMINS]
    config, flags = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json")), {}
    for user in (*ADMINS.values(), APPROVER):
        config["users"][0]["user"]["as"] = user
        (tmp_path / user).write_text(json.dumps(config))
        flags[user] = f"--kubeconfig={tmp_path / user}"
    run("kubectl", "apply", "--filename=-", stdin=json.dumps(as_list(shared)))
    try:
        # A pod is refused until its namespace has the default service account.
        objects = json.dumps(as_list(own))
        eventually(lambda: not run("kubectl", "apply", "-f-", stdin=objects, check=False).returncode, "the pods")
        yield flags
    finally:
        run("kubectl", "delete", "--filename=-", stdin=json.dumps(as_list(shared)))


def report_of(ended, namespace, flag):
    """A team's report appears a moment after the run has ended."""

    def current():
        done = cli("report", ended.scan.name, "-n", namespace, "--format=json", flag, check=False)
        return done.returncode == 0 and (report := json.loads(done.stdout))["scanID"] == ended.id and report

    return eventually(current, f"the report of {namespace}")


def privileged_in(report):
    objects = (each for finding in report["findings"] if finding["id"] == "1.5" for each in finding["objects"])
    return {each["namespace"]: each["standing"] for each in objects if each["name"] == "cart"}


def test_a_team_asks_for_a_waiver_an_approver_grants_it_and_the_next_report_shows_both_names(person):
    alice, bob, approver = person["alice"], person["bob"], person[APPROVER]
    # A benchmark of objects alone runs one Job.
    scan = Scan.create("pods", benchmark="pss-baseline")
    assert privileged_in(report_of(scan.ended(), "team-a", alice)) == {"team-a": "open"}

    draft = cli("waive", "pods", "1.5", "-n", "team-a", "--request", "--reason=It reads a device.", alice).stdout
    run("kubectl", alice, "apply", "--filename=-", stdin=draft)
    name = yaml.safe_load(draft)["metadata"]["name"]

    own = cli("approve", "-n", "team-a", name, alice, stdin="y\n", check=False)
    assert (own.returncode, "nobody decides their own" in own.stderr) == (2, True)
    by_hand = json.dumps({"status": {"decision": {"outcome": "Approved", "by": APPROVER, "generation": 1}}})
    for user, *words in (
        (alice, "patch", "-n", "team-a", "cexr", name, "--subresource=status", "--type=merge", f"--patch={by_hand}"),
        (alice, "get", "-n", "team-b", "compliancenamespacereports"),
        (bob, "get", "-n", "team-a", "cexr", name),
    ):
        assert "Forbidden" in run("kubectl", user, *words, check=False).stderr, words
    theirs = cli("report", "pods", "-n", "team-b", "--format=json", alice, check=False)
    assert (theirs.returncode, theirs.stdout) == (2, "")

    shown = cli("approve", "-n", "team-a", name, approver, stdin="y\n").stdout
    assert "Pod team-a/cart" in shown and "container app: privileged: true" in shown
    waived = scan.run_again()

    approval = {"request": f"team-a/{name}", "requestedBy": "alice", "approvedBy": APPROVER}
    whole, teams = waived.report(), report_of(waived, "team-a", alice)
    assert privileged_in(whole) == {"team-a": "excused", "team-b": "open"}
    assert privileged_in(teams) == {"team-a": "excused"}
    for report in (waived.result(), whole, teams):
        assert [each["approval"] for each in report["exceptions"]] == [approval]
    assert report_of(waived, "team-b", bob)["exceptions"] == []
