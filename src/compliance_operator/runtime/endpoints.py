"""What a controller serves: /healthz, /readyz, /metrics, and its webhooks."""

import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

Address = tuple[str | None, int]

# An admission review holds an object twice.
_LARGEST_REQUEST = 4 * 2**20


def probe(failing: Callable[[], list[str]]) -> Handler:
    """`failing` names whatever is wrong."""

    async def answer(_: web.Request) -> web.Response:
        problems = failing()
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    return answer


def metrics(registry: CollectorRegistry) -> Handler:
    async def answer(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return answer


@asynccontextmanager
async def serving(
    address: Address | None, handlers: Mapping[str, Handler], *, method: str = "GET", tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve these paths. With no address, serve nothing."""
    application = web.Application(client_max_size=_LARGEST_REQUEST)
    application.add_routes(web.route(method, path, handler) for path, handler in handlers.items())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        if address:
            await web.TCPSite(runner, *address, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
