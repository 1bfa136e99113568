"""Expiry under clocks that are wrong, and after a machine was really off."""

import os
import subprocess
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.times import DAY
from facetrail.library.gallery import Gallery
from facetrail.service.events.store import EventStore
from facetrail.storage import retention
from facetrail.storage.outbox import Outbox
from facetrail.storage.retention import PROBATION, Clock, Retention
from facetrail.storage.sightings import Sightings
from servers import program, wait_for
from serving import report

HOUR = 3600.0
TODAY = 1.8e9


def see(gallery, visit, when):
    """A sighting, and an event about it that waits for a webhook."""
    reports = [report(kind, visit, time=when) for kind in ("appeared", "left")]
    EventStore(gallery.database, {"hook": {"appeared"}}, True).write(reports)


def kept(gallery):
    return {sighting.visit for sighting in Sightings(gallery.database).find()}


class Machine:
    """Its clocks are made up. Each `run` is a new start of the service."""

    def __init__(self, gallery):
        self.gallery, self.now, self.uptime = gallery, TODAY, 0.0

    def run(self, hours=0, keep_days=None):
        self.service = Retention(self.gallery.database, keep_days)
        self.service.purge()
        self.go_on(hours)

    def go_on(self, hours):
        for _ in range(hours):
            self.now, self.uptime = self.now + HOUR, self.uptime + HOUR
            self.service.purge()


@pytest.fixture
def machine(gallery, monkeypatch):
    machine = Machine(gallery)
    clocks = SimpleNamespace(time=lambda: machine.now, monotonic=lambda: machine.uptime)
    monkeypatch.setattr(retention, "time", clocks)
    for age in 31, 20, 0:
        see(gallery, f"{age} days old", TODAY - age * DAY)
    return machine


YOUNG = {"20 days old", "0 days old"}


@pytest.mark.parametrize("days", [11, 400, 40_000])
@pytest.mark.parametrize("has_run", [True, False], ids=["own store", "store of 0.2"])
def test_a_clock_that_is_ahead_erases_nothing_and_is_named(machine, caplog, days, has_run):
    if has_run:
        machine.run()
    machine.now += days * DAY
    for start in range(3):
        machine.run(hours=2)
        see(machine.gallery, f"misdated {start}", machine.now)
    assert kept(machine.gallery) > YOUNG
    assert Outbox(machine.gallery.database).waiting() == {"hook": 5}
    assert caplog.text.count(f"jumped {days}.0 days ahead") == 3
    machine.now -= days * DAY
    machine.run()
    assert kept(machine.gallery) > YOUNG and machine.service.problem is None


def test_a_jump_while_it_runs_is_no_running_though_both_clocks_make_it(machine):
    machine.run(hours=1)
    machine.now, machine.uptime = machine.now + 400 * DAY, machine.uptime + 400 * DAY
    machine.go_on(hours=5)
    assert kept(machine.gallery) == YOUNG and "2.8 more days" in machine.service.problem


def test_a_machine_that_was_off_for_months_catches_up_across_restarts(machine):
    machine.run()
    machine.now += 100 * DAY
    for _ in range(8):  # nine hours each, and then off for longer than any step that is believed
        assert kept(machine.gallery) == YOUNG
        machine.run(hours=9)
        machine.now += 4 * DAY
    assert kept(machine.gallery) == set() and not Outbox(machine.gallery.database).waiting()


def test_a_second_jump_has_its_own_probation(machine):
    machine.run()
    machine.now += 4 * DAY
    machine.run(hours=71)
    machine.now += 400 * DAY
    machine.run(hours=70)
    assert kept(machine.gallery) == YOUNG and machine.service.problem


def test_a_weekend_off_is_no_jump_unless_the_period_is_short(machine, caplog):
    machine.run()
    machine.now += 2.7 * DAY
    machine.run()
    assert "clock" not in caplog.text
    see(machine.gallery, "today", machine.now)
    machine.now += 2.7 * DAY
    machine.run(hours=1, keep_days=2)
    assert kept(machine.gallery) == {"today"} and machine.service.problem


def test_a_start_in_1970_and_the_time_servers_answer_erase_nothing(machine, caplog):
    machine.run()
    machine.now = 0.0
    machine.run(hours=1)
    see(machine.gallery, "misdated", machine.now)
    machine.now = TODAY + HOUR
    machine.go_on(hours=1)
    assert kept(machine.gallery) == {"misdated", *YOUNG} and "gone back" in caplog.text


def test_what_is_dated_in_the_future_goes_after_one_period(machine):
    machine.run(hours=30, keep_days=1)
    machine.now += 400 * DAY
    machine.run()
    see(machine.gallery, "misdated", machine.now)
    machine.now -= 400 * DAY
    machine.run(hours=23)
    assert kept(machine.gallery) == {"misdated"}
    machine.run(hours=2)
    assert kept(machine.gallery) == set()


@given(st.lists(st.tuples(st.floats(4, 1000), st.floats(0, 1)), max_size=60))
def test_no_wrong_clocks_are_believed_before_the_probation_is_over(starts):
    clock, running = Clock(TODAY), 0.0
    for days_ahead, hours in starts:
        running += hours * HOUR
        clock = clock.advanced(TODAY + running + days_ahead * DAY, hours * HOUR, 30 * DAY)
    assert running < PROBATION and clock.trusted == pytest.approx(TODAY + running, abs=1)


@pytest.mark.slow
def test_the_real_service_400_days_ahead(serve, doorbell, home):
    with Gallery(home) as gallery:
        see(gallery, "expired", time.time() - 40 * DAY)
        see(gallery, "yesterday's", time.time() - DAY)
    # `faketime` forks, and would keep our signals to itself.
    library = subprocess.check_output(
        [program("faketime"), "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True
    )
    ahead = {"LD_PRELOAD": library.strip(), "FAKETIME": "+400d"}
    for real_uptime in "0", "1":
        ahead["FAKETIME_DONT_FAKE_MONOTONIC"] = real_uptime
        served = serve(doorbell, environment=os.environ | ahead)
        wait_for(lambda served=served: "days ahead" in served.log)
        served.event("camera_online")
        with served.connect() as client:
            assert "Expiry is held back" in client.get("/api/status").text
            assert "facetrail_expiry_held 1.0" in client.get("/metrics").text
            assert client.get("/health").status_code == 200
        assert served.end() == 0
        with Gallery(home) as gallery:
            assert kept(gallery) & {"expired", "yesterday's"} == {"yesterday's"}
