"""Any sequence of changes, on a file and a camera, reads the same through every front end."""

import contextlib
import json
import queue
import shutil
import time

import httpx2
import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from typer.testing import CliRunner

from doorway import Doorway, view_in
from facetrail import Enroller, FacetrailError, Gallery, Recogniser, save_timeline, timeline
from facetrail.cameras.sources import Clip
from facetrail.cli import options
from facetrail.cli.main import make_app
from facetrail.service.config_file import make_config
from facetrail.service.core import Service
from facetrail.service.server import http_server, listen
from facetrail.storage.backup import back_up, restore
from facetrail_models import sets
from facetrail_ui.core.session import Session
from storage.inspection import on_disk, tables

NAMES = st.sampled_from(["Annabel", "Bartholomew", "Cornelia"])
PICK = st.integers(0, 11)


class Programs:
    """The service's API, the window's models and a Python program, all on one data folder."""

    def __init__(self, models, video):
        self.stack, self.calls = contextlib.ExitStack(), queue.SimpleQueue()
        enter, config = self.stack.enter_context, make_config({"http": {"port": 0}})
        self.gallery, served = enter(Gallery()), enter(Gallery())
        self.enroller, self.door = Enroller(models, self.gallery), Doorway(served, models)
        self.door.store.start()
        listener = enter(listen(config.http))
        enter(
            http_server(Service(config, served, enter(Recogniser(models, served))), listener, "t")
        )
        url, token = f"http://127.0.0.1:{listener.getsockname()[1]}/api", "Bearer t"
        self.http = enter(httpx2.Client(base_url=url, headers={"Authorization": token}, timeout=60))
        self.window = enter(contextlib.closing(Session(self.calls.put, lambda: models, 1, list)))
        self.window.open(Clip(video))
        self.window.file.play(False)

    def cast(self):
        """Run the window's event loop until it has caught up with the store."""
        window, deadline = self.window, time.monotonic() + 90
        while not (window.roster.revision == self.gallery.revision() and window.file.cast.settled):
            assert time.monotonic() < deadline
            with contextlib.suppress(queue.Empty):
                self.calls.get(timeout=0.02)()
            window.ticked.emit()
        return window.file.cast


def command(*arguments):
    result = CliRunner().invoke(
        make_app([arguments[0], "people", "undo"]), [*map(str, arguments)], catch_exceptions=False
    )
    return result.stdout.splitlines()


