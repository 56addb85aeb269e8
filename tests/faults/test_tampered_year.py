"""Every way of tampering, on every run of the year."""

import pytest

from tests.cli.test_a_year import TAMPERINGS, assert_reported, year  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("tamper", TAMPERINGS)
async def test_it_is_reported_whichever_run_it_is(year, tamper):  # noqa: F811
    await assert_reported(year, [(number, tamper) for number in range(len(year[1]))])
