"""The Kubernetes verbs, on plain JSON. Every failure is an ApiError."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from compliance_operator import __version__
from compliance_operator.runtime.credentials import Credentials
from compliance_operator.runtime.resources import Json, Resource
from compliance_operator.runtime.transport import ApiError, Transport

REQUEST_SECONDS = 30
_PAGE = 250
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"  # each row has its object's metadata
# Long enough for the server to end a watch itself; after that the connection is taken for dead.
_WATCH_MARGIN_SECONDS = 5


class Client:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        # Asked before each write. Leader election sets it, so that a paused process cannot write on waking.
        self.may_write: Callable[[], bool] = lambda: True
        # A write to one of these API groups fails, where the server would otherwise drop a field that it does not know.
        self.strict_groups: frozenset[str] = frozenset()

    async def server_version(self) -> str:
        return str((await self._call("GET", "/version"))["gitVersion"])

    async def serves(self, resource: Resource) -> bool:
        """Whether the kind is installed."""
        return resource.plural in (await self.plurals(resource.api_version)).values()

    async def plurals(self, api_version: str) -> dict[str, str]:
        """By kind, its name in a URL. Empty if the API is not installed."""
        return {kind["kind"]: kind["name"] for kind in await self.kinds_in(api_version)}

    async def kinds_in(self, api_version: str) -> list[Json]:
        """As discovery describes them, less the subresources."""
        try:
            kinds = await self._call("GET", Resource(api_version, "", "").group_path)
        except ApiError as error:
            if error.status == 404:
                return []
            raise
        return [kind for kind in kinds["resources"] if "/" not in kind["name"]]

    async def api_versions(self) -> list[str]:
        """Of each group, the one that the server prefers comes first."""
        groups = (await self._call("GET", "/apis"))["groups"]
        return ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]

    async def get(self, resource: Resource, name: str, *, metadata_only: bool = False) -> Json | None:
        headers = {"Accept": _METADATA.format("")} if metadata_only else {}
        try:
            return await self._call("GET", resource.path(name), headers=headers)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self,
        resource: Resource,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        size: int = _PAGE,
        may_be_stale: bool = False,
        as_table: bool = False,
        decode: Callable[[bytes], Json] = json.loads,
    ) -> AsyncIterator[Json]:
        """A consistent list, a page at a time, so that no more than a page is in memory.

        `may_be_stale` lets the API server answer from its cache, and lets the pages be of different moments.
        """
        headers = {"Accept": _TABLE if as_table else _METADATA.format("List")} if metadata_only or as_table else {}
        query: Json = {"labelSelector": labels, "fieldSelector": fields, "limit": size}
        # Version 0 would also do, but then the server ignores the limit.
        place: Json = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"} if may_be_stale else {}
        while True:
            try:
                page = await self._call("GET", resource.path(), decode, query=query | place, headers=headers)
            except ApiError as error:
                # The cache of a quiet kind can be at a version that etcd has compacted away.
                if not (may_be_stale and error.resume_from) or error.resume_from == place.get("continue"):
                    raise
                place = {"continue": error.resume_from}
                continue
            place = {"continue": page["metadata"].get("continue")}
            page["items"] = page.get("items") or []
            yield page
            if not place["continue"]:
                return
            del page

    async def items(
        self, resource: Resource, *, labels: str = "", fields: str = "", metadata_only: bool = False, size: int = _PAGE
    ) -> AsyncIterator[Json]:
        async for page in self.pages(resource, labels=labels, fields=fields, metadata_only=metadata_only, size=size):
            page["items"].reverse()
            while page["items"]:
                yield page["items"].pop()

    async def watch(
        self,
        resource: Resource,
        version: str,
        *,
        seconds: int,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> AsyncIterator[tuple[str, Json]]:
        """Events after `version`, bookmarks included, until the server ends the watch. An ERROR event raises."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": seconds,
            "labelSelector": labels,
            "fieldSelector": fields,
        }
        headers = {"Accept": _METADATA.format("")} if metadata_only else {}
        deadline = seconds + _WATCH_MARGIN_SECONDS
        async with self._transport.stream(
            "GET", resource.path(), query=query, headers=headers, seconds=deadline
        ) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    status = event["object"]
                    raise ApiError(status.get("code", 0), status.get("reason", ""), status.get("message", ""))
                yield event["type"], event["object"]

    async def read_log(self, pods: Resource, name: str, *, container: str, limit: int, seconds: float) -> bytes:
        """The log's first `limit` bytes."""
        query = {"container": container, "limitBytes": limit}
        log = bytearray()
        async with self._transport.stream("GET", pods.path(name, "log"), query=query, seconds=seconds) as response:
            while len(log) < limit and (chunk := await response.content.read(limit - len(log))):
                log += chunk
        return bytes(log)

    async def create(self, resource: Resource, body: Json) -> Json:
        return await self._call("POST", resource.path(), query=self._validation(resource), body=body)

    async def create_if_absent(self, resource: Resource, body: Json) -> Json:
        """The new object, or the one that already has its name. The caller checks whose that is."""
        try:
            return await self.create(resource, body)
        except ApiError as error:
            if error.reason == "AlreadyExists" and (existing := await self.get(resource, body["metadata"]["name"])):
                return existing
            raise

    async def replace(
        self, resource: Resource, body: Json, subresource: str = "", *, metadata_only: bool = False
    ) -> Json:
        """Fails with 409 unless the body has the current resourceVersion. `metadata_only` is of the answer."""
        headers = {"Accept": _METADATA.format("")} if metadata_only else {}
        path = resource.path(body["metadata"]["name"], subresource)
        return await self._call("PUT", path, query=self._validation(resource), body=body, headers=headers)

    async def patch(self, resource: Resource, name: str, patch: Json | list[Json], subresource: str = "") -> Json:
        """A merge patch, or a JSON patch if given a list."""
        headers = {"Content-Type": f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"}
        path = resource.path(name, subresource)
        return await self._call("PATCH", path, query=self._validation(resource), body=patch, headers=headers)

    async def apply(self, resource: Resource, body: Json, *, field_manager: str) -> Json:
        """Server-side apply, which creates a missing object, and takes the body's fields from whoever owns them."""
        query = {"fieldManager": field_manager, "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        path = resource.path(body["metadata"]["name"])
        return await self._call("PATCH", path, query=query, body=body, headers=headers)

    async def delete(self, resource: Resource, name: str, *, uid: str = "", options: Json | None = None) -> None:
        """Dependents go too. It is no error if the object is gone, or if the name has passed to another UID."""
        body = {"propagationPolicy": "Background", "preconditions": {"uid": uid} if uid else {}, **(options or {})}
        try:
            await self._call("DELETE", resource.path(name), body=body)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    async def some_deletable(self, resource: Resource, *, labels: str, fields: str = "") -> list[Json]:
        """The metadata of a page of matching objects that are not being deleted already."""
        async for page in self.pages(resource, labels=labels, fields=fields, metadata_only=True):
            # One that waits for somebody's finalizer would keep the caller coming back for ever.
            if found := [item["metadata"] for item in page["items"] if "deletionTimestamp" not in item["metadata"]]:
                return found
        return []

    async def delete_some(self, resource: Resource, *, labels: str, fields: str = "") -> bool:
        """Delete a page of matching objects, and say if there were any. With none, nothing is written."""
        if not await self.some_deletable(resource, labels=labels, fields=fields):
            return False
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": _PAGE}
        self._require_permission_to_write()
        async with self._transport.stream(
            "DELETE", resource.path(), query=query, body={"propagationPolicy": "Background"}, seconds=REQUEST_SECONDS
        ) as response:
            # The answer is every deleted object.
            while await response.content.readany():
                pass
        return True

    async def _call(self, method: str, path: str, decode: Callable[[bytes], Json] = json.loads, **request: Any) -> Json:
        if not (is_read := method == "GET"):
            self._require_permission_to_write()
        # Completing a run takes many reads, and one 500 would waste them all.
        stream = self._transport.stream(method, path, seconds=REQUEST_SECONDS, repeats_after_500=is_read, **request)
        async with stream as response:
            return decode(await response.read())

    def _validation(self, resource: Resource) -> Json:
        return {"fieldValidation": "Strict"} if resource.api_version.partition("/")[0] in self.strict_groups else {}

    def _require_permission_to_write(self) -> None:
        if not self.may_write():
            raise ApiError(0, "NotLeader", "this process no longer holds the Lease")


@asynccontextmanager
async def connect(credentials: Credentials) -> AsyncIterator[Client]:
    """A client with a connection pool of its own. Raises CredentialsError."""
    transport = Transport(credentials, await credentials(), f"compliance-operator/{__version__}")
    try:
        yield Client(transport)
    finally:
        await transport.close()