def machine(models, video, photos, home, start):
    views = [view_in(photo, models) for photo in photos]

    class AnySequence(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            shutil.rmtree(home, ignore_errors=True)
            shutil.copytree(start, home)
            self.on = Programs(models, video)
            self.held = self.timeline()
            self.backup = self.before = None
            self.on.door.visit(views[0])
            self.on.door.show(views[3])

        def teardown(self):
            self.on.stack.close()

        def timeline(self):
            return timeline(video, models, self.on.gallery)

        def sightings(self):
            return [*self.on.gallery.sightings.find(), *self.on.gallery.sightings.recorded()]

        def state(self):
            return (
                [(p.name, p.photos, p.corrections) for p in self.on.gallery.people()],
                sorted((s.source, s.started, s.name or "") for s in self.sightings()),
            )

        def person(self, pick):
            everyone = self.on.gallery.people()
            return everyone[pick % len(everyone)]

        @contextlib.contextmanager
        def deciding(self):
            """A refusal changes nothing, and `undo` goes back to the state before."""
            state, latest = self.state(), self.on.gallery.decisions.latest(1)
            with contextlib.suppress(FacetrailError, httpx2.HTTPStatusError):
                yield
            made = self.on.gallery.decisions.latest(1) != latest
            assert made or self.state() == state
            self.before = state if made else self.before

        @rule(name=NAMES, pick=PICK)
        def enrol(self, name, pick):
            self.on.enroller.enrol_files(name, [photos[pick % len(photos)]])
            self.before = None

        @rule(pick=PICK, new=st.booleans(), hears=st.booleans(), ends=st.booleans())
        def come_to_the_camera(self, pick, new, hears, ends):
            if hears:
                self.on.door.hear()
            self.on.door.end() if ends else self.on.door.show(views[pick % len(views)], new=new)
            self.before = None

        @precondition(lambda self: self.sightings())
        @rule(pick=PICK, name=st.none() | NAMES, by_http=st.booleans())
        def name_or_correct_a_sighting(self, pick, name, by_http):
            key = self.sightings()[pick % len(self.sightings())].id
            with self.deciding():
                if by_http:
                    self.on.http.put(
                        f"sightings/{key}/name", json={"name": name}
                    ).raise_for_status()
                else:
                    self.on.enroller.name_sighting(key, name)
                assert self.on.gallery.sightings.get(key).name == name

        @rule(
            verb=st.sampled_from(["named", "not_this_person", "merged", "split"]),
            pick=PICK,
            name=NAMES,
            by=st.sampled_from(["Python", "an old timeline", "the window"]),
        )
        def edit_the_video(self, verb, pick, name, by):
            shown = self.held if by == "an old timeline" else self.timeline()
            one, other = (shown.subjects[(pick + n) % len(shown.subjects)] for n in (0, 1))
            middle = int(one.boxes["number"][len(one.boxes) // 2])
            more = {"named": [name], "merged": [other.id], "split": [middle]}.get(verb, [])
            with self.deciding():
                edited = getattr(shown, verb)(one.id, *more)
                if by == "the window":
                    self.on.cast().edit(shown, lambda _: edited, "")
                    self.on.cast()
                else:
                    save_timeline(edited, video, models, self.on.gallery, enrol=True)

        @precondition(lambda self: len(self.on.gallery.people()) > 1)
        @rule(pick=PICK)
        def merge_two_people(self, pick):
            with self.deciding():
                command("rename", self.person(pick).name, self.person(pick + 1).name, "--merge")

        @precondition(lambda self: self.on.gallery.decisions.latest(1))
        @rule(by=st.sampled_from(["Python", "the command", "HTTP", "the window"]))
        def undo(self, by):
            (latest,) = self.on.gallery.decisions.latest(1)
            with contextlib.suppress(FacetrailError):  # a merge, whose name has been taken since
                if by == "the window" and self.before:
                    self.on.cast().undo()
                    self.on.cast()
                elif by == "HTTP":
                    self.on.http.delete(f"lessons/{latest.id}")
                else:
                    command("undo") if by == "the command" else self.on.enroller.undo()
            assert self.before in (None, self.state())
            self.before = None

        @precondition(lambda self: self.on.gallery.people())
        @rule(pick=PICK, by_http=st.booleans())
        def forget(self, pick, by_http):
            person, stored = self.person(pick), tables(home)
            theirs = {s.id for s in self.sightings() if s.name == person.name}
            own = {*self.on.gallery.photo_ids(person.name)}
            packed = [
                (key in ids, view[-200:-100])
                for table, ids in (("photo_views", own), ("sighting_views", theirs))
                for key, view in stored[table]
            ]
            # The same picture may have been enrolled under two names, or have been shown twice.
            traces = {t for hers, t in packed if hers} - {t for hers, t in packed if not hers}
            assert all(trace in on_disk(home) for trace in traces)
            if by_http:
                self.on.http.delete(f"people/{person.id}").raise_for_status()
            else:
                command("forget", person.name)
            self.on.cast()
            left = on_disk(home)
            # Someone else may have had this name, before they were merged into a third.
            namesake = any(
                row[1] == person.name and row[5] != person.id for row in stored["people"]
            )
            traces |= set() if namesake else {person.name.encode()}
            assert not [trace for trace in traces if trace in left]
            self.before = None

        @precondition(lambda self: self.sightings())
        @rule(pick=PICK, by_http=st.booleans())
        def erase_a_sighting(self, pick, by_http):
            key = self.sightings()[pick % len(self.sightings())].id
            if by_http:
                self.on.http.delete(f"sightings/{key}").raise_for_status()
            else:
                self.on.gallery.erase_sighting(key)
            assert key not in [each.id for each in self.sightings()]
            self.before = None

        @precondition(lambda self: self.on.gallery.people())
        @rule(pick=PICK)
        def remove_a_photo(self, pick):
            self.on.enroller.remove_photos(self.on.gallery.photo_ids(self.person(pick).name)[-1:])
            self.before = None

        @rule()
        def restart(self):
            state, now = self.state(), (self.on.door.epoch, self.on.door.now + 60)
            self.on.stack.close()
            self.on = Programs(models, video)
            self.on.door.epoch, self.on.door.now = now
            self.before = None
            assert self.state() == state

        @rule()
        def back_up_or_restore(self):
            if self.backup:
                restore(home.with_name("b.zip"), home, replace=True)
                assert self.state() == self.backup
                self.backup = self.before = None
            else:
                back_up(home, home.with_name("b.zip"), replace=True)
                self.backup = self.state()

        @invariant()
        def every_front_end_gives_the_same_names(self):
            seen, found, cast = self.sightings(), self.timeline(), self.on.cast()
            names = {each.id: each.name for each in seen}
            listed = map(json.loads, command("sightings", "--json"))
            assert {each["id"]: each["name"] for each in listed} == names
            assert {
                key: self.on.http.get(f"sightings/{key}").json()["name"] for key in names
            } == names
            recorded = sorted((s.started, s.name or "") for s in seen if s.recording_id)
            visits = [visit for visit in found.visits if not visit.subject.erased]
            assert sorted((v.started, v.subject.name or "") for v in visits) == recorded
            assert {r.number: r.name for r in cast.rows()} == {s.id: s.name for s in found.subjects}
            people = [(each.name, each.photos) for each in self.on.gallery.people()]
            assert [(p.name, p.photos) for p in self.on.window.roster.people] == people
            for others in (
                map(json.loads, command("people", "--json")),
                self.on.http.get("people").json(),
            ):
                assert [(each["name"], each["photos"]) for each in others] == people
            assert {*names.values()} <= {None, *dict(people)}

    return AnySequence


@pytest.mark.slow
def test_any_sequence_gives_the_same_names_everywhere(
    cnn_models, doorbell, samples, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(options, "open_models", lambda *_: cnn_models)
    monkeypatch.setattr(sets, "load_models", lambda **_: cnn_models)
    photos = [samples / f"people/ORL {person}/{n}.jpg" for person in (8, 5) for n in (1, 2, 3)]
    with Gallery(tmp_path / "start") as gallery:
        save_timeline(timeline(doorbell, cnn_models), doorbell, cnn_models, gallery)
    run_state_machine_as_test(
        machine(cnn_models, doorbell, photos, home, tmp_path / "start"),
        settings=hypothesis.settings(
            max_examples=8,
            stateful_step_count=20,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        ),
    )
