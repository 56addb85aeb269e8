import asyncio
import inspect
import time

# Far more than anything needs, so that a busy machine fails no test.
PATIENCE_SECONDS = 120


async def eventually(check, seconds=PATIENCE_SECONDS):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        outcome = check()
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if outcome:
            return outcome
        assert time.monotonic() < deadline, f"{check.__qualname__} never held"
        await asyncio.sleep(0.1)
