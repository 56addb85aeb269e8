"""A proxy on loopback in front of the real API server. It records each call, and its rules spoil some.

A rule is `async def rule(call, forward)`. It returns `await forward()` to pass the call on, or a response of its own.
An event filter is `async def spoil(call, event)`. It returns the events to deliver in that one's place.
"""

import asyncio
import json
import re
import ssl
import time
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import aiohttp
from aiohttp import web

from tests.cluster.control_plane import free_port
from tests.cluster.waiting import eventually

_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+(?=/))?/([^/]+)/?([^/]*)/?(.*)")
_PASSED_ON = ("Authorization", "Accept", "Content-Type", "User-Agent", "Retry-After")


class Call:
    def __init__(self, request, content):
        self.request, self.content = request, content
        self.method = request.method
        self.body = json.loads(content) if content else {}
        parts = _PATH.fullmatch(request.path)
        plural, name, subresource = parts.groups() if parts else (request.path, "", "")
        self.resource = f"{plural}/{subresource}" if subresource else plural  # as in RBAC
        self.name = name or (self.body.get("metadata", {}).get("name", "") if self.method == "POST" else "")
        self.is_watch = "watch" in request.query
        # A leader renews its Lease for ever, and that is not its work.
        self.is_write = self.method != "GET" and plural != "leases"
        self.at = time.monotonic()
        self.status = None  # the API server's answer, if the call got that far

    @property
    def was_applied(self):
        return self.status is not None and self.status < 300

    def hang_up(self):
        """Break the connection. A rule returns this in place of an answer."""
        if self.request.transport:
            self.request.transport.abort()
        return web.Response(status=502)

    def __repr__(self):
        return f"{'WATCH' if self.is_watch else self.method} {self.resource} {self.name} -> {self.status}"


def failure(code, reason, message="injected by the proxy"):
    """The API server's Status object: the body of a refusal, or the object of a watch's ERROR event."""
    return {"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}


def refusal(code, reason, **headers):
    return web.json_response(failure(code, reason), status=code, headers=headers)


class Proxy:
    def __init__(self, control_plane):
        self.port = free_port()
        self.calls = []
        self.rules = []
        self.event_filters = []
        self._control_plane = control_plane
        self._watches = set()

    def kubeconfig(self, token):
        """Calling it again rewrites the same file, as a rotation of the token does."""
        return self._control_plane.write_kubeconfig(f"proxy-{self.port}", token, f"https://127.0.0.1:{self.port}")

    @property
    def writes(self):
        return [call for call in self.calls if call.is_write]

    def applying(self, rule):
        return _added(self.rules, rule)

    def filtering(self, event_filter):
        """It also applies to watches that are already open."""
        return _added(self.event_filters, event_filter)

    def break_watches(self):
        for call in self._watches:
            call.hang_up()

    async def quiet(self, seconds=1.0):
        """Return once no write has come for that long."""
        since = time.monotonic()
        await eventually(lambda: time.monotonic() - max([since, *(call.at for call in self.writes[-1:])]) >= seconds)

    @asynccontextmanager
    async def running(self):
        application = web.Application(client_max_size=8 * 2**20)
        application.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        trust = ssl.create_default_context(cafile=self._control_plane.certificate)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0), timeout=aiohttp.ClientTimeout(), read_bufsize=4 * 2**20
        ) as self._session:
            await web.TCPSite(runner, "127.0.0.1", self.port, ssl_context=self._control_plane.server_context()).start()
            try:
                yield self
            finally:
                await runner.cleanup()

    async def _handle(self, request):
        try:
            call = Call(request, await request.read())
        except ConnectionError:
            return web.Response(status=400)
        self.calls.append(call)
        forward = partial(self._forward, call)
        for rule in reversed(self.rules):
            forward = partial(rule, call, forward)
        return await forward()

    async def _forward(self, call):
        url = self._control_plane.url + call.request.raw_path
        headers = _passed_on(call.request.headers)
        try:
            async with self._session.request(call.method, url, headers=headers, data=call.content or None) as answer:
                call.status = answer.status
                if call.is_watch and answer.status == 200:
                    return await self._relay_events(call, answer)
                return web.Response(status=answer.status, headers=_passed_on(answer.headers), body=await answer.read())
        except (aiohttp.ClientError, ConnectionError):
            return call.hang_up()

    async def _relay_events(self, call, answer):
        response = web.StreamResponse(headers=_passed_on(answer.headers))
        await response.prepare(call.request)
        self._watches.add(call)
        try:
            async for line in answer.content:
                events = [json.loads(line)]
                for spoil in list(self.event_filters):
                    events = [delivered for event in events for delivered in await spoil(call, event)]
                await response.write(b"".join(json.dumps(event).encode() + b"\n" for event in events))
        finally:
            self._watches.discard(call)
        return response


async def black_hole(call, forward):
    """A rule: the call is never passed on and never answered."""
    while call.request.transport:
        await asyncio.sleep(0.2)
    return call.hang_up()


def _passed_on(headers):
    return {name: headers[name] for name in _PASSED_ON if name in headers}


@contextmanager
def _added(items, item):
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)
