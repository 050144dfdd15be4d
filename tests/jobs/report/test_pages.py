"""The pages in a real browser, with the network off."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.jobs.command_line import QUICK, musigain
from tests.jobs.tracks import AWKWARD, MAPPING, save, tracks

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.system, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture(scope="module")
def visit():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def checked(file):
            page, faults = browser.new_context(offline=True).new_page(), []
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "request",
                lambda request: request.url == file.as_uri() or faults.append(request.url),
            )
            page.goto(file.as_uri())
            assert not faults
            assert "MUSIGAIN" in page.title()  # which a name's script would have changed
            assert page.evaluate(
                "document.images.length && [...document.images].every(i => i.naturalWidth)"
            )
            return page

        yield checked


def test_a_runs_page_can_be_searched_and_shows_names_as_text(visit, trained):
    page = visit(trained / "report.html")
    assert page.locator("h2").all_inner_texts() == [
        "Ranking",
        "The leaders",
        "Links to check",
        "Accuracy",
        "Training",
        "Inside the network",
        "Time",
    ]
    rows = page.locator("#part1 tbody tr:visible")
    assert rows.first.locator("td").all_inner_texts()[:3] == ["1", "1", AWKWARD[1]]
    page.get_by_role("searchbox").fill("bjork")
    assert [row.locator("td").nth(2).inner_text() for row in rows.all()] == [AWKWARD[3]]


def test_a_nights_page_opens_with_what_moved(visit, trained, tmp_path):
    for rows in (tracks()[:-1], tracks()):
        musigain(
            "rescore",
            save(rows, tmp_path / "t.csv"),
            "--model",
            trained,
            "--out",
            tmp_path / "store",
        )
    page = visit(max(tmp_path.glob("store/2*")) / "report.html")
    assert page.locator("h3").first.inner_text().startswith("Entered the top 5%")
    assert page.locator("#part1 td").first.inner_text() == AWKWARD[1]


def test_a_comparisons_page(visit, tmp_path):
    options = "--target", "artist", "--set", MAPPING, "--against", "degree", "--seeds", 1, *QUICK
    musigain("compare", save(tracks(), tmp_path / "t.csv"), *options, "--out", tmp_path / "out")
    page = visit(tmp_path / "out/report.html")
    assert page.locator("td:first-child").all_inner_texts() == ["MUSIGAIN", "degree"]
