"""Erases what has expired, but not on the word of a clock that may be wrong.

The store remembers a trusted time, which runs on while the service does. A clock that is far ahead
of it has jumped, or the machine was off for long, and nothing tells the two apart. So expiry goes
by the trusted time until the new one has stood for some days of running. Without a service, every
program that opens the store does the same.
"""

import contextlib
import json
import logging
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from facetrail.core.errors import StoreError
from facetrail.core.times import DAY, iso_time
from facetrail.storage.database import Database
from facetrail.storage.outbox import Outbox
from facetrail.storage.sightings import Sightings
from facetrail.storage.snapshots import Kind, Snapshots

log = logging.getLogger(__name__)

SETTING = "clock"
WARNING_PAUSE = 3600.0  # s between warnings that footage is dropped
INTERVAL = 60.0  # s between purges
PROBATION = 3 * DAY  # of running; enough for a time server, or a person, to put a clock right
LARGE_SHARE = 0.1  # of the retention period; a step that would erase less is believed at once
SMALL_STEP = 3600.0  # s; believed whatever the period


@dataclass(frozen=True)
class Clock:
    """Times are seconds since 1970, and durations are seconds of running."""

    trusted: float
    """Expiry counts back from here."""
    claimed: float | None = None
    """A time far ahead of that, which is on probation. It runs on too."""
    stood: float = 0.0
    """For how long it has."""
    since_set_back: float = 0.0
    """Whatever is dated in the future is at least this old."""
    noted: float = 0.0
    """What the clock read."""
    uptime: tuple[str, float] | None = None
    """`_uptime` then."""

    def advanced(self, now: float, ran: float, period: float) -> Self:
        """After `ran` more seconds of running, the clock reads `now`."""
        slack = _slack(period)
        trusted, stood = self.trusted + ran, self.stood + ran
        claimed = None if self.claimed is None else self.claimed + ran
        set_back = now < (claimed or trusted) - slack
        if claimed is not None and stood >= min(PROBATION, period):
            trusted, claimed = claimed, None
        if now <= trusted + slack:
            trusted, claimed, stood = now, None, 0.0
        elif claimed is None:
            claimed, stood = now, 0.0
        else:  # a further jump waits its turn, so a machine that is often off still catches up
            claimed = min(claimed, now)
        age = 0.0 if set_back else self.since_set_back + ran
        return type(self)(trusted, claimed, stood, age, now, _uptime())


