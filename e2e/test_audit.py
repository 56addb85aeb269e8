"""The whole way through an audit, with the real OpenSCAP and real files."""

import json
from datetime import UTC, datetime, timedelta

import yaml

from e2e.support.cluster import GROUP, apply, cli, eventually, get, kubectl
from e2e.support.scans import SAMPLE, Scan


def open_findings(run):
    return {finding["id"] for finding in run.report()["findings"] if not finding.get("exception")}


def test_fixing_waiving_and_attesting_give_compliant_until_the_waiver_expires(control_plane):
    scan = Scan.create("audit", **SAMPLE, scanType="control-plane")
    first = scan.ended()
    assert first.outcome == ("Done", "NonCompliant")
    assert open_findings(first) == {"V-900003", "V-900004", "V-900005"}

    [attestation] = yaml.safe_load_all(cli("attest", "audit", "--owner", "platform team").stdout)
    assert attestation["spec"]["checkIDs"] == ["V-900005"]
    attestation["spec"]["reason"] = "Only root can log in."
    apply(attestation)
    waiver = {"type": "Waiver", "checkIDs": ["V-900004"], "reason": "The certificate is public."}
    apply(
        {
            "apiVersion": f"{GROUP}/v1alpha1",
            "kind": "ComplianceException",
            "metadata": {"name": "public-ca"},
            "spec": attestation["spec"] | waiver,
        }
    )

    with control_plane.with_mode("/var/lib/kubelet/kubeadm-flags.env", "600"):
        cli("scan", "audit", "--fail-on", "low")
        compliant = scan.ended(after=first.id)
        assert compliant.outcome == ("Done", "Compliant")
        result = compliant.result()
        assert (result["summary"]["fail"], result["summary"]["notChecked"], result["excused"]) == (1, 1, 2)
        assert diff() == {"new": [], "fixed": ["V-900003"]}

        soon = {"spec": {"expires": f"{datetime.now(UTC) + timedelta(seconds=3):%Y-%m-%dT%H:%M:%SZ}"}}
        kubectl("patch", "complianceexception", "public-ca", "--type=merge", "--patch", json.dumps(soon))
        eventually(lambda: phase_of("public-ca") == "Expired", "the waiver to expire")
        assert cli("scan", "audit", "--fail-on", "new", check=False).returncode == 1

    lapsed = scan.ended(after=compliant.id)
    assert lapsed.outcome == ("Done", "NonCompliant")
    assert open_findings(lapsed) == {"V-900004"}
    assert diff() == {"new": ["V-900004"], "fixed": []}
    assert "Exception public-ca no longer applies" in cli("diff", "audit").stdout
    assert compliant.report()["result"] == "Compliant"


def diff():
    drift = json.loads(cli("diff", "audit", "--format", "json").stdout)
    return {kind: [change["id"] for change in drift[kind]] for kind in ("new", "fixed")}


def phase_of(exception):
    return get("complianceexception", exception).get("status", {}).get("phase")
