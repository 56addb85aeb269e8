import asyncio

from compliance_operator.runtime.backoff import Backoff
from compliance_operator.runtime.workqueue import WorkQueue


async def test_keys_come_out_in_order_and_once():
    queue = WorkQueue()
    for key in "abacb":
        queue.add(key)

    assert [await queue.get() for _ in range(len(queue))] == ["a", "b", "c"]


async def test_a_key_added_while_in_work_waits_for_done_and_is_not_lost():
    queue = WorkQueue()
    queue.add("a")
    await queue.get()

    queue.add("a")
    assert len(queue) == 0
    queue.done("a")

    assert (await queue.get(), len(queue)) == ("a", 0)


async def test_only_the_earliest_delay_counts():
    queue = WorkQueue()
    for seconds in (3600, 0.01, 3600):
        queue.add_after("a", seconds)
    assert len(queue) == 0

    assert await asyncio.wait_for(queue.get(), 60) == "a"


async def test_one_keys_failures_delay_no_other_and_forget_starts_over():
    asked = []

    class Recorded(Backoff):
        def after(self, failures):
            asked.append(failures)
            return 3600

    queue = WorkQueue(backoff=Recorded(1, 1))
    for key in "aaab":
        queue.retry(key)
    queue.forget("a")
    queue.retry("a")

    assert (asked, len(queue)) == ([1, 2, 3, 1, 1], 0)


async def test_a_resting_key_holds_up_no_other():
    queue = WorkQueue(min_interval=3600)
    queue.add("busy")
    queue.done(await queue.get())

    queue.add("busy")
    queue.add("quiet")

    assert (await queue.get(), len(queue)) == ("quiet", 0)


def test_backoff_doubles_up_to_its_limit_with_jitter():
    backoff = Backoff(first=1, longest=30)

    for failures, most in ((1, 1), (3, 4), (10_000, 30)):
        waits = {backoff.after(failures) for _ in range(20)}
        assert len(waits) > 1
        assert all(0.75 * most <= wait <= most for wait in waits)
