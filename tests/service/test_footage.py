"""What becomes of scenes and clips, which show other people too."""

import os
import shutil
import time
from types import SimpleNamespace

import pytest

from facetrail.core.times import DAY
from facetrail.library.gallery import Gallery
from facetrail.service.events.store import EventStore
from facetrail.storage import snapshots
from facetrail.storage.backup import back_up, restore
from facetrail.storage.retention import Retention
from facetrail.storage.sightings import Sightings
from facetrail.storage.snapshots import Kind, Snapshot, Snapshots
from serving import made_up_view, report
from storage.made_up import decide

NOW = time.time()


def visit(gallery, id, at, name=None, camera="door", shows=(), size=1000):
    """Two seconds long, with a scene and a clip that begins 3 s earlier. Returns their content."""
    made = [
        Snapshot(kind, start, 2, frozenset({id, *shows}), os.urandom(size))
        for kind, start in ((Kind.SCENE, 2), (Kind.CLIP, -3))
    ]
    where = {"visit": id, "camera": camera, "time": NOW + at}
    reports = [
        report("appeared", **where),
        *[report("identified", name=name, **where)] * bool(name),
    ]
    reports.append(report("left", name=name, footage=tuple(made), **where))
    EventStore(gallery.database, {}, True).write(reports)
    return [each.content for each in made]


def kept(gallery):
    store = Snapshots(gallery.database)
    sightings = Sightings(gallery.database).find()
    return {s.visit: [kind.value for kind in Kind if store.get(s.id, kind)] for s in sightings}


BOTH = ["clip", "scene"]


@pytest.mark.parametrize("named", ["at the time", "later"])
def test_forget_takes_all_that_shows_the_person_and_leaves_no_trace(gallery, named):
    gallery.add("Ann", [made_up_view()])
    gone = visit(gallery, "Ann's", 0, "Ann" if named == "at the time" else None)
    gone += visit(gallery, "with her", 1)
    gone += visit(gallery, "just after her", 6)[1:]
    visit(gallery, "elsewhere", 0, camera="yard")
    visit(gallery, "later", 60)
    decide(gallery, 1, "Ann")
    gallery.forget("Ann")
    assert kept(gallery) == {
        "with her": [],
        "just after her": ["scene"],
        "elsewhere": BOTH,
        "later": BOTH,
    }
    files = b"".join(path.read_bytes() for path in gallery.folder.rglob("*") if path.is_file())
    assert not [content for content in gone if content[-32:] in files]


def test_what_arrives_after_someone_in_it_was_erased_is_not_stored(gallery):
    visit(gallery, "first", 0)
    gallery.erase_sighting(1)
    visit(gallery, "second", 1, shows=["first"])
    assert kept(gallery) == {"second": []}


def test_footage_expires_with_its_sighting(gallery):
    visit(gallery, "old", -31 * DAY)
    visit(gallery, "new", 0)
    retention = Retention(gallery.database, None)
    while not retention.due:
        retention.purge()
    with gallery.database.reading() as db:
        assert db.execute("SELECT count(*) FROM snapshots").fetchone() == (2,)
    assert kept(gallery) == {"new": BOTH}


def test_the_limit_drops_clips_then_scenes_oldest_first_with_a_warning(gallery, caplog):
    for number in range(3):
        visit(gallery, f"{number}", 100 * number)
    Retention(gallery.database, None, footage_mb=0.006).make_room()
    assert "dropped" not in caplog.text
    Retention(gallery.database, None, footage_mb=0.004).make_room()
    assert kept(gallery) == {"0": ["scene"], "1": ["scene"], "2": BOTH}
    assert "the oldest clips are dropped" in caplog.text
    Retention(gallery.database, None, footage_mb=0.002).make_room()
    assert kept(gallery) == {"0": [], "1": ["scene"], "2": ["scene"]}


def test_footage_gives_way_before_the_disk_is_full_and_only_as_far_as_needed(gallery, monkeypatch):
    for number in range(3):
        visit(gallery, f"{number}", 100 * number, size=10**6)
    disk = shutil.disk_usage(gallery.folder)._replace(total=10**9, free=48_500_000)

    def usage(folder):
        used = sum(file.stat().st_size for file in (folder / ".snapshots").iterdir())
        return disk._replace(free=disk.free + 6 * 10**6 - used)

    monkeypatch.setattr(snapshots, "shutil", SimpleNamespace(disk_usage=usage))
    for _ in range(2):
        Retention(gallery.database, None).make_room()
        assert kept(gallery) == {"0": ["scene"], "1": ["scene"], "2": BOTH}


def test_a_backup_holds_scenes_and_clips(gallery, tmp_path):
    scene, clip = visit(gallery, "v", 0)
    back_up(gallery.folder, tmp_path / "b.zip")
    restore(tmp_path / "b.zip", tmp_path / "other")
    with Gallery(tmp_path / "other") as other:
        assert [Snapshots(other.database).get(1, kind) for kind in Kind] == [clip, scene]
