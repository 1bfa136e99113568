"""`enroll`, `index` and `serve` are killed at 100 seeded moments, each in or just after a write.

`restore` is killed at 40 more, and the upgrade of each earlier format at 15.
"""

import contextlib
import json
import random
import shutil
import signal
import socket
from pathlib import Path

import pytest

from facetrail import Gallery
from facetrail.storage.backup import back_up
from facetrail.storage.folder import OWN_FILES, SNAPSHOTS_FOLDER
from facetrail.storage.formats import FORMAT_VERSION
from facetrail.storage.sightings import Sightings
from facetrail.storage.views import unpack_view
from servers import wait_for
from storage.inspection import files, tables
from storage.made_up import view

LONGEST_DELAY = 0.002  # s; about a commit, so that some kills fall inside one
SERVE_STATEMENTS = 200  # until the faces are stored and named
TAMPER = "from hardening.tampering import *; index_without_children(); die_while_writing({}, {})"
pytestmark = pytest.mark.slow


def run_whole(launcher, *command):
    """Run to the end, and return how many statements wrote."""
    done = launcher.run(*command, first=TAMPER.format(0, 0))
    assert done.code == 0, done.errors
    return int(done.output.split()[-1])


@pytest.fixture
def kills(launcher, home):
    def each(count, statements, command, start_from=None):
        """After each kill, give the command's output and the tables of the store."""
        chance = random.Random(count)
        for _ in range(count):
            shutil.rmtree(home, ignore_errors=True)
            if start_from:
                shutil.copytree(start_from, home)
            moment = chance.randint(1, statements), LONGEST_DELAY * chance.random() ** 3 + 1e-6
            done = launcher.run(*command, first=TAMPER.format(*moment))
            assert done.code == -signal.SIGALRM, (moment, done)
            with Gallery() as gallery:
                gallery.people()
            found = tables(home)
            for table in "photo_views", "sighting_views", "sighting_other_views":
                assert all(unpack_view(view).crop.size for _, view in found[table])
            yield done.output, found

    return each


def test_enroll_leaves_whole_people_and_can_be_repeated(launcher, kills, samples, home, tmp_path):
    for name in "ORL 5", "ORL 8":
        shutil.copytree(samples / "people" / name, tmp_path / name)
    statements, whole, seen = run_whole(launcher, "enroll", tmp_path), tables(home), set()
    for output, found in kills(40, statements, ["enroll", tmp_path]):
        people = {person[0] for person in found["people"]}
        assert len(people) >= output.count("added")
        assert found["photos"] == {photo for photo in whole["photos"] if photo[1] in people}
        assert len(found["photos"]) == len(found["photo_views"]) == len(found["photo_vectors"])
        if len(people) not in seen:
            seen.add(len(people))
            run_whole(launcher, "enroll", tmp_path)
            assert tables(home) == whole
    assert seen >= {0, 1}


def test_index_leaves_whole_files_and_goes_on(
    launcher, kills, moment, home, enrolled, enrolled_folder
):
    def sightings():
        with Gallery() as gallery:
            return [(s.name, s.started, s.ended) for s in Sightings(gallery.database).recorded()]

    statements, whole, seen = run_whole(launcher, "index", moment), sightings(), set()
    assert len(whole) >= 3
    for _, found in kills(30, statements, ["index", moment], enrolled_folder):
        assert sightings() == (whole if found["recording_parts"] else [])
        assert len(found["sightings"]) == len(found["sighting_vectors"])
        if (state := (len(found["recordings"]), len(found["recording_parts"]))) not in seen:
            seen.add(state)
            run_whole(launcher, "index", moment)
            assert sightings() == whole
    assert (1, 0) in seen


@pytest.mark.parametrize("in_use", [False, True])
def test_restore_leaves_the_old_store_or_the_new(launcher, enrolled_folder, home, tmp_path, in_use):
    back_up(enrolled_folder, tmp_path / "b.zip")

    def run(call, delay):
        shutil.rmtree(home, ignore_errors=True)
        with contextlib.closing(Gallery()) as gallery:
            gallery.add("Ann", [view(1)])
            if not in_use:
                gallery.close()
            before = tables(home)
            first = f"from hardening.tampering import *; die_while_restoring({call}, {delay})"
            done = launcher.run("restore", tmp_path / "b.zip", "--replace", first=first)
            return done, before, tables(home)

    (done, old, new), chance, outcomes = run(0, 0), random.Random(1), []
    calls = int(done.output.split()[-1])
    for call in [1, calls - 2, *chance.sample(range(2, calls - 2), 18)]:
        done, _, found = run(call, 5 * LONGEST_DELAY * chance.random() ** 3 + 1e-6)
        assert done.code == -signal.SIGALRM, done
        outcomes.append(found)
    assert all(found in (old, new) for found in outcomes) and old in outcomes and new in outcomes


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_an_upgrade_that_was_killed_is_made_again(launcher, kills, home, tmp_path, version):
    def stored(found):
        clocks = "decisions", "settings"  # they hold the time of the upgrade
        rows = {name: len(each) if name in clocks else each for name, each in found.items()}
        return rows, files(home / SNAPSHOTS_FOLDER)

    for folder in home, tmp_path / "old":
        shutil.unpack_archive(Path(__file__).parents[1] / f"storage/formats/{version}.zip", folder)
    statements = run_whole(launcher, "people")
    whole = stored(tables(home))
    assert statements > 50 and whole[0]["sightings"]
    for _, found in kills(15, statements, ["people"], tmp_path / "old"):
        assert stored(found) == whole


def test_serve_loses_no_event_that_it_printed(
    launcher, kills, moment, home, enrolled_folder, tmp_path
):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = tmp_path / "serve.toml"
        config.write_text(f'[[webhooks]]\nurl = "http://127.0.0.1:{deaf.getsockname()[1]}/"')
        command, restarted = (
            ["serve", moment, "--loop", "--clips", "--port", 0, "--config", config],
            False,
        )
        for output, found in kills(30, SERVE_STATEMENTS, command, enrolled_folder):
            waiting = [json.loads(row[-1]) for row in found["outbox"]]
            printed = map(json.loads, output.splitlines())
            assert {event["id"] for event in printed} <= {event["id"] for event in waiting}
            begun, ended = (
                {event["visit"] for event in waiting if event["event"] == kind}
                for kind in ("appeared", "left")
            )
            assert {row[1] for row in found["sightings"]} == begun
            assert {row[1] for row in found["snapshots"]} == {row[0] for row in found["sightings"]}
            assert all(
                (home / ".snapshots" / file).stat().st_size == size
                for *_, size, file in found["snapshots"]
            )
            assert {row[0] for row in found["open_visits"]} == begun - ended
            if begun - ended and not restarted:
                launcher.start(*command)
                wait_for(lambda: "camera_online" in launcher.output)
                done, restarted = launcher.finish(signal.SIGTERM), True
                assert done.code == 0 and all(visit in done.output for visit in begun - ended)
                assert not tables(home)["open_visits"]
    assert restarted and {path.name for path in home.iterdir()} <= {
        *OWN_FILES,
        ".snapshots",
        "serve.lock",
    }
