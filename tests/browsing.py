"""What the tests of the page share."""

import pytest

from servers import wait_for

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=60_000)

both_sizes = pytest.mark.parametrize("page", ["desktop", "phone"], indirect=True)


def enter(page, site, view=""):
    page.goto(f"{site.url}/#token={site.token}")
    expect(page.get_by_role("heading", name="Latest sightings")).to_be_visible()
    page.goto(f"{site.url}/#/{view}")
    if view:
        expect(page.get_by_role("heading", name="Latest sightings")).to_have_count(0)


def click(page, name):
    """In the dialog, if one is open. One that is being sent is waited for, as it may close."""
    within = page.locator("dialog[open] form:not([aria-busy=true]), body:not(:has(dialog[open]))")
    button(within, name).last.click()


def assert_whole(page):
    """It fits the screen's width, and every picture in view has arrived."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    wait_for(
        lambda: page.evaluate(
            """[...document.querySelectorAll(".picture.face")].every((frame) =>
                frame.getBoundingClientRect().top > innerHeight || frame.querySelector("img"))"""
        )
    )


_IN_VIEW = """(element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const points = [[x, top + 2], [x, bottom - 2], [left + 2, y], [right - 2, y], [x, y]];
    const shows = (point) => element.contains(document.elementFromPoint(...point));
    return right > left && bottom > top && points.every(shows);
}"""


def in_view(*locators):
    """Wait until each is whole on the screen, neither cut off nor covered, with no scrolling."""
    for locator in locators:
        expect(locator).to_be_visible()
        wait_for(lambda locator=locator: locator.evaluate(_IN_VIEW), 60)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)
