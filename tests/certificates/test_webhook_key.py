"""The webhook's key is made in the cluster, and stays there."""

import asyncio
import base64
import gzip
import json
import os
import ssl
import subprocess
from contextlib import suppress

import pytest
from cryptography import x509

from compliance_operator.certificates.names import WEBHOOKS
from compliance_operator.runtime.resources import SECRETS
from tests.certificates.pki import issue
from tests.certificates.world import ACCOUNT, WEBHOOK_SECRET
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.waiting import eventually
from tests.deployment.chart import CHART, IMAGE, NAME, ROOT, of_kind, render

HOST = f"{ACCOUNT}.{NAMESPACE}.svc"
OWN_SECRETS = SECRETS.within(NAMESPACE)


def certificates_in(encoded):
    return x509.load_pem_x509_certificates(base64.b64decode(encoded))


async def until_served(port, data):
    async def is_served():
        # A replica that started before the webhook existed may have no certificate yet.
        with suppress(ssl.SSLError, ConnectionResetError):
            pem = await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", port))
            return x509.load_pem_x509_certificates(pem.encode()) == certificates_in(data["tls.crt"])

    await eventually(is_served)


def test_the_chart_renders_no_key_and_the_same_each_time(chart):
    assert of_kind(chart, "Secret") == []
    assert "caBundle" not in json.dumps(of_kind(chart, "ValidatingWebhookConfiguration"))
    assert render({"certificates": {"enabled": True}}) == chart


async def test_a_ready_pod_is_trusted_and_applying_again_changes_nothing(world, webhook):
    await webhook.install()
    port = await webhook.start()
    secret = await webhook.secret()
    assert await webhook.bundle() == secret["data"]["tls.crt"]
    owner = (await world.api.get(WEBHOOKS, ACCOUNT))["metadata"]["uid"]
    assert [each["uid"] for each in secret["metadata"]["ownerReferences"]] == [owner]

    for flags in ([], [], ["--server-side"], ["--server-side"]):
        webhook.apply(*flags)
        assert await webhook.bundle() == secret["data"]["tls.crt"]
    webhook.apply(verb="replace")
    await webhook.settled()
    await webhook.until_answered_by(port)

    assert await webhook.secret() == secret
    assert base64.b64decode(secret["data"]["tls.key"]).decode().splitlines()[1] not in await world.all_that_was_said()


async def test_leader_and_standby_share_one_key_and_renew_it_without_a_restart(world, webhook):
    ports = await asyncio.gather(webhook.start("--leader-elect"), webhook.start("--leader-elect"))
    await webhook.install()
    first = await webhook.settled()

    ageing = issue(HOST, days=100)
    await world.api.patch(OWN_SECRETS, WEBHOOK_SECRET, {"data": ageing.data | {"ca.crt": ageing.data["tls.crt"]}})
    renewed = await webhook.settled(other_than=ageing.data["tls.key"])
    new, old = certificates_in(renewed["ca.crt"])
    assert renewed != first
    assert old == ageing.certificate
    assert (new.not_valid_after_utc - old.not_valid_after_utc).days > 200
    for port in ports:
        await until_served(port, renewed)
        await webhook.until_answered_by(port)

    await world.api.delete(OWN_SECRETS, WEBHOOK_SECRET)
    replaced = await webhook.settled(other_than=renewed["tls.key"])
    assert replaced["ca.crt"] == replaced["tls.crt"]
    for port in ports:
        await until_served(port, replaced)
    await world.started[0].stop()
    await world.started[1].stop()


async def test_a_secret_of_someone_else_is_neither_trusted_nor_changed(world, webhook):
    await webhook.install()
    theirs = await world.local.add_secret(WEBHOOK_SECRET, issue(HOST, days=300).data, namespace=NAMESPACE)
    await webhook.start(wait=False)
    (controller,) = world.started

    assert await controller.exited() == 2
    assert "was made by someone else" in controller.log
    assert (await webhook.secret(), await webhook.bundle()) == (theirs, None)


async def test_a_certificate_can_still_be_given_in_a_folder(world, webhook, tmp_path):
    pair = issue(HOST)
    (tmp_path / "tls.crt").write_text(pair.crt)
    (tmp_path / "tls.key").write_text(pair.key)
    webhook.flags.remove(f"--webhook-configuration={ACCOUNT}")

    await until_served(await webhook.start(f"--webhook-cert-dir={tmp_path}"), pair.data)


@pytest.mark.parametrize(("release", "server_side"), [("c188def", "false"), ("1c33db1", "true")])
@pytest.mark.slow
async def test_an_upgrade_replaces_the_key_that_helm_made(world, webhook, tmp_path, release, server_side):
    old = subprocess.run(["git", "archive", release, "helm"], cwd=ROOT, capture_output=True)
    if old.returncode:
        pytest.skip(f"this checkout does not have {release}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=old.stdout, check=True)
    # The member has no chart yet.
    plane, webhook.api = world.member.plane, world.member.api

    def helm(*arguments):
        environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache")}
        subprocess.run(["helm", *arguments, "--no-hooks", "-n", NAMESPACE], env=environment, check=True)

    values = f"--set=image.repository={IMAGE},certificates.enabled=true"
    chart = tmp_path / "helm" / NAME
    helm("install", NAME, chart, "--create-namespace", "--skip-crds", f"--server-side={server_side}", values)
    try:
        exposed = await webhook.bundle()
        helm("upgrade", NAME, CHART, "--reuse-values")
        kubeconfig = plane.write_kubeconfig("upgraded", plane.token_of(ACCOUNT))
        await webhook.start(kubeconfig=kubeconfig, wait=False)
        data = await webhook.settled()
        helm("upgrade", NAME, CHART, "--reuse-values")

        assert await webhook.bundle() == data["tls.crt"] != exposed
        assert not await webhook.api.get(OWN_SECRETS, f"{ACCOUNT}-webhook")
        stored = (await webhook.api.get(OWN_SECRETS, f"sh.helm.release.v1.{NAME}.v3"))["data"]["release"]
        assert "tls.key:" not in json.loads(gzip.decompress(base64.b64decode(base64.b64decode(stored))))["manifest"]
    finally:
        world.controllers.stop(shared_too=False)
        helm("uninstall", NAME)
        await webhook.api.delete(OWN_SECRETS, WEBHOOK_SECRET)
