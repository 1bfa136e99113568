"""Sightings, the outbox and `facetrail sightings`."""

import csv
import io
import json
import time
from datetime import datetime

import pytest

from facetrail.core.errors import InputError
from facetrail.core.times import DAY, parse_time
from facetrail.service.events.store import EventStore
from facetrail.storage import sightings as sightings_module
from facetrail.storage.open_visits import present
from facetrail.storage.outbox import Outbox
from facetrail.storage.sightings import Sightings
from facetrail.timelines.visits import EventKind
from serving import AWKWARD, made_up_view, report
from storage.made_up import decide

VIEW = made_up_view(7)


def journal_of(gallery, store_strangers=True):
    for seed, name in enumerate(["Ann", "Bo", AWKWARD]):
        gallery.add(name, [made_up_view(seed)])
    return EventStore(gallery.database, {"hook": set(EventKind)}, store_strangers)


def whole_visit(visit, name=None, **fields):
    naming = "identified" if name else "stranger"
    return [
        report("appeared", visit, None, VIEW, **fields),
        report(naming, visit, name, **fields),
        report("left", visit, name, **fields),
    ]


def waiting(gallery):
    return [letter.event for letter in Outbox(gallery.database).oldest("hook", 100)]


def names_seen(gallery):
    return [sighting.name for sighting in Sightings(gallery.database).find()]


def files(gallery):
    return b"".join(path.read_bytes() for path in gallery.folder.rglob("*") if path.is_file())


def stored_picture(gallery):
    with gallery.database.reading() as db:
        return db.execute("SELECT view FROM sighting_views").fetchone()[0][-300:-100]


def test_what_waits_is_what_was_announced(gallery):
    events = journal_of(gallery).write(
        [
            report("appeared"),
            report("identified", name="Ann"),
            report(None, name="Ann", view=VIEW),
            report("name_changed", name="Bo"),
            report("left", name="Bo"),
        ]
    )
    assert waiting(gallery) == events
    assert [(event["name"], event.get("previous_name")) for event in events] == [
        (None, None),
        ("Ann", None),
        ("Bo", "Ann"),
        ("Bo", None),
    ]
    assert len({event["id"] for event in events}) == 4
    assert (names_seen(gallery), present(gallery.database)) == (["Bo"], [])


def test_someone_forgotten_in_the_middle_of_a_visit_does_not_come_back(gallery):
    journal = journal_of(gallery)
    journal.write(whole_visit("v", "Ann")[:2])
    picture, late = stored_picture(gallery), report(None, name="Ann", view=VIEW)
    assert picture in files(gallery)
    gallery.forget("Ann")
    later = journal.write(
        [late, report("name_changed", view=VIEW), report("stranger"), report("left")]
    )
    assert [(event["event"], event["name"]) for event in later] == [
        ("name_changed", None),
        ("left", None),
    ]
    assert waiting(gallery) == []
    assert names_seen(gallery) == []
    assert picture not in files(gallery)
    assert b"Ann" not in files(gallery)


def test_a_name_that_was_forgotten_a_moment_ago_is_not_announced(gallery):
    journal, steps = journal_of(gallery), whole_visit("v", "Ann")
    gallery.forget("Ann")
    assert [(e["event"], e["name"]) for e in journal.write(steps)] == [
        ("appeared", None),
        ("left", None),
    ]
    assert names_seen(gallery) == waiting(gallery) == []


def test_a_rename_is_no_event_and_reaches_waiting_events(gallery):
    journal = journal_of(gallery)
    journal.write(whole_visit("v", "Ann")[:2])
    gallery.rename("Ann", "Anne")
    assert journal.write([report(None, name="Ann"), report("name_changed", name="Anne")]) == []
    assert [event["name"] for event in waiting(gallery)] == [None, "Anne"]
    assert names_seen(gallery) == ["Anne"]


def test_strangers_need_not_be_stored(gallery):
    journal = journal_of(gallery, store_strangers=False)
    assert len(journal.write(whole_visit("stranger"))) == 3
    assert b"JFIF" not in files(gallery)
    for step in whole_visit("known", "Ann"):
        journal.write([step])
    assert Sightings(gallery.database).view(1).crop.shape == VIEW.crop.shape
    journal.write([*whole_visit("wrong", "Bo")[:2], report("name_changed", "wrong")])
    assert names_seen(gallery) == ["Ann"]


