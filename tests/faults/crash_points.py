"""Kill a controller before and after each write of a recorded life, and require the same states. For any controller.

One life takes many crashes. Some writes are not made again after a crash, such as an Event that follows a status,
so lives are repeated until every point has been hit.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from tests.cluster.waiting import eventually, wait_anew

_MAX_LIVES_WITH_NO_HIT = 3


class Point(NamedTuple):
    step: str
    write: str
    occurrence: int
    side: str  # "before" the API server has the write, or "after" it but before the controller has the answer


@dataclass(frozen=True)
class Life:
    # In order. Each acts, and waits for the outcome. The last leaves the cluster ready for the first.
    steps: Mapping[str, Callable[[], Awaitable[Any]]]
    # What must be the same after each step, crashes or none. It holds no times, UIDs or random names.
    state: Callable[[], Awaitable[Any]]
    # Tells a write from others to its resource, in the same words in every life. Writes that it does not are numbered.
    detail: Callable[[Any], str] = lambda call: call.name
    # Writes whose number depends on timing, such as progress reports. Those with one detail are one write.
    is_periodic: Callable[[Any], bool] = lambda call: False
    # False for the points that another life has, and that would only cost time here.
    is_its_own: Callable[[Point], bool] = lambda point: True


class CrashDriver:
    def __init__(self, proxy, life, start):
        """`await start()` starts the controller behind the proxy, and returns it without waiting for it to be ready."""
        self.points = []  # of the recorded life
        self.hit = []
        self.lives = 0
        self._proxy, self._life, self._start = proxy, life, start
        self._controller = None
        self._incarnation = 0
        self._pending = set()
        self._step = ""
        self._applied = Counter()
        # One write at a time, so that a crash falls exactly between two.
        self._turn = asyncio.Lock()

    async def run(self, *, sample=None, seed=0):
        """Record a life, then hit all its points, or a seeded sample of them. Returns the number hit."""
        with self._proxy.applying(self._intercept):
            self._controller = await self._start()
            expected = await self._record()
            assert self.points, "the recorded life made no write"
            self._pending = set(random.Random(seed).sample(sorted(self.points), sample) if sample else self.points)
            lives_with_no_hit = 0
            while self._pending:
                assert lives_with_no_hit < _MAX_LIVES_WITH_NO_HIT, f"never reached: {sorted(self._pending)}"
                hit_before = len(self.hit)
                await self._relive(expected)
                lives_with_no_hit += len(self.hit) == hit_before
        return len(self.hit)

    async def _record(self):
        states = {}
        for step in self._life.steps:
            await self._take(step)
            states[step] = await self._life.state()
            writes = [(write, n + 1) for write, count in self._applied.items() for n in range(count)]
            points = (Point(step, *write, side) for write in writes for side in ("before", "after"))
            self.points += filter(self._life.is_its_own, points)
        return states

    async def _relive(self, expected):
        self.lives += 1
        hit_before = len(self.hit)
        for step, state in expected.items():
            await self._take(step)

            async def is_as_recorded(state=state):
                return await self._life.state() == state

            # The garbage collector may still be at work.
            with suppress(AssertionError):
                await eventually(is_as_recorded, 30)
            assert await self._life.state() == state, f"after {step}, with crashes at {self.hit[hit_before:]}"

    async def _take(self, step):
        self._step, self._applied = step, Counter()
        await self._life.steps[step]()
        seen = None
        while seen != self._incarnation:
            async with self._turn:
                seen = self._incarnation
            await eventually(self._is_ready)
            await self._proxy.quiet()

    async def _is_ready(self):
        async with self._turn:
            assert self._controller.process.poll() is None, self._controller.log
            return await self._controller.probe("/readyz") == 200

    async def _intercept(self, call, forward):
        if not call.is_write:
            return await forward()
        incarnation = self._incarnation
        async with self._turn:
            if incarnation != self._incarnation:
                return call.hang_up()
            write = f"{call.method} {call.resource} {self._life.detail(call)}".strip()
            occurrence = 1 if self._life.is_periodic(call) else self._applied[write] + 1
            if await self._crash_at(Point(self._step, write, occurrence, "before")):
                return call.hang_up()
            response = await forward()
            if call.was_applied:
                self._applied[write] = occurrence
                if await self._crash_at(Point(self._step, write, occurrence, "after")):
                    return call.hang_up()
            return response

    async def _crash_at(self, point):
        if point not in self._pending:
            return False
        assert self._controller.process.poll() is None, self._controller.log
        self._controller.kill()
        wait_anew()
        self._pending.remove(point)
        self.hit.append(point)
        # What the dead process had already sent must not pass for the new one's.
        await asyncio.sleep(0.1)
        self._incarnation += 1
        self._controller = await self._start()
        return True
