"""What a user of the page sees on the screen, on a desktop and a phone. One service serves all."""

import contextlib
import re
import shutil
import threading
import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from browsing import both_sizes, button, click, enter, expect, in_view
from media.cameras import Camera, jpeg
from servers import PASSWORD, USER, free_port, shows_password, wait_for
from serving import AWKWARD, report
from sites import again, start_http, start_site

pytestmark = [pytest.mark.slow, both_sizes]
VISITS = 60  # of ORL 8 and of one stranger, an hour apart
ZONE = [[0.1, 0.1], [0.4, 0.1], [0.4, 0.5], [0.1, 0.5]]


@pytest.fixture(scope="module")
def shared_site(enrolled_folder, cnn_models, doorbell_reports, samples, tmp_path_factory):
    home = shutil.copytree(enrolled_folder, tmp_path_factory.mktemp("site") / "data")
    with contextlib.ExitStack() as stack:
        site = start_site(stack, home, cnn_models)
        again(site, doorbell_reports, *range(VISITS))
        for name in "Grace Hopper", "Eileen Collins":
            photo = (samples / "people" / name / "1.jpg").read_bytes()
            site.client.post("/api/people", params={"name": name}, content=photo).raise_for_status()
        yield site


@pytest.fixture
def site(shared_site):
    """Each test finds it without cameras and without decisions."""
    yield shared_site
    for kind in "cameras", "lessons":
        for each in shared_site.client.get(f"/api/{kind}").json():
            shared_site.client.delete(f"/api/{kind}/{each['id']}").raise_for_status()


@pytest.fixture
def camera():
    with Camera() as camera:
        camera.address = f"http://127.0.0.1:{camera.port}/video"
        yield camera


def add(site, camera, name="Door", **keys):
    table = {"name": name, "source": camera.address, "username": USER, "password": PASSWORD}
    return site.client.post("/api/cameras", json=table | keys).raise_for_status().json()["id"]


def fill(page, **typed):
    for name, text in typed.items():
        page.locator(f"dialog [name={name}]").fill(text)


def alert(page, words):
    return page.get_by_role("alert").filter(has_text=words)


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def test_a_failed_test_shows_its_reason_and_then_the_pause(site, page, camera):
    enter(page, site, "cameras")
    click(page, "Add a camera…")
    fill(page, source=f"http://127.0.0.1:{free_port()}/video", username=USER, password="wrong")
    click(page, "Test")
    in_view(alert(page, "check the port"), button(page, "Test"))

    fill(page, source=camera.address)
    for words in [*["refuses this username and password"] * 3, "not tried again for 30 min"]:
        with page.expect_response("**/test"):
            click(page, "Test")
        in_view(alert(page, words))
    assert len(camera.logins) == 3
    fill(page, password=PASSWORD)
    click(page, "Test")
    in_view(page.get_by_alt_text("What the camera sees"))
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_empty()


def test_a_slow_test_gives_way_to_a_newer_one(site, page, camera):
    released = threading.Event()

    def late():
        released.wait(120)
        yield b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"

    with Camera(http=late, offers=[]) as slow:
        enter(page, site, "cameras")
        click(page, "Add a camera…")
        fill(page, source=f"http://127.0.0.1:{slow.port}/video")
        click(page, "Test")
        in_view(page.get_by_text("Connecting…"))
        wait_for(lambda: slow.requests)
        fill(page, source=camera.address, username=USER, password=PASSWORD)
        expect(page.get_by_text("Connecting…")).to_have_count(0)
        click(page, "Test")
        in_view(shot := page.get_by_alt_text("What the camera sees"))
        released.set()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_empty()
    fill(page, username="another")
    expect(shot).to_have_count(0)


def test_a_camera_is_edited_and_tested_and_its_password_stays_put(site, page, camera):
    camera.files = {"video": jpeg(), "small": jpeg()}
    add(site, camera, "Dor", password="mistyped", ignore=[ZONE])
    answers = []
    page.on("requestfinished", lambda sent: "api/cameras" in sent.url and answers.append(sent))
    enter(page, site, "cameras/dor")
    in_view(page.get_by_text("refuses this username and password"))
    click(page, "Edit or test…")
    expect(page.get_by_label("Address", exact=True)).to_have_value(camera.address)
    fill(page, name="Door", password=PASSWORD, substream=camera.address.replace("video", "small"))
    click(page, "Test")
    in_view(page.get_by_alt_text("What the camera sees"))
    click(page, "Save")
    in_view(page.get_by_role("heading", name="Door"))
    expect(page.get_by_alt_text("What Door sees")).to_be_in_viewport()
    expect(page.locator(".zones polygon")).to_be_in_viewport()

    with Camera() as other:
        moved = f"http://127.0.0.1:{other.port}/video"
        for key in "substream", "source":
            click(page, "Edit or test…")
            expect(page.get_by_label("Password")).to_be_empty()
            fill(page, **{key: moved})
            for action in "Test", "Save":
                with page.expect_response(lambda answer: answer.status == 422):
                    click(page, action)
                in_view(alert(page, "Password: type it again"), page.get_by_label("Password"))
            if key == "substream":
                click(page, "Cancel")
        assert other.connections == 0
        fill(page, password=PASSWORD, substream="")
        click(page, "Save")
        wait_for(lambda: other.logins)
        now = site.client.get("/api/cameras/door").json()
    assert (now["source"], now["substream"], now["ignore"]) == (moved, None, [ZONE])
    said = [each.response().body() for each in answers if "/picture" not in each.url]
    assert said and not shows_password(page.content() + str(said))