def test_a_correction_outlasts_the_rest_of_the_visit(gallery):
    journal = journal_of(gallery)
    steps = whole_visit("v", "Ann")
    journal.write(steps[:2])
    decide(gallery, 1, "Bo")
    journal.write(steps[2:])
    assert names_seen(gallery) == ["Bo"]


def test_a_removed_sighting_stays_removed(gallery):
    journal, steps = journal_of(gallery), whole_visit("v", "Ann")
    journal.write(steps[:2])
    gallery.erase_sighting(1)
    assert [event["event"] for event in journal.write(steps[2:])] == ["left"]
    assert names_seen(gallery) == []


def test_a_changed_period_is_remembered_and_people_never_expire(gallery):
    journal, history, now = journal_of(gallery), Sightings(gallery.database), time.time()
    for days in (100, 31, 29):
        journal.write(whole_visit(f"{days}", "Ann", time=now - days * DAY))
    assert history.keep_days() == 30
    history.keep_days(60)
    Sightings(gallery.database).purge(now)
    assert [sighting.visit for sighting in history.find()] == ["29", "31"]
    history.keep_days(float("inf"))
    history.purge(now + 1000 * DAY)
    assert len(names_seen(gallery)) == 2
    history.keep_days(30)
    history.purge(now + 1000 * DAY)
    assert (names_seen(gallery), len(gallery.people())) == ([], 3)


def test_the_outbox_keeps_its_newest_events(gallery):
    events = journal_of(gallery).write(whole_visit("old", time=0) + whole_visit("new"))
    outbox = Outbox(gallery.database)
    assert outbox.trim(before=100) == 3
    assert outbox.trim(before=100, most=2) == 1
    assert waiting(gallery) == events[-2:]


def test_long_histories_are_read_in_batches_without_gaps(gallery, monkeypatch):
    monkeypatch.setattr(sightings_module, "BATCH", 3)
    visits = [step for n in range(10) for step in whole_visit(f"{n}", time=1000 + n // 4)]
    journal_of(gallery).write(visits)
    assert "".join(s.visit for s in Sightings(gallery.database).find()) == "9876543210"


@pytest.mark.slow
def test_the_command_filters_and_keeps_names_as_text(gallery, facetrail):
    noon = datetime(2026, 3, 2, 12).timestamp()
    journal_of(gallery).write(
        whole_visit("a", "Ann", time=noon - DAY)
        + whole_visit("b", AWKWARD, time=noon, camera="-Yard;=1")
        + whole_visit("c", time=noon + DAY)
    )

    def visits(*options):
        lines = facetrail("sightings", "--json", *options).stdout.splitlines()
        return [json.loads(line)["visit"] for line in lines]

    assert visits("--person", "ann", "--camera", "DOOR") == ["a"]
    assert visits("--since", "2026-03-02", "--until", "2026-03-02") == ["b"]
    assert visits("--unknown") == ["c"]
    rows = list(csv.DictReader(io.StringIO(facetrail("sightings", "--csv").stdout)))
    assert [row["name"] for row in rows] == ["", f"'{AWKWARD}", "Ann"]
    assert rows[1]["camera"] == "'-Yard;'=1"
    assert f"2026-03-02 12:00:00  2 s  -Yard;=1  {AWKWARD}" in facetrail("sightings").stdout


@pytest.mark.parametrize(
    "typed", ["2026-03-02 18:30", "2026-03-02t18:30:00", " 2026/3/2 18:30 ", "2026.03.02 18:30"]
)
def test_times_are_local_however_they_are_spelled(typed):
    assert parse_time(typed) == datetime(2026, 3, 2, 18, 30).timestamp()


def test_other_times():
    assert parse_time("2026-03-02T18:30:00.500Z") == 1772476200.5
    assert parse_time("2h") == pytest.approx(time.time() - 7200, abs=60)
    assert parse_time("yesterday", end=True) == parse_time("0:00")
    for ambiguous in ("01/02/2026", "7", "2026-02-30", "25:00", ""):
        with pytest.raises(InputError, match="write 2026-01-31"):
            parse_time(ambiguous)
