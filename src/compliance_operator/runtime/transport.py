"""HTTP to the API server: a deadline on every call, Retry-After, and fresh credentials after a 401."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlencode

import aiohttp

from compliance_operator.runtime.credentials import Access, Credentials, CredentialsError
from compliance_operator.runtime.proxies import proxy_for

_ATTEMPTS = 4
_LONGEST_RETRY_AFTER = 30
_PAUSES_AFTER_500 = (0.05, 0.25)


class ApiError(Exception):
    """The API server refused, or (status 0) gave no whole answer. In that case a write may have happened."""

    def __init__(self, status: int, reason: str, message: str, resume_from: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.resume_from = resume_from  # of a list that expired: the rest of it, as things are now

    @property
    def is_too_large(self) -> bool:
        """etcd's limit shows as a 500; only the API server's own, higher one is a 413."""
        marks = ("request is too large", "larger than max")
        return self.status == 413 or any(mark in self.message for mark in marks)

    @property
    def is_outage(self) -> bool:
        """The API server is away, or has only just come back."""
        return self.status in (0, 429, 502, 503, 504)

    @property
    def is_refusal(self) -> bool:
        """The same request would be refused again."""
        return self.status in (400, 403, 422) or self.is_too_large


class Transport:
    def __init__(self, credentials: Credentials, access: Access, user_agent: str) -> None:
        self._credentials = credentials
        self._access = access
        self._user_agent = user_agent
        self._proxy = access.proxy or proxy_for(access.server)
        # Each caller bounds its own requests. A shared limit would let one scan's slow logs stop all else.
        connector = aiohttp.TCPConnector(limit=0) if not (self._proxy or "").startswith("socks") else None
        if not connector:
            from aiohttp_socks import ProxyConnector

            try:
                connector = ProxyConnector.from_url(str(self._proxy).replace("socks5h:", "socks5:"), rdns=True, limit=0)
            except ValueError:
                raise CredentialsError("the SOCKS proxy's URL needs a host and a port") from None
            self._proxy = None
        # It takes nothing from the environment, or it would add a password from ~/.netrc.
        self._session = aiohttp.ClientSession(connector=connector, read_bufsize=2**21)

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        *,
        seconds: float,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
        repeats_after_500: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response. `seconds` bounds each attempt, the reading of its body included."""
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                response = await self._send(method, path, seconds, query or {}, headers or {}, body)
                async with response:
                    if response.status < 300:
                        yield response
                        return
                    error = _refusal(response.status, await response.read())
                retry_after = response.headers.get("Retry-After", "")
                if response.status == 401 and attempt == 1:
                    self._access = await self._credentials()
                elif response.status in (429, 503) and retry_after.isdecimal() and attempt < _ATTEMPTS:
                    await asyncio.sleep(min(int(retry_after), _LONGEST_RETRY_AFTER))
                elif response.status == 500 and repeats_after_500 and attempt <= len(_PAUSES_AFTER_500):
                    await asyncio.sleep(_PAUSES_AFTER_500[attempt - 1])
                else:
                    raise error
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError, CredentialsError) as cause:
            detail = str(cause) or f"no answer in {seconds:.0f} s"
            raise ApiError(0, "Unreachable", f"cannot reach {self._access.server}: {detail}") from None

    async def _send(
        self, method: str, path: str, seconds: float, query: Mapping[str, Any], headers: Mapping[str, str], body: Any
    ) -> aiohttp.ClientResponse:
        all_headers = {"User-Agent": self._user_agent, "Accept": "application/json", **headers}
        # gzip would cost the API server more time than it saves.
        all_headers["Accept-Encoding"] = "identity"
        all_headers.setdefault("Content-Type", "application/json")
        search = urlencode({key: value for key, value in query.items() if value})
        try:
            return await self._session.request(
                method,
                f"{self._access.server}{path}{'?' if search else ''}{search}",
                headers=[*all_headers.items(), *self._access.headers()],
                data=None if body is None else json.dumps(body),
                ssl=self._access.tls,
                server_hostname=self._access.tls_server_name,
                proxy=self._proxy,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
            )
        except Exception as error:
            # A proxy's errors quote its URL, password and all, and the SOCKS library's have no common base.
            if isinstance(error, aiohttp.ClientHttpProxyError) or "socks" in type(error).__module__:
                raise aiohttp.ClientError("the proxy refused, or did not answer") from None
            raise


def _refusal(status: int, body: bytes) -> ApiError:
    try:
        answer = json.loads(body)
        resume_from = answer.get("metadata", {}).get("continue", "")
        return ApiError(status, answer.get("reason", ""), answer["message"], resume_from)
    except (ValueError, KeyError, AttributeError):
        return ApiError(status, "", f"HTTP {status}: {body[:200].decode(errors='replace').strip()}")