def test_open_pages_follow_what_another_device_adds_and_removes(site, page, camera, samples):
    enter(page, site)
    in_view(page.get_by_text("There is no camera yet"))
    add(site, camera)
    in_view(page.get_by_alt_text("What Door sees"))
    site.client.delete("/api/cameras/door")
    in_view(page.get_by_text("There is no camera yet"))
    expect(page.locator(".camera")).to_have_count(0)

    page.goto(f"{site.url}/#/cameras/{add(site, camera)}")
    click(page, "Add a zone")
    site.client.delete("/api/cameras/door")
    in_view(page.get_by_text("Door has been removed"), page.get_by_text("There is no camera yet"))

    go(page, "People")
    in_view(page.get_by_text("Grace Hopper"))
    grace = f"/api/people/{site.gallery.person('Grace Hopper').id}/name"
    for name in "Amazing Grace", "Grace Hopper":
        site.client.put(grace, json={"name": name})
        in_view(page.get_by_text(name))


def test_a_zones_kind_is_changed_and_leaving_asks_first(site, page, camera):
    add(site, camera, ignore=[ZONE])
    enter(page, site, "cameras")
    page.locator(".camera[href='#/cameras/door']").click()
    page.locator(".zones polygon").click()
    page.get_by_label("The chosen zone").select_option("watch")
    expect(page.locator(".zones polygon.watch")).to_be_in_viewport()
    in_view(page.get_by_text("Not saved yet", exact=True), button(page, "Save"))

    question = page.get_by_role("heading", name="Save your changes?")
    for leave in lambda: go(page, "People"), page.go_back, lambda: click(page, "Sign out"):
        leave()
        in_view(question)
        click(page, "Cancel")
        expect(page).to_have_url(f"{site.url}/#/cameras/door")
        in_view(page.get_by_text("Not saved yet", exact=True))
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.evaluate("location.reload()")
    wait_for(lambda: page.wait_for_timeout(10) or asked == ["beforeunload"])

    go(page, "People")
    in_view(question)
    click(page, "Save")
    in_view(page.get_by_role("heading", name="People"))
    now = site.client.get("/api/cameras/door").json()
    assert (now["watch"], now["ignore"]) == ([ZONE], [])

    page.go_back()
    page.get_by_label("Keep a clip").check()
    page.go_back()
    in_view(question)
    click(page, "Discard")
    in_view(page.get_by_role("heading", name="Cameras"))
    assert not site.client.get("/api/cameras/door").json()["clips"]


def test_history_keeps_its_place_and_its_filter(site, page, doorbell_reports):
    enter(page, site, "history?person=ORL+8")
    page.get_by_role("link", name="Show older").click()
    links = page.locator(".sighting > a")
    expect(links.nth(VISITS - 5)).to_be_attached()
    opened, beside = (
        page.locator(f".sighting > a[href='{links.nth(n).get_attribute('href')}']")
        for n in (46, 47)
    )
    opened.evaluate("link => link.scrollIntoView({ block: 'center' })")
    top = opened.bounding_box()["y"]
    opened.click()
    in_view(button(page, "Back"))
    again(site, doorbell_reports, *(time.time() % 1 + n for n in range(3)))  # these push it down
    page.go_back()
    in_view(opened)
    assert opened.bounding_box()["y"] == pytest.approx(top, abs=1)
    page.reload()
    in_view(opened)

    opened.click()
    click(page, "Erase…")
    in_view(page.get_by_role("dialog").get_by_role("img"))
    click(page, "Erase")
    expect(beside).to_be_in_viewport()
    expect(opened).to_have_count(0)
    expect(page.get_by_label("Person")).to_have_value("=ORL 8")


def test_a_period_takes_in_its_last_minute(site, page):
    start = datetime.now().replace(hour=7, minute=24, second=0, microsecond=0).timestamp()
    start -= 5 * 86_400
    for seconds in -4, 30, 59, 60:
        site.service.recorder.add(report("appeared", f"at {seconds}", time=start + seconds))
        site.service.recorder.add(report("left", f"at {seconds}", time=start + seconds))
    site.event("left", visit="at 60")
    enter(page, site, "history")
    minute = datetime.fromtimestamp(start).isoformat(timespec="minutes")
    for label in "From", "To":
        page.get_by_label(label, exact=True).fill(minute)
    click(page, "Apply")
    expect(page.locator(".sighting")).to_have_count(2)
    in_view(*page.locator(".sighting .when").filter(has_text="7:24").all())
    expect(page.get_by_label("To", exact=True)).to_have_value(minute)

    page.get_by_label("From").fill(minute.replace("07:24", "08:00"))
    click(page, "Apply")
    wait_for(lambda: "later than" in page.locator(".faces").get_attribute("data-empty"))
    in_view(page.locator(".faces"))


