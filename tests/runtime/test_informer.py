"""Against the real API server. Broken and silent watches are in tests/faults."""

import asyncio
import json
import secrets
from contextlib import asynccontextmanager

import pytest

from compliance_operator.runtime.informer import Informer, WatchTiming
from compliance_operator.runtime.resources import CONFIG_MAPS, NAMESPACES
from compliance_operator.runtime.supervision import cancel_all
from tests.cluster.waiting import eventually


class Watched:
    """ConfigMaps in a namespace of their own, of which only the key `kept` is cached."""

    def __init__(self, api, namespace):
        self.api, self.maps, self.changes = api, CONFIG_MAPS.within(namespace), []
        self.informer = Informer(
            api,
            self.maps,
            lambda item: item["data"]["kept"],
            lambda old, new: self.changes.append((old, new)),
            timing=WatchTiming(),
            index=lambda value: value[0],
            page_size=2,
        )

    async def create(self, name, value):
        return await self.api.create(self.maps, self.maps.new({"name": name}, data={"kept": value}))

    async def change(self, name, **data):
        return await self.api.patch(self.maps, name, {"data": data})

    @asynccontextmanager
    async def running(self):
        task = asyncio.create_task(self.informer.run())
        await self.informer.synced.wait()
        yield
        await cancel_all([task])

    async def caught_up(self):
        name = secrets.token_hex(4)
        await self.create(name, "marker")
        await eventually(lambda: self.informer.get(name))
        self.changes.remove((None, "marker"))


@pytest.fixture
async def watched(api):
    namespace = await api.create(NAMESPACES, NAMESPACES.new({"generateName": "informer-"}))
    return Watched(api, namespace["metadata"]["name"])


async def test_every_page_is_listed_and_only_changes_to_kept_fields_are_reported(watched):
    for number in range(5):
        await watched.create(f"map-{number}", f"a{number}")

    async with watched.running():
        assert sorted(watched.informer.values()) == ["a0", "a1", "a2", "a3", "a4"]
        watched.changes.clear()
        await watched.change("map-0", heartbeat="1")
        await watched.change("map-1", kept="b1")
        await watched.api.delete(watched.maps, "map-2")
        await watched.caught_up()

    assert watched.changes == [("a1", "b1"), ("a2", None)]
    assert (watched.informer.indexed("a"), watched.informer.indexed("b")) == (["a0", "a3", "a4"], ["b1"])


async def test_listing_again_reports_what_vanished_in_between(watched):
    await watched.create("gone", "a")
    await watched.create("stays", "b")
    async with watched.running():
        watched.changes.clear()
    await watched.api.delete(watched.maps, "gone")

    async with watched.running():
        await watched.caught_up()

    assert watched.changes == [("a", None)]


async def test_an_older_event_does_not_undo_a_remembered_write(watched, control_plane):
    async with watched.running():
        # These block the event loop, so the watch cannot deliver anything in between.
        namespace = f"--namespace={watched.maps.namespace}"
        control_plane.kubectl("create", "configmap", "ours", namespace, "--from-literal=kept=old")
        answer = control_plane.kubectl("patch", "configmap", "ours", namespace, '-p={"data":{"kept":"new"}}', "-ojson")
        watched.informer.remember(json.loads(answer))
        await watched.caught_up()

    assert watched.changes == [(None, "new")]


async def test_a_late_answer_does_not_bring_back_a_deleted_object(watched):
    async with watched.running():
        answer = await watched.create("brief", "a")
        await watched.api.delete(watched.maps, "brief")
        await watched.caught_up()

        watched.informer.remember(answer)

    assert watched.informer.get("brief") is None
