"""Which Secrets get the certificate, and when."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from compliance_operator.certificates.names import CERTIFICATES
from compliance_operator.runtime.resources import INGRESSES, NAMESPACES, SECRETS
from tests.certificates.pki import encoded, issue, with_unparsable_name
from tests.certificates.world import SOURCES, WILDCARD, ready, rows
from tests.cluster.waiting import eventually


async def test_a_rotation_reaches_the_right_targets_in_both_clusters_and_a_second_pass_writes_nothing(
    world, proxy, member_proxy
):
    sites, old = (world.local, world.member), issue(WILDCARD, days=10)
    bystanders = []
    for site in sites:
        await site.add_target("shop", old)
        await site.add_ingress("blog", "blog.example.com")
        await site.add_ingress("other", "shop.example.org")
        bystanders += [(site, await site.add_secret(name, old.data)) for name in ("other", "unused")]
    kubeconfig = proxy.kubeconfig(world.controllers.token)
    controller = await world.start(kubeconfig=kubeconfig)
    await world.offer()
    await world.counts_are(current=4)

    renewed = await world.set_source(issue(WILDCARD, days=180))
    status = await world.status_when(lambda status: status["notAfter"] == renewed.not_after)

    for site in sites:
        assert await site.holders(renewed) == {(site.namespace, "shop"), (site.namespace, "blog")}
    for site, secret in bystanders:
        assert await site.secret(secret["metadata"]["name"]) == secret
    assert (ready(status)["status"], ready(status)["reason"], status["clustersSynced"]) == ("True", "Synced", "2/2")
    assert status["domains"] == [WILDCARD]
    assert status["targets"][0] == {
        "cluster": "edge",
        "namespace": world.member.namespace,
        "ingress": "blog",
        "secretName": "blog",
        "state": "Current",
        "currentNotAfter": renewed.not_after,
        "source": "secret",
        "replaced": True,
        "message": "It holds the source's certificate.",
    }
    expiry = await controller.metric("compliance_certificate_expiry_timestamp_seconds", certificate="wildcard")
    assert expiry == renewed.certificate.not_valid_after_utc.timestamp()
    assert await controller.metric("compliance_certificate_targets", state="current") == 4
    assert await controller.metric("compliance_certificate_ready") == 1
    assert [call.resource for call in member_proxy.writes] == ["secrets"] * 4
    assert sorted(event["reason"] for event in await world.events()) == ["Replaced"] * 4 + ["Synced"]

    # A new process knows nothing of the first, and is told to pass over everything each second.
    assert await controller.stop() == 0
    for each in (proxy, member_proxy):
        each.calls.clear()
    await world.start("--resync-interval=1s", kubeconfig=kubeconfig)
    await eventually(lambda: sum(call.resource == "ingresses" for call in member_proxy.calls) >= 3)

    assert proxy.writes == member_proxy.writes == []
    lists = [call for call in proxy.calls if call.resource == "secrets" and not call.name]
    assert any(call.is_watch for call in lists)
    assert all("PartialObjectMetadata" in call.request.headers["Accept"] for call in lists)


async def test_a_wildcard_is_one_label(running):
    hosts = {"one": "a.example.com", "star": WILDCARD, "apex": "example.com", "two": "a.b.example.com"}
    for name, host in (hosts | {"suffix": "a.badexample.com", "deep-star": "*.b.example.com"}).items():
        await running.local.add_ingress(name, host)
    await running.local.add_ingress("hostless", rules=["a.example.com"])
    pair = await running.offer()
    await running.counts_are(current=2)

    assert {name for _, name in await running.local.holders(pair)} == {"one", "star"}


async def test_a_namespace_must_pass_both_lists_and_the_selector(running):
    site = running.local
    served, excluded, unlisted = [await site.add_namespace(tier="web") for _ in range(3)]
    unlabelled, opted_out = await site.add_namespace(), await site.add_namespace(tier="web", legacy="yes")
    leaving = await site.add_namespace(tier="web")
    for namespace in site.namespaces:
        await site.add_ingress("web", "a.example.com", namespace=namespace)
    await site.api.delete(NAMESPACES, leaving)
    selector = {"matchLabels": {"tier": "web"}, "matchExpressions": [{"key": "legacy", "operator": "DoesNotExist"}]}
    policy = {
        "includeNamespaces": [served, excluded, unlabelled, opted_out, leaving],
        "excludeNamespaces": [excluded],
        "namespaceSelector": selector,
    }
    pair = await running.offer(deliveryPolicy=policy)
    await running.counts_are(current=1)
    assert await site.holders(pair) == {(served, "web")}

    await site.api.patch(NAMESPACES, unlabelled, {"metadata": {"labels": {"tier": "web"}}})
    await site.until_holds("web", pair, unlabelled)
    assert not await site.secret("web", unlisted)


async def test_the_ingress_selector_and_the_fallback_name(running):
    site, chosen = running.local, {"labels": {"class": "public"}}
    await site.add_ingress("named", "a.example.com", **chosen)
    nameless = await site.add_ingress("nameless", "b.example.com", secret="", **chosen)
    await site.add_ingress("private", "c.example.com", labels={"class": "private"})
    selector = {"matchExpressions": [{"key": "class", "operator": "In", "values": ["public"]}]}
    pair = await running.offer(deliveryPolicy={"ingressSelector": selector})
    await running.counts_are(current=1)

    await running.edit(secretName="fallback")
    status = await running.counts_are(current=2)

    assert {name for _, name in await site.holders(pair)} == {"named", "fallback"}
    assert rows(status)["fallback"]["ingress"] == "nameless"
    assert await site.api.get(INGRESSES.within(site.namespace), "nameless") == nameless


async def test_only_a_missing_empty_or_earlier_target_is_replaced(running):
    site, source = running.local, issue(WILDCARD)
    kept = {"later": issue(WILDCARD, days=91), "same": issue(WILDCARD, until=source.certificate.not_valid_after_utc)}
    stale = {
        "earlier": issue(WILDCARD, days=89),
        "expired": issue(WILDCARD, days=-1),
        "garbage": replace(source, crt="not a certificate"),
        "odd": with_unparsable_name(),
        "keyless": replace(kept["later"], key=""),
    }
    for name, pair in (kept | stale).items():
        await site.add_target(name, pair)
    await site.add_ingress("missing", "missing.example.com")
    await running.set_source(source)
    await running.create()
    status = await running.counts_are(current=8)

    assert {name for _, name in await site.holders(source)} == {*stale, "missing"}
    assert {name for name, row in rows(status).items() if not row["replaced"]} == set(kept)
    assert rows(status)["later"]["currentNotAfter"] == kept["later"].not_after


async def test_a_write_changes_two_keys_and_three_annotations_and_outlives_the_certificate(running):
    site, theirs = running.local, {"labels": {"team": "shop"}, "annotations": {"note": "ours"}}
    ingress = await site.add_ingress("shop", "shop.example.com")
    await site.add_secret("shop", issue(WILDCARD, days=5).data | {"ca.crt": encoded("their CA")}, **theirs)
    pair = issue(WILDCARD)
    await site.add_secret("wildcard", pair.data | {"extra": encoded("not for them")}, namespace=SOURCES)
    await running.create()
    secret = await site.until_holds("shop", pair)

    assert secret["data"] == pair.data | {"ca.crt": encoded("their CA")}
    assert secret["metadata"]["labels"] == {"team": "shop"}
    assert "ownerReferences" not in secret["metadata"]
    assert secret["metadata"]["annotations"] == {
        "note": "ours",
        "kube-do.cn/certificate": "wildcard",
        "kube-do.cn/managed-by": "kdc",
        "kube-do.cn/certificate-not-after": pair.not_after,
    }
    assert await site.api.get(INGRESSES.within(site.namespace), "shop") == ingress

    await running.api.delete(CERTIFICATES, "wildcard")
    await site.add_ingress("late", "late.example.com")
    await running.offer("unrelated", ["example.org"])
    await running.status_when(name="unrelated")

    assert not await running.api.get(CERTIFICATES, "wildcard")
    assert await site.holders(pair) == {(site.namespace, "shop")}
    assert await site.secret("shop") == secret


async def test_with_auto_replace_off_targets_are_only_reported(running):
    old = issue(WILDCARD, days=5)
    await running.local.add_target("old", old)
    await running.local.add_ingress("missing", "missing.example.com")
    pair = await running.offer(deliveryPolicy={"autoReplace": False})
    status = await running.counts_are(due=2)

    assert await running.local.holders(pair) == set()
    assert rows(status)["old"]["message"] == "It expires before the source, and autoReplace is off."
    first = await running.started[0].metric("compliance_certificate_target_expiry_timestamp_seconds")
    assert first == old.certificate.not_valid_after_utc.timestamp()

    await running.edit(deliveryPolicy={"autoReplace": True})
    await running.counts_are(current=2)


async def test_replace_before_days_replaces_a_later_target_once(running):
    await running.local.add_target("within", issue(WILDCARD, days=25))
    await running.local.add_target("beyond", issue(WILDCARD, days=35))
    pair = await running.offer(days=20, deliveryPolicy={"replaceBeforeDays": 30})
    await running.counts_are(current=2)
    written = await running.local.secret("within")

    await running.local.add_ingress("another-pass", "a.example.com")
    await running.counts_are(current=3)

    assert {name for _, name in await running.local.holders(pair)} == {"within", "another-pass"}
    assert await running.local.secret("within") == written


async def test_changes_in_our_own_cluster_are_acted_on_without_the_timer(running):
    site, authority = running.local, issue(subject="CA", ca=True, days=900)
    whole = issue(WILDCARD, issuer=authority)
    pair = await running.set_source(replace(whole, crt=whole.crt.removesuffix(authority.crt)))
    await running.create()
    assert ready(await running.reason_is("Synced"))["message"] == "Targets: none found."

    await site.add_ingress("shop", "shop.example.com")
    await site.until_holds("shop", pair)
    await site.api.delete(SECRETS.within(site.namespace), "shop")
    await site.until_holds("shop", pair)
    await site.api.patch(SECRETS.within(site.namespace), "shop", {"data": issue(WILDCARD, days=1).data})
    await site.until_holds("shop", pair)
    await running.set_source(whole)
    await site.until_holds("shop", whole)
    await site.api.delete(INGRESSES.within(site.namespace), "shop")
    await running.counts_are()


async def test_an_old_last_sync_time_is_moved_on(running):
    await running.offer()
    status = await running.reason_is("Synced")
    await running.api.patch(CERTIFICATES, "wildcard", {"status": {"lastSyncTime": "2020-01-01T00:00:00Z"}}, "status")

    await running.status_when(lambda later: later["lastSyncTime"] >= status["lastSyncTime"])


async def test_an_unfit_source_is_reported_and_never_copied(running):
    await running.local.add_ingress("shop", "shop.example.com")
    await running.create()
    await running.reason_is("SourceMissing")
    unfit = {
        "SourceExpired": issue(WILDCARD, days=-1),
        "SourceInvalid": replace(issue(WILDCARD), key=issue().key),
        "SourceNotYetValid": issue(WILDCARD, since=1),
    }
    for reason, pair in unfit.items():
        await running.set_source(pair)
        status = await running.reason_is(reason)
        assert (ready(status)["status"], status["notAfter"]) == ("False", pair.not_after)

    assert not await running.local.secret("shop")
    assert await running.started[0].metric("compliance_certificate_ready") == 0
    assert {event["reason"] for event in await running.events() if event["type"] == "Warning"} >= {"SourceExpired"}


async def test_the_passing_of_time_alone_starts_and_ends_a_source(running):
    await running.local.add_ingress("shop", "shop.example.com")
    await running.set_source(issue(WILDCARD, until=datetime.now(UTC) + timedelta(seconds=2)), "ending")
    await running.create("ending", deliveryPolicy={"autoReplace": False})
    await running.reason_is("SourceExpired", "ending")

    pair = await running.set_source(issue(WILDCARD, since=2 / 86400))
    await running.create()
    await running.local.until_holds("shop", pair)


async def test_narrowing_a_policy_stops_a_pass_that_is_under_way(world, member_proxy):
    reading, narrowed = asyncio.Event(), asyncio.Event()

    async def hold_reads(call, forward):
        if call.resource == "secrets":
            reading.set()
            await narrowed.wait()
        return await forward()

    await world.start()
    await world.member.add_ingress("shop", "shop.example.com")
    with member_proxy.applying(hold_reads):
        pair = await world.offer()
        await asyncio.wait_for(reading.wait(), 120)
        await world.edit(deliveryPolicy={"excludeNamespaces": [world.member.namespace]}, secretName="sign")
        # The fallback name is new too, so this Secret shows that the controller has the new spec.
        await world.local.add_ingress("sign", "sign.example.com", secret="")
        await world.local.until_holds("sign", pair)
        narrowed.set()
        await world.counts_are(current=1)

    assert member_proxy.writes == []
