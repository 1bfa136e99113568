"""Review's grid: a person's likely faces, through the API and in a browser."""

import time

import pytest

from browsing import both_sizes, button, click, enter, expect, in_view
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.library import suggestions
from facetrail.media.photos import read_photo
from facetrail.storage.sightings import put_sighting
from servers import wait_for
from serving import AWKWARD

pytestmark = pytest.mark.slow
NAMES, EACH = [AWKWARD, "Bo"], 5  # who is enrolled, beside two strangers; sightings of each


@pytest.fixture(scope="module")
def views(face_set, cnn_models):
    detector = make_detector(cnn_models)
    folders = sorted(each for each in face_set("orl").iterdir() if each.is_dir())[:4]
    photos = [map(read_photo, sorted(folder.iterdir())[: EACH + 1]) for folder in folders]
    return [[FaceView.of(one, detector.find_all(one)[0]) for one in each] for each in photos]


@pytest.fixture
def site(run_service, views):
    """Every sighting is unknown. `ids` has those of each of the four people."""
    site, began = run_service(), time.time() - 3600

    def seen(visit, view, start, camera="door"):
        with site.gallery.database.writing() as db:
            return put_sighting(db, visit, camera, (began + start, began + start + 2), None, view)

    site.seen, site.ids = seen, [[] for _ in views]
    for name, own in zip(NAMES, views, strict=False):
        site.gallery.add(name, own[:1])
    for turn in range(1, EACH + 1):
        for who, own in enumerate(views):
            site.ids[who].append(seen(f"{who} {turn}", own[turn], 100 * turn + 10 * who))
    wait_for(lambda: site.service.recogniser.identifier.enrolled == 3)
    site.person = site.gallery.person(AWKWARD).id
    path = f"/api/people/{site.person}"
    site.likely = lambda: {e["id"]: e["log_odds"] for e in site.client.get(f"{path}/likely").json()}
    site.answer = lambda ids, same: site.client.post(
        f"{path}/answers", json={"sightings": ids, "same": same}
    )
    return site


@pytest.fixture
def everyone_offered(monkeypatch):
    monkeypatch.setattr(suggestions, "UNLIKELY", -1e9)


def closest(site, ids):
    found = site.client.get("/api/sightings/closest", params={"id": ids}).json()
    return {each["id"]: each["name"] for each in found}


def test_a_persons_faces_come_first_and_each_says_whom_it_is_closest_to(site):
    ours, bos, *_ = site.ids
    offered = site.likely()
    assert {*[*offered][:EACH]} == {*ours} and not offered.keys() & {*bos}
    assert [*offered.values()] == sorted(offered.values(), reverse=True)
    assert closest(site, ours + bos) == dict.fromkeys(ours, AWKWARD) | dict.fromkeys(bos, "Bo")


def test_an_answer_ranks_the_rest_anew_and_one_undo_takes_it_back(site, everyone_offered):
    before, (first, second, *rest) = site.likely(), site.ids[2]
    refusal = site.answer([first, second], False).json()["lesson"]
    after = site.likely()
    assert after.keys() == before.keys() - {first, second}
    assert all(after[key] < before[key] - 1 for key in rest)
    assert site.gallery.person(AWKWARD).corrections == 0
    assert AWKWARD not in closest(site, [first, second]).values()
    site.client.delete(f"/api/lessons/{refusal}").raise_for_status()
    assert site.likely() == before

    confirmation = site.answer([first, second], True).json()["lesson"]
    after = site.likely()
    assert [site.gallery.sightings.get(key).name for key in (first, second)] == [AWKWARD] * 2
    assert all(key not in after or after[key] > before[key] + 1 for key in rest)
    assert len(site.client.get("/api/lessons").json()) == 1
    site.client.delete(f"/api/lessons/{confirmation}").raise_for_status()
    assert site.likely() == before and site.gallery.sightings.count(AWKWARD) == 0


def test_a_refused_look_alike_who_often_comes_does_not_fill_the_list(
    site, views, monkeypatch, everyone_offered
):
    monkeypatch.setattr(suggestions, "RANKED", 1)
    (best,) = site.likely()
    view = views[0][1 + site.ids[0].index(best)]
    twins = [best, *(site.seen(f"twin {n}", view, 1000 + 10 * n) for n in range(8))]
    assert site.likely().keys() <= {*twins}
    site.answer(twins[:1], False).raise_for_status()
    (offered,) = site.likely()
    assert offered not in twins


