"""One test's use of two API servers and the controller's process."""

import asyncio
import json
import secrets

import aiohttp
import yaml

from compliance_operator.certificates.names import CERTIFICATES, MEMBER_SELECTOR, TLS_TYPE, WEBHOOKS
from compliance_operator.runtime.resources import EVENTS, INGRESSES, NAMESPACES, SECRETS
from tests.certificates.pki import encoded, issue, shows_a_key
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.forked import run_command
from tests.cluster.operator import Operator
from tests.cluster.waiting import eventually

ACCOUNT = "compliance-operator-certificates"
SOURCES = "kubedo-system"
WILDCARD = "*.example.com"
MEMBERS = SECRETS.within(NAMESPACE)
WEBHOOK_SECRET = f"{ACCOUNT}-webhook-tls"


def ready(status):
    return status["conditions"][0]


def rows(status):
    """By the Secret's name."""
    return {row["secretName"]: row for row in status.get("targets", [])}


class Site:
    """A cluster, as its administrator uses it. Unless told otherwise, it works in a namespace of the test's own."""

    def __init__(self, plane, api):
        self.plane, self.api = plane, api
        self.namespaces = []

    async def add_namespace(self, **labels):
        self.namespaces.append(name := f"team-{secrets.token_hex(4)}")
        await self.api.create(NAMESPACES, NAMESPACES.new({"name": name, "labels": labels}))
        return name

    @property
    def namespace(self):
        return self.namespaces[0]

    async def add_ingress(self, name, *hosts, secret=None, namespace=None, rules=None, **metadata):
        """Its Secret has its name unless another is given."""
        entry = {"hosts": hosts, "secretName": name if secret is None else secret}
        spec = {"tls": [entry], "rules": [{"host": host} for host in rules or hosts or [""]]}
        body = INGRESSES.new({"name": name, **metadata}, spec=spec)
        return await self.api.create(INGRESSES.within(namespace or self.namespace), body)

    async def add_secret(self, name, data, *, namespace=None, type=TLS_TYPE, immutable=False, **metadata):
        body = SECRETS.new({"name": name, **metadata}, type=type, data=data, immutable=immutable)
        return await self.api.create(SECRETS.within(namespace or self.namespace), body)

    async def add_target(self, name, pair, **options):
        await self.add_ingress(name, f"{name}.example.com")
        return await self.add_secret(name, pair.data, **options)

    async def secret(self, name, namespace=None):
        return await self.api.get(SECRETS.within(namespace or self.namespace), name)

    async def until_holds(self, name, pair, namespace=None):
        async def holds():
            secret = await self.secret(name, namespace)
            return secret and pair.data.items() <= secret["data"].items() and secret

        return await eventually(holds)

    async def holders(self, pair):
        """The (namespace, name) of every Secret with this key, but for sources."""
        return {
            (item["metadata"]["namespace"], item["metadata"]["name"])
            async for item in self.api.items(SECRETS)
            if item.get("data", {}).get("tls.key") == pair.data["tls.key"] and item["metadata"]["namespace"] != SOURCES
        }

    async def clear(self):
        for namespace in self.namespaces:
            for resource in (INGRESSES, SECRETS):
                while await self.api.delete_some(resource.within(namespace), labels=""):
                    pass


class Controllers:
    """Tests that need no flags share a process, to save its start."""

    def __init__(self, plane):
        self.token = plane.token_of(ACCOUNT)
        self.all = []
        self._plane = plane
        self._shared = None

    def start(self, *flags, kubeconfig=None):
        if not flags and not kubeconfig and self._shared:
            return self._shared
        if self._shared:
            self._shared.kill()
        log = self._plane.folder / f"certificates-{len(self.all)}.txt"
        own = kubeconfig or self._plane.write_kubeconfig("certificates", self.token)
        self.all.append(controller := Operator(own, log, "--log-level=debug", *flags, command=["certificates"]))
        self._shared = None if flags or kubeconfig else controller
        return controller

    def stop(self, *, shared_too):
        for controller in self.all:
            if shared_too or controller is not self._shared:
                controller.kill()
        self._shared = None if shared_too else self._shared


