"""A period's page in a browser."""

import subprocess

from tests.cli.test_periods import GOOD, dates
from tests.cluster.operator import PROGRAM
from tests.core.report.runs import cis, long_name
from tests.core.report.test_browser import browser, pytestmark  # noqa: F401
from tests.fixtures.chains import DailyScan


def test_it_fits_a_phone_draws_one_bad_day_of_a_year_and_opens_a_linked_check(browser, tmp_path):  # noqa: F811
    scan, path = DailyScan(tmp_path / "archive"), tmp_path / "period.html"
    for days_ago in (3, 2, 1):
        scan.run(
            days_ago, GOOD | {long_name(1): cis(statuses={"4.2.1": "FAIL"} if days_ago == 2 else {}, all_pass=True)}
        )
    subprocess.run(
        [PROGRAM, "period", "weekly", "--archive=archive", *dates(365, 0), "-o", path], cwd=tmp_path, check=True
    )
    page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
    page.goto(path.as_uri())
    check, control = (page.locator(f"{part} .row:has(.tag.s-failed)").first for part in ("#checks", "#by-control"))
    assert not check.locator("table").is_visible()

    control.locator("summary").click()
    control.get_by_role("link", name="4.2.1", exact=True).click()

    assert check.get_by_text("fixed after 1 day").is_visible()
    assert check.locator("path.s-failed").bounding_box()["width"] >= 1
    assert 0 <= check.bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") == 390