def test_nobody_is_offered_a_face_that_was_beside_them_or_is_settled(site, views):
    site.answer(site.ids[0][:1], True).raise_for_status()
    beside, elsewhere, settled = (
        site.seen(*each)
        for each in [
            ("beside", views[0][2], 101),
            ("elsewhere", views[0][2], 101, "yard"),
            ("settled", views[0][2], 2000),
        ]
    )
    site.client.put(f"/api/sightings/{settled}/name", json={"name": None}).raise_for_status()
    assert site.likely().keys() & {beside, elsewhere, settled} == {elsewhere}


def test_an_answer_overrules_nothing_that_was_said_meanwhile(site):
    taken, erased, free = site.ids[2][0], site.ids[2][1], site.ids[3][0]
    site.client.put(f"/api/sightings/{taken}/name", json={"name": "Cy"}).raise_for_status()
    site.client.delete(f"/api/sightings/{erased}")
    assert site.answer([taken, erased], True).status_code == 404
    site.answer([taken, erased, free], True).raise_for_status()
    assert [site.gallery.sightings.get(key).name for key in (taken, free)] == ["Cy", AWKWARD]
    for wrong in [], [0], [2**63], [*range(1, 98)]:
        assert site.answer(wrong, True).status_code == 422
    assert site.client.get("/api/people/999/likely").status_code == 404


@both_sizes
def test_faces_are_confirmed_refused_and_undone_on_the_page(site, page, everyone_offered):
    def shown():
        expect(page.get_by_role("listbox")).to_have_attribute("aria-busy", "false")
        return tiles.evaluate_all("tiles => tiles.map((tile) => Number(tile.dataset.sighting))")

    def said(words):
        in_view(page.get_by_role("status").filter(has_text=words))

    enter(page, site, "history")
    card = page.locator(f"a[href='#/sightings/{site.ids[1][-1]}']")
    card.evaluate("card => card.scrollIntoView({ block: 'center' })")
    in_view(card.get_by_text("Closest to Bo"))
    page.get_by_role("link", name="Review").click()
    page.locator(".everyone").get_by_role("link", name=AWKWARD).click()
    tiles, selected = page.get_by_role("option"), page.get_by_role("option", selected=True)
    first = shown()
    assert first == [*site.likely()] and {*first[:EACH]} == {*site.ids[0]}
    in_view(page.get_by_role("heading", name=f"Is this {AWKWARD}?"), selected, button(page, "Yes"))
    expect(page.locator(f"[data-sighting='{site.ids[1][0]}']")).to_contain_text("Closest to Bo")

    page.keyboard.press("n")
    said("Marked 1 face as not")
    assert shown() == [*site.likely()] and first[0] not in shown()
    page.keyboard.press("Control+z")
    said("Undone")
    assert shown() == first

    for key in site.ids[1][:3]:
        page.locator(f"[data-sighting='{key}']").click()
    in_view(button(page, "No, none of 3"), button(page, "Undo"))
    click(page, "No, none of 3")
    said("Marked 3 faces")
    assert {*first} - {*shown()} == {*site.ids[1][:3]}
    in_view(selected, tiles.first)

    page.keyboard.press("Shift+ArrowRight")
    expect(selected).to_have_count(2)
    page.keyboard.press("Enter")
    said("Named 2 faces")
    assert site.gallery.sightings.count(AWKWARD) >= 2 and shown() == [*site.likely()]
    click(page, "Undo")
    said("Undone")
    assert site.gallery.sightings.count(AWKWARD) == 0 and len(shown()) == len(first) - 3

    click(page, "Likely")
    click(page, f"Yes, all {EACH}")
    said(f"Named {EACH} faces")
    assert {each.id for each in site.gallery.sightings.find(person=AWKWARD)} == {*site.ids[0]}
    shown()
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    expect(page.get_by_role("listbox")).to_be_empty()
    expect(button(page, "Yes")).to_be_disabled()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
