import json
import threading
from dataclasses import replace

import cv2
import pytest

from facetrail.core.errors import FacetrailError, InputError, StoreError
from facetrail.library import grouping
from facetrail.library.enroller import Enroller
from facetrail.library.visitors import NoVisitorError, Visitors
from facetrail.storage.sightings import Sightings
from facetrail.storage.strangers import Strangers
from servers import wait_for
from storage.inspection import tables


@pytest.fixture
def visitors(gallery, cnn_models):
    return Visitors(Enroller(cnn_models, gallery))


def groups(visitors, min_sightings=1):
    found = visitors.find(min_sightings)
    return {visitor.number: sorted(s.id for s in visitor.sightings) for visitor in found}


@pytest.mark.parametrize("batch", [1, 200])
def test_numbers_stay_as_sightings_are_added(batch, visitors, seen, pointing, monkeypatch):
    monkeypatch.setattr(grouping, "BATCH", batch)
    assert groups(visitors) == {}
    a, b = seen(pointing.view(1, 1)), seen(pointing.view(2, 1), start=10)
    a2 = seen(pointing.view(1, 1, 15), "yard")
    assert groups(visitors, 2) == {a: [a, a2]}
    b2, c = seen(pointing.view(2, 1, 15), "yard", 10), seen(pointing.view(3, 1), start=20)
    a3 = seen(pointing.view(1, 1, -15), start=30)
    assert groups(visitors) == {a: [a, a2, a3], b: [b, b2], c: [c]}
    assert list(groups(visitors)) == [a, b, c]


@pytest.mark.parametrize("one_by_one", [False, True])
def test_twins_seen_at_once_are_never_joined_through_others(one_by_one, visitors, seen, pointing):
    view, ids = pointing.view(1, 1), []
    for camera, start in ("door", 0), ("yard", 0), ("door", 3), ("door", 50):
        ids.append(seen(view, camera, start))
        if one_by_one:
            visitors.find()
    found = groups(visitors).values()
    assert len(found) == 2 and not any({ids[0], ids[2]} <= set(group) for group in found)


def test_naming_enrols_the_group_except_those_left_out(gallery, visitors, seen, pointing):
    ids = [seen(pointing.view(1, 1, yaw), start=100 + yaw) for yaw in (0, 15, -15)]
    other = seen(pointing.view(2, 1), "yard")
    number = visitors.find()[0].number
    with pytest.raises(InputError, match="is not one of"):
        visitors.name(number, "Ann", [other])
    report = visitors.name(number, "Ann", ids[2:])
    names = [Sightings(gallery.database).get(key).name for key in (*ids, other)]
    assert names == ["Ann", "Ann", None, None]
    assert report.named_sightings == 2
    assert (gallery.person("Ann").photos, gallery.person("Ann").corrections) == (2, 0)
    assert groups(visitors, 2) == {}
    with pytest.raises(NoVisitorError):
        visitors.get(10**30)


def test_a_refused_naming_changes_nothing(gallery, visitors, seen, pointing, home):
    face = pointing.view(1, 1)
    ids = [seen(replace(face, crop=face.crop * 0), start=start) for start in (0, 10)]
    Strangers(gallery.database).group(dict.fromkeys(ids, ids[0]), {}, grade=2)
    before = tables(home)
    with pytest.raises(InputError, match="enrol Ann from a better one"):
        visitors.name(ids[0], "Ann", without=ids[1:])
    with pytest.raises(InputError, match="at most 100"):
        visitors.name(ids[0], "Ann" * 50, without=ids[1:])
    assert tables(home) | {"sighting_vectors": set()} == before  # those are a cache


@pytest.mark.slow
def test_better_models_regroup_and_weaker_ones_do_not(
    gallery, visitors, seen, pointing, builtin_models
):
    a, b, a2 = (seen(pointing.view(*v), str(v)) for v in [(1, 1), (2, 1), (1, 1, 15)])
    named = seen(pointing.view(3, 1))
    weak = Enroller(builtin_models, gallery)
    weak.name_sighting(named, "Cy")
    Strangers(gallery.database).group({a: a, b: a, a2: a2}, {}, weak.timelines.rank)
    assert groups(Visitors(weak)) == {a: [a, b], a2: [a2]}
    assert groups(visitors) == {a: [a, a2], b: [b]} == groups(Visitors(weak))
    assert Sightings(gallery.database).get(named).name == "Cy"


def test_grouping_goes_on_in_the_background_and_reports_its_failure(
    gallery, cnn_models, seen, pointing
):
    ids = [seen(pointing.view(1, 1, yaw), start=yaw) for yaw in (0, 15)]
    may_go_on, failures = threading.Event(), [StoreError("the disk is full")]

    def progress(_):
        may_go_on.wait()
        if failures:
            raise failures.pop()

    visitors = Visitors(Enroller(cnn_models, gallery), progress=progress)
    assert visitors.find(patience=0) == visitors.find(patience=0) == [] and visitors.grouping
    may_go_on.set()
    wait_for(lambda: not visitors.grouping)
    with pytest.raises(FacetrailError, match="the disk is full"):
        visitors.find(patience=0)
    assert [visitor.number for visitor in visitors.find(patience=60)] == ids[:1]
    visitors.close()


@pytest.mark.slow
def test_the_command_lists_draws_and_names(facetrail, gallery, seen, pointing, shared, tmp_path):
    ids = [seen(pointing.view(1, 1)), seen(pointing.view(1, 1, 15), "[b]yard")]
    models = "--models", shared / "models"
    listed = json.loads(facetrail("visitors", "--json", "--sheet", "v.jpg", *models).stdout)
    assert [sighting["camera"] for sighting in listed["sightings"]] == ["[b]yard", "door"]
    assert cv2.imread(str(tmp_path / "v.jpg")).std() > 20
    done = facetrail("visitors", listed["visitor"], "--name", "Ann", *models)
    assert done.stdout == "Ann: 2 photos added, 2 sightings named\n"
    assert [Sightings(gallery.database).get(key).name for key in ids] == ["Ann", "Ann"]
    assert "naming  Ann" in facetrail("undo", "--list").stdout
    assert facetrail("undo", *models).stdout == "Undid the naming of Ann\n"
    assert [Sightings(gallery.database).get(key).name for key in ids] == [None, None]
    assert "no such naming" in facetrail("undo", *models).stderr
