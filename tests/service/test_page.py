"""The page, in headless Chromium."""

import time

import pytest

from browsing import assert_whole, both_sizes, click, enter, expect
from facetrail.core.geometry import Box
from facetrail.service.cameras.static_faces import Spot
from servers import RTSP_PASSWORD, USER, shows_password, wait_for
from serving import AWKWARD, report
from sites import again

pytest_plugins = ["servers"]
pytestmark = pytest.mark.slow


@both_sizes
def test_sign_in_name_a_stranger_correct_a_name_and_undo(site, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site.url)
    page.get_by_label("Token").fill("not-the-token")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Token")).to_be_empty()
    expect(page.get_by_text("That token is not the right one.")).to_be_visible()
    page.get_by_label("Token").fill(site.token)
    page.keyboard.press("Enter")

    expect(page.locator(".camera b")).to_have_text([AWKWARD, "Yard"])
    expect(page.get_by_text("refuses the connection")).to_be_visible()
    expect(page.locator(".camera img").first).to_have_js_property("naturalWidth", 320)
    expect(page.get_by_role("contentinfo")).to_contain_text(site.service.recogniser.models.name)
    names = page.locator(".sighting b")
    expect(names).to_have_text(["Unknown", "ORL 8"])

    page.get_by_role("button", name="Name…").press("Enter")
    page.keyboard.type(AWKWARD)
    page.keyboard.press("Enter")
    expect(names).to_have_text([AWKWARD, "ORL 8"])
    click(page, "Correct…")
    click(page, "Someone unknown")
    expect(names).to_have_text([AWKWARD, "Unknown"])
    assert site.gallery.person("ORL 8").corrections == 1
    in_the_way = page.get_by_role("dialog").get_by_alt_text("A photo of ORL 8")
    expect(in_the_way).not_to_have_js_property("naturalWidth", 0)
    page.keyboard.press("Enter")  # it cancels, and removes no photo
    expect(in_the_way).to_have_count(0)
    click(page, "Undo")
    expect(names).to_have_text([AWKWARD, "ORL 8"])
    assert_whole(page)

    page.get_by_role("link", name="History", exact=True).click()
    page.get_by_label("Person").select_option(label=AWKWARD)
    expect(names).to_have_text([AWKWARD])
    page.reload()
    expect(page.get_by_label("Person")).to_have_value(f"={AWKWARD}")
    expect(names).to_have_text([AWKWARD])
    assert_whole(page)
    assert (site.gallery.person(AWKWARD).photos, site.gallery.person("ORL 8").corrections) == (1, 0)
    assert page.title() == "facetrail"
    assert all(url.removeprefix("blob:").startswith(f"{site.url}/") for url in requests)


def test_the_history_has_no_end_and_nothing_in_it_moves(site, page, doorbell_reports):
    again(site, doorbell_reports, *range(1, 160))
    enter(page, site, "history")
    cards = page.locator(".sighting")
    for shown in range(42, 320, 42):
        expect(cards).to_have_count(shown)
        page.get_by_role("link", name="Show older").click()
    expect(cards).to_have_count(320)
    expect(page.get_by_role("link", name="Show older")).to_be_hidden()

    cards.first.hover()
    first, place = cards.first.get_by_role("link").get_attribute("href"), cards.first.bounding_box()
    site.service.recorder.add(report("appeared", "new", time=time.time()))
    site.service.retention.problem = "a problem"
    expect(page.get_by_role("button", name="2 problems")).to_be_visible()
    expect(page.get_by_role("button", name="Show 1 new one")).to_be_visible()
    expect(cards.first.get_by_role("link")).to_have_attribute("href", first)
    assert cards.first.bounding_box() == place
    click(page, "Show 1 new one")
    expect(cards.first).to_contain_text("No picture")

    page.get_by_label("To", exact=True).fill(
        time.strftime("%Y-%m-%dT%H:%M", time.localtime(time.time() - 157.5 * 3600))
    )
    click(page, "Apply")
    expect(cards).to_have_count(4)
    page.get_by_label("Camera").select_option(label="Yard")
    expect(cards).to_have_count(0)


def test_a_picture_that_fails_at_first_is_fetched_again(site, page):
    page.route("**/api/sightings/1/picture", lambda route: route.fulfill(status=429), times=1)
    enter(page, site, "history")
    expect(page.locator(".sighting img")).to_have_count(2)