class Retention:
    """One thread calls `purge` whenever it is due. Without `keep_days`, the store's own apply."""

    def __init__(
        self, database: Database, keep_days: float | None, footage_mb: float = math.inf
    ) -> None:
        self.due = 0.0
        """On the monotonic clock."""
        self.problem: str | None = None
        """Why expiry is held back, if it is."""
        self.dropped = 0
        """Waiting events that were too old or too many."""
        self._database, self._keep_days = database, keep_days
        self._sightings, self._outbox = Sightings(database), Outbox(database)
        self._snapshots, self._footage_mb = Snapshots(database), footage_mb
        self._footage_warning = "", -math.inf
        self._stated_days: float | None = None
        self._saved_at = time.monotonic()
        self._last_seen = _last_seen(database)
        """Taken before anything is stored under a time that may be wrong."""

    @property
    def footage_problem(self) -> str | None:
        """Why scenes or clips have lately been dropped."""
        text, when = self._footage_warning
        return text if time.monotonic() - when < WARNING_PAUSE else None

    def make_room(self) -> None:
        if dropped := self._snapshots.make_room(self._footage_mb * 1e6):
            what = "clips and scenes" if dropped[Kind.SCENE] else "clips"
            self.warn_of_footage(
                f"the oldest {what} are dropped, to stay within max_footage_mb = "
                f"{self._footage_mb:g} and to leave room on the disk"
            )

    def warn_of_footage(self, cause: str) -> None:
        if (text := f"scenes and clips: {cause}") != self.footage_problem:
            self._footage_warning = text, time.monotonic()
            log.warning("%s.", text.capitalize()[0] + text[1:])

    def purge(self) -> None:
        """One batch of sightings, so that the caller's other work is not held up."""
        period = self._period(self._keep_days or self._sightings.keep_days())
        clock = self._clock(period)
        misdated = time.time() + _slack(period) if clock.since_set_back > period else math.inf
        more = self._sightings.purge(clock.trusted, self._keep_days, after=misdated)
        if not more and (dropped := self._outbox.trim(clock.trusted - period)):
            self.dropped += dropped
            log.warning("%d undelivered events were too old or too many, and are dropped.", dropped)
        self.make_room()
        # It comes last, since on a full disk only the purge can make room for it.
        self._database.set_setting(SETTING, json.dumps(asdict(clock)))
        self._saved_at = time.monotonic()
        self.due = 0.0 if more else time.monotonic() + INTERVAL

    def _period(self, days: float) -> float:
        """In seconds. It is stated at the start, and if a restore brings another."""
        if days != self._stated_days:
            kept = "for ever" if days == math.inf else f"for {days:g} day{'s' * (days != 1)}"
            log.info("Sightings are kept %s, enrolled people until you forget them.", kept)
        self._stated_days = days
        return days * DAY

    def _clock(self, period: float) -> Clock:
        now, before = time.time(), self._stored()
        # Some systems' monotonic clocks count a suspension, which is no running.
        clock = before.advanced(now, min(time.monotonic() - self._saved_at, SMALL_STEP), period)
        if (behind := before.trusted - now) > _slack(period):
            log.warning(
                "The clock has gone back %.1f days, to %s. Check it.", behind / DAY, iso_time(now)
            )
        held = clock.claimed is not None and period < math.inf
        was_held, self.problem = self.problem, None
        if held:
            left = min(PROBATION, period) - clock.stood
            self.problem = (
                f"the clock has jumped {(now - clock.trusted) / DAY:.1f} days ahead, or the store "
                f"was not in use for that long. Expiry is held back until the new time has stood "
                f"for {left / DAY:.1f} more days of running. Check the clock"
            )
            if not was_held:
                log.warning("It is %s: %s.", iso_time(now), self.problem)
        elif was_held:
            log.info("Expiry follows the clock again.")
        return clock

    def _stored(self) -> Clock:
        return _stored(self._database, self._last_seen)


def expire(database: Database) -> None:
    """For a program that has just opened the store. A running service leaves it nothing to do."""
    now, sightings, before = time.time(), Sightings(database), _stored(database, math.inf)
    period, idle = sightings.keep_days() * DAY, now - before.noted
    if abs(idle) < SMALL_STEP or period == math.inf or not sightings.any_before(math.inf):
        return
    uptime = _uptime()
    if uptime and before.uptime and uptime[0] == before.uptime[0]:
        ran = uptime[1] - before.uptime[1]  # the machine has run all the while, and has counted
    else:
        ran = 0.0 if before.claimed is None else min(max(idle, 0.0), PROBATION)
    clock = before.advanced(now, ran, period)
    with contextlib.suppress(StoreError):  # the next program tries again
        while sightings.purge(clock.trusted):
            pass
        Outbox(database).trim(clock.trusted - period)
        database.set_setting(SETTING, json.dumps(asdict(clock)))
    if clock.claimed is not None and sightings.any_before(now - period):
        log.warning(
            "The store was not in use for %.0f days, or the clock is wrong. Expired sightings are "
            "erased once the date has held for %.1f more days.",
            (now - clock.trusted) / DAY,
            (min(PROBATION, period) - clock.stood) / DAY,
        )


def _stored(database: Database, at_most: float) -> Clock:
    if saved := database.setting(SETTING):
        return Clock(**json.loads(str(saved)))
    return Clock(min(at_most, _last_seen(database)))  # a restore may be older


def _uptime() -> tuple[str, float] | None:
    """On Linux: which start of the machine this is, and the seconds since, whatever the clock."""
    with contextlib.suppress(OSError):
        start = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return start, float(Path("/proc/uptime").read_text().split()[0])
    return None


def _last_seen(database: Database) -> float:
    """What a store that has no trusted time yet goes by."""
    query = """
        SELECT max(time) FROM (SELECT time FROM outbox
            UNION ALL SELECT max(started) FROM sightings WHERE recording_id IS NULL)
    """
    with database.reading() as db:
        (latest,) = db.execute(query).fetchone()
    return time.time() if latest is None else float(latest)


def _slack(period: float) -> float:
    return min(max(LARGE_SHARE * period, SMALL_STEP), PROBATION)
