"""A scan's life ends the same, wherever the operator is killed."""

from functools import partial

import pytest

from tests.cluster.configured import IN_A_FOLDER, flags_for
from tests.faults.crash_points import CrashDriver
from tests.faults.lives import LIVES, Usual
from tests.faults.signatures import signing_flag


@pytest.fixture
def driver_of(cluster, proxy, start):
    async def driver_of(life):
        settings = {"images": {"builtin": "operator.test/image:1"}}
        restart = partial(start, signing_flag(cluster), scan_job=settings, wait=False)
        if life.has_archive:
            restart = partial(start, *await flags_for(cluster, {"archive": IN_A_FOLDER}), wait=False)
        return CrashDriver(proxy, life(cluster).life(), restart)

    return driver_of


async def test_a_seeded_sample_of_crash_points(driver_of):
    assert await (await driver_of(Usual)).run(sample=3, seed=1) == 3


@pytest.mark.slow
@pytest.mark.parametrize("life", LIVES)
async def test_every_crash_point(driver_of, life, record_property):
    driver = await driver_of(life)

    record_property("crash_points", await driver.run())
    record_property("lives", driver.lives)
    print(*driver.points, sep="\n")

    assert sorted(driver.hit) == sorted(driver.points)
    if life is Usual:
        assert {point.step for point in driver.points} == {"create", "trigger", "evict"}