class World:
    def __init__(self, local, member, controllers, member_token):
        self.local, self.member, self.controllers = local, member, controllers
        self.api = local.api
        self.member_token = member_token
        self.started = []

    async def start(self, *flags, kubeconfig=None, wait=True):
        """Under the chart's own RBAC."""
        self.started.append(controller := self.controllers.start(*flags, kubeconfig=kubeconfig))
        return await controller.ready() if wait else controller

    def member_kubeconfig(self, *, cluster=None, user=None):
        plane = self.member.plane
        own = {"server": plane.url, "certificate-authority-data": encoded(plane.certificate.read_text())}
        return yaml.safe_dump(
            {
                "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "clusters": [{"name": "it", "cluster": own | (cluster or {})}],
                "users": [{"name": "it", "user": user or {"token": self.member_token}}],
            }
        )

    async def join(self, name="edge", **settings):
        data = {"kubeconfig": encoded(self.member_kubeconfig(**settings))}
        labels = dict([MEMBER_SELECTOR.split("=")])
        await self.local.add_secret(name, data, namespace=NAMESPACE, type="Opaque", labels=labels)

    async def set_source(self, pair, name="wildcard"):
        if await self.local.secret(name, SOURCES):
            await self.api.patch(SECRETS.within(SOURCES), name, {"data": pair.data})
        else:
            await self.local.add_secret(name, pair.data, namespace=SOURCES)
        return pair

    async def create(self, name="wildcard", domains=(WILDCARD,), *, everywhere=True, **spec):
        """It asks for every namespace, unless its policy has includeNamespaces or `everywhere` is false."""
        if everywhere:
            spec["deliveryPolicy"] = {"includeNamespaces": ["*"]} | spec.get("deliveryPolicy", {})
        spec = {"domains": domains, "sourceSecretRef": {"namespace": SOURCES, "name": name}, **spec}
        return await self.api.create(CERTIFICATES, CERTIFICATES.new({"name": name}, spec=spec))

    async def offer(self, name="wildcard", domains=(WILDCARD,), days=90, **spec):
        """A new source, and a KdcCertificate for it."""
        pair = await self.set_source(issue(*domains, days=days), name)
        await self.create(name, domains, **spec)
        return pair

    async def edit(self, name="wildcard", **spec):
        return await self.api.patch(CERTIFICATES, name, {"spec": spec})

    async def status_when(self, holds=lambda status: True, name="wildcard"):
        """The status, once it speaks of the present spec and `holds(it)`."""
        status = None

        async def matching():
            nonlocal status
            certificate = await self.api.get(CERTIFICATES, name)
            status = certificate.get("status", {})
            return status.get("observedGeneration") == certificate["metadata"]["generation"] and holds(status)

        try:
            await eventually(matching)
        except AssertionError:
            raise AssertionError(f"the status stayed at:\n{yaml.safe_dump(status)[:6000]}") from None
        return status

    async def reason_is(self, reason, name="wildcard"):
        return await self.status_when(lambda status: ready(status)["reason"] == reason, name)

    async def counts_are(self, name="wildcard", **counts):
        expected = {"total": sum(counts.values()), "current": 0, "due": 0, "leftAlone": 0, "failed": 0} | counts
        return await self.status_when(lambda status: status["targetCounts"] == expected, name)

    async def events(self):
        return [event async for event in self.api.items(EVENTS, fields="involvedObject.kind=KdcCertificate")]

    async def cli(self, *arguments, kubeconfig=None):
        kubeconfig = kubeconfig or self.local.plane.kubeconfig
        done = await asyncio.to_thread(run_command, "certificates", *arguments, KUBECONFIG=kubeconfig)
        assert not shows_a_key(done.stdout + done.stderr)
        return done

    async def all_that_was_said(self):
        said = [json.dumps([await self.events(), [item async for item in self.api.items(CERTIFICATES)]])]
        for controller in self.started:
            said.append(controller.log)
            if await controller.probe("/readyz") == 200:
                async with aiohttp.request("GET", f"http://127.0.0.1:{controller.metrics_port}/metrics") as response:
                    said.append(await response.text())
        return "\n".join(said)

    async def clear(self):
        self.controllers.stop(shared_too=False)
        await self.api.delete(WEBHOOKS, ACCOUNT)
        await self.api.delete(SECRETS.within(NAMESPACE), WEBHOOK_SECRET)
        everything = (CERTIFICATES, SECRETS.within(SOURCES), INGRESSES.within(SOURCES), EVENTS.within("default"))
        for resource, labels in ((MEMBERS, MEMBER_SELECTOR), *((each, "") for each in everything)):
            while await self.api.delete_some(resource, labels=labels):
                pass
        await asyncio.gather(self.local.clear(), self.member.clear())