@both_sizes
def test_people_are_added_renamed_merged_and_forgotten(site, page, samples):
    enter(page, site, "people")
    click(page, "Add a person…")
    page.get_by_role("combobox", name="Name").fill("Grace")
    page.get_by_label("Photos").set_input_files([samples / "people/Grace Hopper/1.jpg", __file__])
    click(page, "Add")
    expect(page.get_by_role("status")).to_contain_text("test_page.py")
    expect(page.locator(".sighting b")).to_have_text(["Grace", "ORL 8"])
    expect(page.locator(".sighting").last).to_contain_text("door")
    assert_whole(page)
    page.get_by_role("link", name="Grace").click()
    expect(page.locator(".sighting")).to_contain_text(["1.jpg"])
    click(page, "Rename…")
    page.get_by_label("Name", exact=True).fill("orl 8")
    click(page, "Rename")
    expect(page.get_by_role("dialog")).to_contain_text("already enrolled")
    page.get_by_label("Name", exact=True).fill(AWKWARD)
    click(page, "Rename")
    expect(page.get_by_role("heading", name=AWKWARD, exact=True)).to_be_visible()
    assert_whole(page)

    photos = site.gallery.person("ORL 8").photos
    click(page, "Merge…")
    page.get_by_role("radio", name="ORL 8").check()
    click(page, "Merge")
    expect(page.locator(".sighting")).to_have_count(photos + 1)
    click(page, "Remove…")
    click(page, "Remove")
    expect(page.locator(".sighting")).to_have_count(photos)
    click(page, "Forget…")
    click(page, "Forget")
    expect(page.get_by_role("heading", name="People")).to_be_visible()
    assert site.gallery.people() == []


@both_sizes
def test_a_camera_is_added_zoned_and_its_clip_played(run_service, rtsp_server, doorbell, page):
    rtsp_server.publish(doorbell)
    site = run_service()
    enter(page, site, "cameras")
    click(page, "Add a camera…")
    typed = {"Name": "Door", "Address": "/dev/video0", "Username": USER, "Password": RTSP_PASSWORD}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    click(page, "Test")
    expect(page.get_by_role("dialog")).to_contain_text("only in the configuration file")
    page.get_by_label("Address", exact=True).fill(f"rtsp://127.0.0.1:{rtsp_server.port}/door")
    wait_for(lambda: "path door" in (rtsp_server.folder / "log.txt").read_text())
    click(page, "Test")
    expect(page.get_by_role("dialog").get_by_role("img")).to_be_visible()
    click(page, "Add")

    expect(page.locator(".zones img")).to_be_visible()
    box = page.locator(".zones").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.1 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + 0.9 * box["height"], steps=3)
    page.mouse.up()
    page.get_by_label("Corner 1 of ignored zone 1").press("Shift+ArrowLeft")
    page.get_by_label("Smallest face").fill("30")
    page.get_by_label("Keep a clip").check()
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert_whole(page)
    config = site.service.cameras[0].config
    assert sum(config.ignore[0], ()) == pytest.approx(
        (0.55, 0.1, 1, 0.1, 1, 0.9, 0.6, 0.9), abs=0.01
    )
    assert config.min_face == 30 and not shows_password(page.content())

    sighting = wait_for(lambda: clip_of(site, rtsp_server, doorbell))
    page.goto(f"{site.url}/#/sightings/{sighting}")
    expect(page.locator(".scene img")).to_have_js_property("naturalWidth", 640)
    click(page, "Play the clip")
    wait_for(lambda: page.locator("video").evaluate("video => video.currentTime") > 0.3)
    assert_whole(page)


LEFT, RIGHT = ([[x, 0.1], [x + 0.25, 0.1], [x + 0.25, 0.5], [x, 0.5]] for x in (0.125, 0.625))


@pytest.fixture
def hall_site(run_service, hall):
    site = run_service(cameras=[{"source": str(hall), "loop": True, "ignore": [LEFT]}])
    site.camera = lambda: site.client.get("/api/cameras/hall").json()
    site.patch = lambda **keys: site.client.patch("/api/cameras/hall", json=keys).raise_for_status()
    wait_for(
        lambda: (
            site.service.cameras[0].analysed and site.service.cameras[0].figures.static_faces == ()
        )
    )
    return site


def open_hall(page, site, *, stale=False):
    """A stale page hears no more news of the camera."""
    enter(page, site, "cameras/hall")
    expect(page.locator(".zones img")).to_be_visible()
    if stale:
        page.route(
            "**/api/cameras/hall",
            lambda route: route.abort() if route.request.method == "GET" else route.continue_(),
        )


def save(page):
    with page.expect_response(lambda response: response.request.method == "PATCH") as answer:
        click(page, "Save")
    assert answer.value.ok


def swipe(page, start, end):
    """A real touch, between two points in shares of the picture. The browser may scroll by it."""
    page.evaluate("scrollTo(0, 0)")
    box, session = page.locator(".zones").bounding_box(), page.context.new_cdp_session(page)
    for step in range(11):
        x, y = (a + (b - a) * step / 10 for a, b in zip(start, end, strict=True))
        point = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_timeout(200)  # so that it is no fling
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@both_sizes
@pytest.mark.parametrize("stale", [False, True])
def test_saving_undoes_nothing_that_another_device_has_saved(hall_site, page, stale):
    open_hall(page, hall_site, stale=stale)
    click(page, "Add a zone")
    hall_site.patch(ignore=[RIGHT], watch=[LEFT], clips=True)
    page.get_by_label("Smallest face").fill("50")
    if not stale:
        expect(page.get_by_label("Keep a clip")).to_be_checked()
    save(page)
    expect(page.locator(".zones polygon")).to_have_count(3)
    expect(page.get_by_label("Keep a clip")).to_be_checked()
    now = hall_site.camera()
    assert (now["ignore"][0], len(now["ignore"]), now["watch"]) == (RIGHT, 2, [LEFT])
    assert (now["min_face"], now["clips"]) == (50, True)

    hall_site.patch(min_face=60)
    page.get_by_label("Corner 1 of watched zone").press("Shift+ArrowLeft")
    page.get_by_label("Corner 1 of ignored zone 1").press("Delete")
    save(page)
    now = hall_site.camera()
    assert (now["ignore"], now["watch"]) == ([RIGHT], [[[0.075, 0.1], *LEFT[1:]]])
    assert now["min_face"] == 60
    assert_whole(page)


