import asyncio
import inspect
import time

# Far more than anything needs, so that a busy machine fails no test.
PATIENCE_SECONDS = 120
_last_setback = 0.0


def wait_anew():
    """After a setback that the test itself caused, such as a crash, every wait counts from now."""
    global _last_setback
    _last_setback = time.monotonic()


async def eventually(check, seconds=PATIENCE_SECONDS):
    """Call `check` until it returns something true, and return that."""
    began = time.monotonic()
    while True:
        outcome = check()
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if outcome:
            return outcome
        assert time.monotonic() < max(began, _last_setback) + seconds, f"{check.__qualname__} never held"
        await asyncio.sleep(0.1)
