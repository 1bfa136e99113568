"""Saves a small store in the current format, which every later version must open whole.

    python scripts/make_format_fixture.py

Run it while a format is unreleased, and keep the earlier ones. It writes a backup, made from
the samples with a row in every table, and beside it what this version reads there.
"""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

from facetrail import Enroller, Gallery, load_models, replay
from facetrail.indexing.indexer import Indexer
from facetrail.indexing.tasks import local_workers
from facetrail.library.visitors import Visitors
from facetrail.service.api.guard import stored_token
from facetrail.service.cameras.group import CameraReport
from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.events.store import EventStore
from facetrail.storage import names
from facetrail.storage.backup import back_up
from facetrail.storage.formats import FORMAT_VERSION
from facetrail.storage.open_visits import present
from facetrail.storage.outbox import Outbox
from facetrail.storage.recordings import Recordings
from facetrail.storage.sightings import Sightings, put_sighting
from facetrail.storage.snapshots import Kind, Snapshot, Snapshots
from facetrail.storage.strangers import Strangers
from facetrail.timelines.visits import EventKind, Visits
from facetrail_ui.core.preferences import Preferences, Theme, read_preferences, write_preferences

ROOT = Path(__file__).resolve().parents[1]
FORMATS = ROOT / "tests/storage/formats"
PEOPLE, CLIP = ROOT / "sample_videos/people", ROOT / "sample_videos/doorbell/video.mp4"
RECORDING, BROKER = Path("/videos/doorbell.mp4"), "broker.example"
EPOCH = 1_767_268_800.0  # s; noon on 1 January 2026


def fill(gallery: Gallery) -> None:
    models, database = load_models("builtin"), gallery.database
    enroller = Enroller(models, gallery)
    for name in "ORL 5", "ORL 8":
        enroller.enrol_files(name, [PEOPLE / name / "1.jpg", PEOPLE / name / "2.jpg"])
    enroller.correct_to("ORL 5", "ORL 8", [gallery.view(gallery.photo_ids("ORL 8")[0])])
    gallery.rename("ORL 5", "ORL № 5")

    with local_workers(models, 1) as workers:
        list(Indexer(models, gallery, workers).run([CLIP]))
    recordings = Recordings(database)
    indexed = recordings.at(CLIP)
    assert indexed and indexed.footage
    recordings.begin(RECORDING, indexed.fingerprint, indexed.parts, indexed.footage, indexed)

    journal, visits = EventStore(database, {"mqtt": set(EventKind)}, True), Visits()
    for result in replay(CLIP, models, gallery):
        now = result.frame.time
        changes = visits.update(result, now)
        journal.write(
            [CameraReport("Front door", change, EPOCH + now, EPOCH) for change in changes]
        )
    # The first visit stays open, as after a crash.
    journal.write(
        [CameraReport("Front door", c, EPOCH + now, EPOCH) for c in visits.close(now)[1:]]
    )

    sightings = Sightings(database)
    enroller.name_sighting(next(sightings.recorded()).id, "ORL 8")
    with database.writing() as db:  # a visit that changed its name, and a person who was forgotten
        view = sightings.view(1)
        renamed = put_sighting(db, "renamed", "Yard", (EPOCH, EPOCH + 1), 0.5, view, [view])
        for name in "ORL № 5", "ORL 8":
            names.put_track_match(db, renamed, names.PhotoMatch(gallery.photo_ids(name)[0], 0.5))
        scene = Snapshot(Kind.SCENE, 0, 0, frozenset(), to_jpeg(view.crop))
        Snapshots(database).put("renamed", scene, EPOCH)
    enroller.enrol_files("Gone", [PEOPLE / "Grace Hopper" / "1.jpg"])
    gallery.forget("Gone", models)
    sightings.keep_days(14)
    Outbox(database).note_retained(BROKER, ["facetrail/people/1"])
    Visitors(enroller).find(1)
    write_preferences(gallery.folder, Preferences(theme=Theme.DARK))
    (gallery.folder / "serve-token").write_text("an example, and no secret\n")


def read_out(gallery: Gallery) -> dict[str, Any]:
    """All that a user would miss, as the product reads it. Caches are left out."""
    database = gallery.database
    sightings, outbox, strangers = Sightings(database), Outbox(database), Strangers(database)

    def pixels(name: str, counter_examples: bool) -> list[str]:
        views = map(gallery.view, gallery.photo_ids(name, counter_examples=counter_examples))
        return [hashlib.sha256(view.crop.tobytes()).hexdigest()[:16] for view in views]

    recording = Recordings(database).at(RECORDING)
    seen = [*sightings.recorded(), *sightings.find()]
    with database.reading() as db:
        rulings = names.rulings(db, [one.id for one in seen])
    return {
        "people": [
            [person.id, person.name, pixels(person.name, False), pixels(person.name, True)]
            for person in gallery.people()
        ],
        "sightings": [
            one.to_json() | {"face": sightings.view(one.id).face.box.rounded()} for one in seen
        ],
        "nameable": sorted(one.id for one in seen if not one.name and not rulings[one.id].is_final),
        "visitors": [
            [n, [one.id for one in sightings.of_visitor(n)]] for n in strangers.visitors(1)
        ],
        "recording": recording and [recording.fingerprint.hex(), list(recording.done)],
        "open visits": [[one.visit, one.camera, one.person_id] for one in present(database)],
        "outbox": [letter.event for letter in outbox.oldest("mqtt", 100)],
        "retained": sorted(outbox.retained(BROKER)),
        "keep days": sightings.keep_days(),
        "theme": read_preferences(gallery.folder).theme,
        "token": stored_token(gallery.folder),
    }


if __name__ == "__main__":
    FORMATS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Gallery(scratch) as made:
        fill(made)
        print(back_up(made.folder, FORMATS / f"{FORMAT_VERSION}.zip", replace=True))
        (FORMATS / f"{FORMAT_VERSION}.json").write_text(json.dumps(read_out(made), indent=1) + "\n")