@both_sizes
def test_ignoring_a_posters_place_loses_no_zone_saved_or_not(hall_site, page):
    hall_site.service.cameras[0].static_faces = (
        Spot(Box(0.45, 0.8, 0.1, 0.1), (0.0,) * 144, True),
    )
    open_hall(page, hall_site, stale=True)
    hall_site.patch(ignore=[LEFT, RIGHT])
    click(page, "Add a zone")
    click(page, "Ignore that place")
    expect(page.get_by_role("button", name="Ignore that place")).to_be_hidden()
    assert hall_site.camera()["ignore"][:2] == [LEFT, RIGHT]
    save(page)
    assert len(hall_site.camera()["ignore"]) == 4


@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_a_swipe_scrolls_and_a_finger_draws_only_when_told_to(hall_site, page):
    page.set_viewport_size({"width": 360, "height": 560})
    open_hall(page, hall_site)
    for start, end in ((0.6, 0.9), (0.7, 0.1)), (LEFT[2], (0.4, 0)):
        swipe(page, start, end)
        wait_for(lambda: page.evaluate("scrollY"))
    swipe(page, (0.9, 0.7), (0.5, 0.6))
    save(page)
    assert hall_site.camera()["ignore"] == [LEFT]

    click(page, "Draw a zone")
    swipe(page, RIGHT[0], RIGHT[2])
    swipe(page, (0.6, 0.9), (0.7, 0.6))
    page.evaluate("scrollTo(0, 0)")
    page.locator(".zones polygon").first.tap()
    swipe(page, LEFT[2], (0.4, 0.9))
    save(page)
    moved, drawn = hall_site.camera()["ignore"]
    assert moved[2] == pytest.approx([0.4, 0.9], abs=0.01)
    assert drawn == [pytest.approx(corner, abs=0.01) for corner in RIGHT]


def clip_of(site, rtsp_server, doorbell):
    """The looping visitor leaves when the stream is cut."""
    visit = wait_for(
        lambda: next((s for s in site.client.get("/api/sightings").json() if s["present"]), None)
    )
    analysed = site.service.cameras[0].analysed
    wait_for(lambda: site.service.cameras[0].analysed > analysed + 12)
    rtsp_server.unpublish()
    site.event("left", visit=visit["visit"])
    if "clip" in site.client.get(f"/api/sightings/{visit['id']}").json()["has"]:
        return visit["id"]
    return rtsp_server.publish(doorbell)  # that one began before clips were turned on


def test_signing_out_clears_every_tab_and_a_silent_service_shows_nothing(site, page):
    enter(page, site, "history?person=ORL+8")
    other = page.context.new_page()
    other.goto(f"{site.url}/#/people")
    expect(other.locator(".sighting img")).to_have_count(1)
    page.context.route("**/api/**", lambda _: None)  # no request is ever answered
    expect(page.get_by_role("button", name="Not answering")).to_be_visible()
    click(page, "Sign out")
    for tab in page, other:
        expect(tab.get_by_label("Token")).to_be_visible()
        assert "ORL" not in tab.content() + tab.url and not tab.locator("img").count()
        assert tab.evaluate("localStorage.length") == 0
    page.context.unroute_all()
    site.stop()
    page.get_by_label("Token").fill("any-token")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The service does not answer.")).to_be_visible()
    expect(page.locator("main")).to_be_empty()


def test_another_site_can_do_nothing_while_the_user_is_signed_in(site, page, receiver):
    page.goto(f"{site.url}/#token={site.token}")
    expect(page.locator(".sighting b")).to_have_count(2)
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


@both_sizes
def test_a_returning_stranger_is_named_in_one_step(site, page, doorbell_reports):
    again(site, doorbell_reports, 1, 2)
    wait_for(lambda: site.client.get("/api/visitors").json())
    enter(page, site, "review")
    expect(page.locator(".visitor")).to_contain_text(["seen 3 times"])
    assert_whole(page)
    click(page, "Name…")
    expect(page.get_by_role("checkbox")).to_have_count(3)
    page.get_by_role("checkbox").last.uncheck()
    page.get_by_role("combobox", name="Name").fill("Courier")
    page.keyboard.press("Enter")
    expect(page.locator(".visitor")).to_have_count(0)
    assert len(list(site.service.sightings.find(person="Courier"))) == 2
    page.reload()
    page.get_by_role("listitem").filter(has_text="Courier").get_by_role("button").click()
    expect(page.locator(".visitor")).to_have_count(1)
    assert site.gallery.person("Courier") is None
