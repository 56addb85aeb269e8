"""HTTP to the API server: a deadline on every call, Retry-After, and fresh credentials after a 401."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from compliance_operator.runtime.credentials import Credentials, CredentialsError
from compliance_operator.runtime.library import Configuration, RESTClientObject

_ATTEMPTS = 4
_LONGEST_RETRY_AFTER = 30


class ApiError(Exception):
    """The API server refused, or (status 0) gave no whole answer. In that case a write may have happened."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message

    @property
    def is_too_large(self) -> bool:
        """etcd's limit shows as a 500; only the API server's own, higher one is a 413."""
        marks = ("request is too large", "larger than max")
        return self.status == 413 or any(mark in self.message for mark in marks)

    @property
    def is_refusal(self) -> bool:
        """The same request would be refused again."""
        return self.status in (400, 403, 422) or self.is_too_large


class Transport:
    def __init__(self, credentials: Credentials, configuration: Configuration, user_agent: str) -> None:
        self._credentials = credentials
        self._configuration = configuration
        self._user_agent = user_agent
        try:
            self._rest = RESTClientObject(configuration)
        except OSError as error:
            raise CredentialsError(f"cannot use the kubeconfig's certificates: {error}") from None

    async def close(self) -> None:
        await self._rest.close()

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
                    self._configuration = await self._credentials()
                elif response.status in (429, 503) and retry_after.isdecimal() and attempt < _ATTEMPTS:
                    await asyncio.sleep(min(int(retry_after), _LONGEST_RETRY_AFTER))
                else:
                    raise error
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError, CredentialsError) as cause:
            detail = str(cause) or f"no answer in {seconds:.0f} s"
            raise ApiError(0, "Unreachable", f"cannot reach {self._configuration.host}: {detail}") from None

    async def _send(
        self, method: str, path: str, seconds: float, query: Mapping[str, Any], headers: Mapping[str, str], body: Any
    ) -> aiohttp.ClientResponse:
        all_headers = {"User-Agent": self._user_agent, "Accept": "application/json", **headers}
        # gzip would cost the API server more time than it saves.
        all_headers["Accept-Encoding"] = "identity"
        if token := await self._configuration.get_api_key_with_prefix("BearerToken"):
            all_headers["Authorization"] = token.strip()
        response: aiohttp.ClientResponse = await self._rest.request(
            method,
            str(self._configuration.host).rstrip("/") + path,
            query_params={key: value for key, value in query.items() if value},
            headers=all_headers,
            body=body,
            _preload_content=False,
            _request_timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
        )
        return response


def _refusal(status: int, body: bytes) -> ApiError:
    try:
        answer = json.loads(body)
        return ApiError(status, answer.get("reason", ""), answer["message"])
    except (ValueError, KeyError, AttributeError):
        return ApiError(status, "", f"HTTP {status}: {body[:200].decode(errors='replace').strip()}")
