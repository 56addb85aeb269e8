"""list, show and draft. `World.cli` fails on any output that shows a private key."""

import re
import subprocess
from dataclasses import replace

import lxml.html
import pytest

from compliance_operator.cli.main import main
from tests.certificates.pki import issue
from tests.certificates.world import SOURCES, WILDCARD
from tests.cluster.operator import PROGRAM

HOSTILE = "<script>alert(1)</script>\x1b[2J"


async def test_a_draft_applies_and_list_marks_what_expires_soon(running):
    await running.set_source(issue(WILDCARD, "example.com", days=31))
    draft = await running.cli("draft", f"--from-secret={SOURCES}/wildcard")
    running.local.plane.kubectl("apply", "-f", "-", stdin=draft.stdout)
    await running.local.add_ingress("not-served-by-a-draft", "shop.example.com")
    await running.offer("soon", ["a.test"], days=29.5)
    await running.offer("gone", ["b.test"], days=-1)
    for name in ("soon", "gone", "wildcard-example-com"):
        status = await running.status_when(name=name)

    heading, gone, soon, drafted = (
        re.split(r"\s{2,}", line) for line in (await running.cli("list")).stdout.splitlines()
    )

    assert heading == ["NAME", "DOMAINS", "EXPIRES", "CLUSTERS", "AUTO-REPLACE", "TARGETS", "STATUS", "CREATED"]
    domains = "*.example.com, example.com"
    assert drafted[:-1] == ["wildcard-example-com", domains, status["notAfter"], "this one", "yes", "0", "Synced"]
    assert soon[2].endswith("(! 29 days left)")
    assert gone[2].endswith("(! expired)")
    row = running.local.plane.kubectl("get", "kdccertificate", "soon", "--no-headers").split()
    assert row[:2] + row[3:7] == ["soon", '["a.test"]', "1/1", "true", "0", "Synced"]


async def test_show_gives_the_chain_and_the_targets_as_text_and_never_the_key(running):
    pair = issue(WILDCARD, days=10.5, subject=HOSTILE, issuer=issue(subject="Our CA", ca=True, days=900))
    await running.set_source(replace(pair, crt=pair.crt + pair.key))
    await running.local.add_target("shop", issue(WILDCARD, days=-1), labels={"app.kubernetes.io/managed-by": "Helm"})
    await running.create()
    await running.counts_are(leftAlone=1)

    text = (await running.cli("show", "wildcard")).stdout
    page = lxml.html.fromstring((await running.cli("show", "wildcard", "--format=html")).stdout)

    serial = f"{pair.certificate.serial_number:X}"
    for fact in ("CN=Our CA", serial, "EC, 256 bits", "ecdsa-with-SHA256", "key cert sign", "managed by Helm"):
        assert fact in text
        assert fact in page.text_content()
    assert "(! 10 days left)" in text
    assert "\x1b" not in text + page.text_content()
    assert page.xpath("//script") == []
    assert "alert(1)" in page.text_content()
    assert page.xpath("//pre/text()") == [pair.crt]
    assert page.xpath("//td/span[@class='tag high']/text()") == ["expired"]


async def test_show_needs_no_right_to_the_source(world):
    plane = world.local.plane
    plane.kubectl("create", "clusterrole", "viewer", "--verb=get", "--resource=kdccertificates")
    plane.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--group=system:serviceaccounts")
    await world.offer()
    kubeconfig = plane.write_kubeconfig("viewer", plane.token_of("compliance-scan-job"))

    # Before the command's name, the flag must still count.
    shown = await world.cli(f"--kubeconfig={kubeconfig}", "show", "wildcard")
    plane.kubectl("delete", "clusterrolebinding", "viewer")

    assert "The Secret kubedo-system/wildcard is not yours to read." in shown.stdout


async def test_each_mistake_gets_one_line(world):
    await world.set_source(issue(), "nameless")
    for arguments, options, message in (
        (["show", "absent"], {}, "there is no KdcCertificate named 'absent'"),
        (["draft", f"--from-secret={SOURCES}/absent"], {}, "kubedo-system/absent does not exist"),
        (["draft", f"--from-secret={SOURCES}/nameless"], {}, "cannot be domains: it has none"),
        (["list"], {"kubeconfig": world.member.plane.kubeconfig}, "no KdcCertificate CRD"),
    ):
        done = await world.cli(*arguments, **options)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert message in done.stderr


def test_the_kubectl_plugin_does_not_start_the_controller(planes):
    command = [PROGRAM.with_name("kubectl-compliance"), "certificates", f"--kubeconfig={planes[0].kubeconfig}"]

    done = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert done.returncode == 2
    assert "name a command" in done.stderr


@pytest.mark.parametrize(
    "words", [["draft", "--from-secret=name"], ["--exporter-metric=up or x"], ["--prometheus-url=x"]]
)
def test_a_bad_argument_is_refused_by_name(words, capsys):
    with pytest.raises(SystemExit):
        main(["certificates", "--kubeconfig=/dev/null", *words])
    assert f"argument {words[-1].partition('=')[0]}: " in capsys.readouterr().err
