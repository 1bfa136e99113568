"""The page, in headless Chromium."""

from dataclasses import replace

import pytest

from facetrail.service.journal import Journal
from servers import program
from serving import AWKWARD

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=60_000)

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def test_sign_in_name_a_stranger_and_correct_a_name(site, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(site.url)
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_empty()
    expect(page.get_by_text("That token is not the right one.")).to_be_visible()
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")

    expect(page.locator("#cameras b")).to_have_text([AWKWARD, "Yard"])
    expect(page.get_by_text("refuses the connection")).to_be_visible()
    expect(page.locator("#cameras img").first).to_have_js_property("naturalWidth", 320)
    names = page.locator("#sightings b")
    expect(names).to_have_text(["Unknown", "ORL 8"])

    page.get_by_role("button", name="Name…").click()
    page.get_by_role("combobox", name="Name").fill(AWKWARD)
    page.keyboard.press("Enter")
    expect(names).to_have_text([AWKWARD, "ORL 8"])
    page.get_by_role("button", name="Correct…").last.click()
    page.get_by_role("button", name="Someone unknown").click()
    expect(names).to_have_text([AWKWARD, "Unknown"])
    page.get_by_label("Whose sightings").select_option(label=AWKWARD)
    expect(names).to_have_text([AWKWARD])

    assert site.gallery.person(AWKWARD).photos == 1
    assert site.gallery.person("ORL 8").corrections == 1
    assert (page.title(), errors) == ("facetrail", [])
    assert all(url.removeprefix("blob:").startswith(f"{site.url}/") for url in requests)


def test_another_site_can_do_nothing_while_the_user_is_signed_in(site, page, receiver):
    page.goto(f"{site.url}/#token={site.token}")
    expect(page.locator("#sightings b")).to_have_count(2)
    assert site.token not in page.url

    page.goto(receiver.url)
    outcomes = page.evaluate(
        """async (url) => {
            const outcome = (promise) => promise.then(() => "worked", () => "blocked");
            const image = Object.assign(new Image(), { src: `${url}/api/sightings/1/picture` });
            const frame = Object.assign(document.createElement("iframe"), { src: url });
            await new Promise((done) => { frame.onload = done; document.body.append(frame); });
            const credentials = "include";
            return Promise.all([
                fetch(`${url}/api/people`, { credentials }),
                fetch(`${url}/api/people/1`, { method: "DELETE", credentials }),
                image.decode(),
            ].map(outcome));
        }""",
        site.url,
    )
    assert outcomes == ["blocked"] * 3
    assert page.frames[1].locator("#sign-in").count() == 0
    assert site.gallery.person("ORL 8")


def test_a_returning_stranger_is_named_in_one_step(site, page, doorbell_reports):
    for again in ("second", "third"):
        reports = []
        for report in doorbell_reports:
            visit = replace(report.news.visit, id=report.news.visit.id + again)
            epoch = report.epoch - 100 * len(again)
            reports.append(replace(report, news=replace(report.news, visit=visit), epoch=epoch))
        Journal(site.gallery.database, {}, True).write(reports)
    page.goto(f"{site.url}/#token={site.token}")
    expect(page.locator("#visitors .where")).to_have_text(["seen 3 times"])
    page.get_by_role("button", name="Name all…").click()
    expect(page.get_by_role("checkbox")).to_have_count(3)
    page.get_by_role("combobox", name="Name").fill("Courier")
    page.keyboard.press("Enter")
    expect(page.locator("#sightings b")).to_have_text(["Courier", "ORL 8"] * 3)
    expect(page.get_by_text("Returning strangers")).to_be_hidden()