def test_each_change_that_can_be_undone_has_a_picture_and_says_what_it_did(site, page):
    known, *_ = site.client.get("/api/sightings?person=ORL 8").json()
    site.client.put(f"/api/sightings/{known['id']}/name", json={"name": AWKWARD})
    grace = site.gallery.person("Grace Hopper").id
    site.client.put(f"/api/people/{grace}/name", json={"name": "Eileen Collins", "merge": True})
    enter(page, site, "review")
    rows = page.get_by_role("listitem")
    merged, changed = rows.first, rows.last
    changed.evaluate("row => row.scrollIntoView({ block: 'center' })")
    in_view(
        merged.get_by_text("Merged Grace Hopper into Eileen Collins"),
        merged.get_by_role("img").nth(0),
        merged.get_by_role("img").nth(1),
        changed.get_by_text(f"Changed a sighting from ORL 8 to {AWKWARD}"),
        changed.get_by_text("1 photo enrolled"),
        changed.get_by_role("img"),
    )
    button(merged, "Undo").click()
    expect(rows).to_have_count(1)
    in_view(rows.get_by_role("img"))
    assert site.gallery.person("Grace Hopper")


def test_a_merge_shows_both_faces_and_chooses_nobody_by_itself(site, page):
    enter(page, site, f"people/{site.gallery.person('Grace Hopper').id}")
    click(page, "Merge…")
    box = page.get_by_role("dialog")
    expect(box.locator(".option img")).to_have_count(2)
    in_view(box.get_by_alt_text("Grace Hopper"), *box.locator(".option img").all())
    expect(box.get_by_role("radio", checked=True)).to_have_count(0)
    page.keyboard.press("Enter")
    in_view(alert(page, "Choose the other person first"))

    box.get_by_text("ORL 8").click()
    in_view(box.get_by_alt_text("Grace Hopper"), box.get_by_alt_text("ORL 8"))
    click(page, "Merge")
    in_view(page.get_by_role("heading", name="ORL 8"), button(page, "Undo"))
    assert site.gallery.person("Grace Hopper") is None
    click(page, "Undo")
    wait_for(lambda: site.gallery.person("Grace Hopper"))


def test_a_visitor_with_many_pictures_is_named_without_scrolling(site, page):
    wait_for(lambda: site.client.get("/api/visitors").headers["Facetrail-Grouping"] == "false")
    enter(page, site, "review")
    click(page, "Name…")
    name, boxes = page.get_by_role("combobox", name="Name"), page.get_by_role("checkbox")
    assert boxes.count() >= 40
    in_view(name, button(page, "Save"))
    boxes.last.uncheck()
    in_view(name, button(page, "Save"), boxes.last)
    name.fill("Courier")
    click(page, "Save")
    in_view(page.get_by_role("status").get_by_text("Saved"))
    assert site.gallery.sightings.count("Courier") >= 39


def test_mistakes_are_told_in_the_pages_own_words(site, page, camera):
    add(site, camera, ignore=[[[0.5, 0.5], [0.51, 0.5], [0.5, 0.7]]])
    enter(page, site, "cameras/door")
    page.get_by_label("Corner 2").press("ArrowLeft")
    click(page, "Save")
    in_view(alert(page, "The chosen zone has no area"))
    page.get_by_label("Corner 2").press("ArrowRight")

    click(page, "Edit or test…")
    fill(page, substream="small")
    click(page, "Save")
    in_view(alert(page, re.compile("^Small stream: an address starts with")))
    expect(page.get_by_label("small stream")).to_be_focused()
    click(page, "Cancel")

    for address, words in {
        "sightings/abc": "There is no sighting with such a number.",
        "people/-1": "There is no person with such a number.",
        "history?unknown=maybe": "The filter in this address cannot be read.",
    }.items():
        page.goto(f"{site.url}/#/{address}")
        in_view(page.get_by_text(words), page.get_by_role("link", name="Back to the list"))


def test_nothing_looks_live_once_the_service_has_stopped(site, page, camera):
    add(site, camera)
    site.service.recorder.add(report("appeared", visit := f"here {time.time()}", time=time.time()))
    with contextlib.ExitStack() as stack:
        enter(page, SimpleNamespace(url=start_http(stack, site.service), token=site.token))
        in_view(page.get_by_text("frames a second"))
        expect(page.get_by_text("here now")).to_have_count(1)
        dot = "b => getComputedStyle(b, '::before').backgroundColor"
        green = page.locator(".camera b").evaluate(dot)
        other = page.context.new_page()
        other.goto(f"{page.url}cameras/door")
        in_view(other.get_by_text("frames a second"))
    for tab in page, other:
        in_view(tab.get_by_text("state unknown"), button(tab, "Not answering"))
        expect(tab.get_by_text(re.compile("frames a second|here now"))).to_have_count(0)
    assert page.locator(".camera b").evaluate(dot) != green
    site.service.recorder.add(report("left", visit, time=time.time()))
