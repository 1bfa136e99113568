"""Cameras at work: their sources, pipelines and visits, in whichever process hosts them."""

import collections
import logging
import math
import re
import time
import unicodedata
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from facetrail.cameras.certificates import Certificates
from facetrail.cameras.idle.decoder import Gate
from facetrail.cameras.idle.substream import Substream
from facetrail.cameras.live import LiveSource, State, Status
from facetrail.core.frame import Frame
from facetrail.core.results import FrameResult
from facetrail.core.settings import Settings
from facetrail.core.threads import Bell
from facetrail.identity.linking import by_faces, link
from facetrail.identity.recogniser import Recogniser
from facetrail.identity.tracklets import SPAN, Identity, TrackedFrame
from facetrail.media.drawing import annotate
from facetrail.media.packet_buffer import PacketBuffer
from facetrail.pipeline.driver import Driver
from facetrail.service.cameras.scheduler import Scheduler
from facetrail.service.cameras.snapshots import SnapshotMaker, to_jpeg
from facetrail.service.cameras.static_faces import Spot, StaticFaces
from facetrail.service.cameras.zones import Zones
from facetrail.service.config import CameraConfig
from facetrail.service.heap import release_freed_memory
from facetrail.storage.snapshots import Snapshot
from facetrail.timelines.visits import VisitChange, Visits

log = logging.getLogger(__name__)

TICK = 0.5  # s between looks at a camera that sends nothing, whose visits must end all the same
RATE_WINDOW = 10.0  # s over which frame rates are measured
OVERLOADED = 0.75  # analysing a smaller share of the frames is overload
RECOVERED = 0.9  # and this share ends it
PATIENCE = 0.12  # s that a frame may wait, so that several cameras' detections at once cost none
FAILURE_WINDOW = 60.0  # s; a camera is failing if its work hangs for this long,
FAILURES = 3  # or raises this often within it
MAX_UNFETCHED = 1000  # reports, and delays, held while nobody asks; the oldest go first
REMEMBERED_STRANGERS = 100  # for each camera, so that a cooldown knows one who returns
MIN_WORKERS = 4  # threads, where the host may have so many, for cameras that are added later
WATCHED = 3.0  # s for which a camera stays awake after its picture has been asked for
CLOSE_WAIT = 1.0  # s for all sources together; each frozen one takes its time
_CONNECTION = "source", "substream", "skim", "clips"


@dataclass(frozen=True)
class CameraReport:
    """Something that a camera has to tell."""

    camera: str
    news: VisitChange | Status
    time: float
    """Seconds since 1970."""
    epoch: float
    """Add it to a visit's times, which are on the monotonic clock."""
    footage: tuple[Snapshot, ...] = ()
    """Its times are on that clock too."""
    stranger: str | None = None
    """With `stranger` and `spoof`: a key that this camera's alerts of one face share."""


@dataclass(frozen=True)
class Figures:
    """One camera's. The counts are of frames, since its group started."""

    received: int = 0
    analysed: int = 0
    received_rate: float = 0.0
    analysed_rate: float = 0.0
    overloaded: bool = False
    failing: bool = False
    static_faces: tuple[Spot, ...] | None = None
    """The posters that it has learnt. None is not known."""
    asleep: bool = False
    """Nothing happens, so few of its frames are analysed."""
    dozing: bool = False
    """It is asleep, but has to decode more than its key frames to know that."""
    substream: Status | None = None


@dataclass(frozen=True)
class News:
    reports: list[CameraReport]
    delays: list[tuple[str, float]]
    """For each frame analysed: its camera, and the seconds from decoding to the result."""
    figures: dict[str, Figures]


@dataclass(frozen=True)
class Orders:
    """What a group is to do. They hold passwords, so they go in no log and no command line."""

    cameras: Mapping[str, CameraConfig]
    settings: Settings
    workers: int
    decoder_threads: int
    store_strangers: bool = True
    static_faces: Mapping[str, tuple[Spot, ...]] = field(default_factory=dict)
    """By camera: what it has learnt so far."""


def ascii_id(name: str) -> str:
    """For topics and addresses. A checksum keeps apart the names that ASCII would make alike."""
    plain = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    slug = "_".join(re.findall("[a-z0-9]+", plain))
    return (
        slug
        if slug.replace("_", " ") == name.lower()
        else f"{slug}-{zlib.crc32(name.encode()):08x}"
    )


class CameraGroup:
    """Cameras that share a recogniser and a few worker threads. They start at once.

    One thread asks for `news` without pause, gives new orders, and at last calls `stop`. Any may
    ask for a picture.
    """

    def __init__(
        self, orders: Orders, recogniser: Recogniser, certificates: Certificates | None = None
    ) -> None:
        self._reports: collections.deque[CameraReport] = collections.deque(maxlen=MAX_UNFETCHED)
        self._delays: collections.deque[tuple[str, float]] = collections.deque(maxlen=MAX_UNFETCHED)
        self._reported = Bell()
        self._ticked_at = -math.inf
        self._recogniser, self._certificates = recogniser, certificates
        self.scheduler = Scheduler(min(orders.workers, max(len(orders.cameras), MIN_WORKERS)))
        self._cameras: dict[str, _RunningCamera] = {}
        self.scheduler.start()
        self.obey(orders)

    def obey(self, orders: Orders) -> None:
        """A camera keeps its connection unless its streams, or how it reads them, change."""
        cameras = {}
        for name, camera in self._cameras.items():
            old, new = camera.config, orders.cameras.get(name)
            if new and all(getattr(new, key) == getattr(old, key) for key in _CONNECTION):
                camera.obey(orders)
                cameras[name] = camera
            else:
                camera.retire()
        for name in orders.cameras.keys() - cameras.keys():
            cameras[name] = camera = _RunningCamera(name, orders, self._recogniser, self)
            camera.connect(orders.decoder_threads, self._certificates)
        self._cameras = cameras

    def news(self, wait: float) -> News:
        """Answers once there is a report, or after `wait` seconds. Raises if a thread has died."""
        self._recogniser.check()
        self.scheduler.check()
        if time.monotonic() - self._ticked_at >= TICK:
            self._ticked_at = time.monotonic()
            for camera in self._cameras.values():
                camera.tick()
            release_freed_memory()
        self._reported.wait(wait)
        return self._news()

    def picture(self, name: str, width: int) -> bytes | None:
        """The latest frame that was analysed, with its faces drawn, as a JPEG at most this wide."""
        if camera := self._cameras.get(name):
            camera.gate.watched_until = time.monotonic() + WATCHED
        result = camera and camera.result
        return to_jpeg(annotate(result), width) if result else None

    def stop(self) -> News:
        """The last news, in which every visit ends."""
        for camera in self._cameras.values():
            camera.stop()
        self.scheduler.close()
        deadline = time.monotonic() + CLOSE_WAIT
        for camera in self._cameras.values():
            camera.end_visits()
            for source in camera.sources:
                if time.monotonic() < deadline:
                    source.close()
        self._reported.close()
        return self._news()

    def on_result(self, camera: str, result: FrameResult) -> None:
        """Called on a worker's thread, for every frame that is analysed."""
        self._delays.append((camera, time.monotonic() - result.frame.decoded_at))

    def report(self, report: CameraReport) -> None:
        self._reports.append(report)
        self._reported.ring()

    def _news(self) -> News:
        return News(
            [self._reports.popleft() for _ in range(len(self._reports))],
            [self._delays.popleft() for _ in range(len(self._delays))],
            {name: camera.figures for name, camera in self._cameras.items()},
        )


class _RunningCamera:
    """Its work runs on the scheduler's threads, one step at a time."""

    def __init__(
        self, name: str, orders: Orders, recogniser: Recogniser, group: CameraGroup
    ) -> None:
        self.config = orders.cameras[name]
        self.result: FrameResult | None = None
        self.figures = Figures()
        self._name, self._recogniser, self._group = name, recogniser, group
        self._packets = PacketBuffer() if self.config.clips else None
        self._snapshots = SnapshotMaker(name, self._packets, strangers=orders.store_strangers)
        self._strangers = list[Identity]()
        self._connected = self._ended = self._retired = False
        self._analysed, self._stepped_at = 0, time.monotonic()
        self._inbox: collections.deque[Status | Orders] = collections.deque()
        self._counts: collections.deque[tuple[float, int, int, int]] = collections.deque()
        self._failures = collections.deque([-math.inf] * FAILURES, maxlen=FAILURES)
        self._track(orders)
        self.gate = Gate(lambda frame: self._driver.min_face(frame))

    def connect(self, threads: int, certificates: Certificates | None) -> None:
        config, callbacks = self.config, (self._wake, self._post)
        gate = self.gate if config.skim else None
        self.source = LiveSource(
            config.source, *callbacks, threads, PATIENCE, certificates, self._packets, gate
        )
        self.sources = [self.source]
        if config.substream:
            self.sources.append(Substream(config.substream, self.gate, certificates).source)
        self._connected = True

    def obey(self, orders: Orders) -> None:
        before, self.config = self.config, orders.cameras[self._name]
        if self.config != before or (
            not orders.static_faces.get(self._name) and self._static_faces.spots
        ):
            self._post(orders)

    def retire(self) -> None:
        self._retired = True
        self.stop()
        self._wake()

    def stop(self) -> None:
        for source in self.sources:
            source.stop()

    def tick(self) -> None:
        self._wake()
        now, counts = time.monotonic(), (self.source.arrived, self.source.received, self._analysed)
        self._counts.append((now, *counts))
        while now - self._counts[0][0] > RATE_WINDOW:
            self._counts.popleft()
        since, *then = self._counts[0]
        span, overloaded = max(now - since, TICK), self.figures.overloaded
        rate_in, rate_due, rate_out = ((a - b) / span for a, b in zip(counts, then, strict=True))
        if span > RATE_WINDOW / 2:
            enough = (RECOVERED if overloaded else OVERLOADED) * rate_due
            overloaded = rate_due > 1 and rate_out < enough
        failing = (
            self._stepped_at < now - FAILURE_WINDOW or self._failures[0] > now - FAILURE_WINDOW
        )
        self.figures = Figures(
            counts[0],
            counts[2],
            rate_in,
            rate_out,
            overloaded,
            failing,
            self._static_faces.spots,
            asleep := self.gate.asleep and self.source.status.state is State.LIVE,
            asleep and self.gate.dozing,
            self.sources[1].status if self.sources[1:] else None,
        )

    def end_visits(self) -> None:
        self._tell(self._visits.close(now := time.monotonic()), now)

    def _wake(self) -> None:
        self._group.scheduler.request(self._step)

    def _post(self, item: Status | Orders) -> None:
        self._inbox.append(item)
        self._wake()

    def _track(self, orders: Orders) -> None:
        """Afresh, since zones apply only to new tracks."""
        config = orders.cameras[self._name]
        zones = Zones(config.watch, config.ignore) if config.watch or config.ignore else None
        settings = replace(orders.settings, min_face=config.min_face, liveness=config.liveness)
        self._visits = Visits(liveness=config.liveness)
        self._driver = Driver(self._recogniser, settings, live=True, zones=zones)
        self._static_faces = StaticFaces(orders.static_faces.get(self._name, ()))
        self._following = True
        """A face other than a poster's, or none has been looked for yet."""

    def _step(self) -> None:
        self._stepped_at = time.monotonic()
        while self._inbox and not self._retired:
            if isinstance(item := self._inbox.popleft(), Status):
                self._group.report(CameraReport(self._name, item, time.time(), 0.0))
                self._ended = item.state is State.ENDED
            else:
                self.end_visits()
                self._track(item)
        if frame := self._connected and self.source.take():
            self._analyse(frame)
            if self.source.waiting or self._ended:
                self._wake()
        elif self._ended or self._retired:
            self.end_visits()
        else:
            self._tell(self._visits.expire(now := time.monotonic()), now)

    def _analyse(self, frame: Frame) -> None:
        now = frame.decoded_at
        try:
            found = self._driver.step(frame)
            people = self._static_faces.without(found, now)
            self._following = self._driver.following > len(found.faces) - len(people.faces)
            # The detector is only spared the search for smaller faces, and finds some all the same.
            least = self.config.min_face or 0
            large = tuple(face for face in people.faces if face.box.size >= least)
            self.result = result = replace(people, faces=large)
            self._snapshots.note_small(people.faces, least, now)
            self._analysed += 1
            self._group.on_result(self._name, result)
            self._tell(self._visits.update(result, now), now, people)
        except Exception:  # one camera's odd frame must not end the watch of all
            if now - self._failures[-1] > FAILURE_WINDOW:
                log.exception("Camera %s: a frame could not be analysed.", self._name)
            self._failures.append(now)
            self.end_visits()

    def _tell(
        self, changes: list[VisitChange], now: float, result: TrackedFrame | None = None
    ) -> None:
        going_on = self._visits.going_on
        self.gate.busy = self._following or bool(going_on)
        self._snapshots.follow(going_on, result, now)
        epoch = time.time() - time.monotonic()
        for change in changes:
            footage, stranger = self._snapshots.footage(change), self._stranger(change, result)
            self._group.report(
                CameraReport(self._name, change, change.time + epoch, epoch, footage, stranger)
            )

    def _stranger(self, change: VisitChange, result: TrackedFrame | None) -> str | None:
        """They are linked as visitors are, so that nothing is kept of their hair and clothes."""
        tracklets = result.tracklets if result else ()
        found = (each.appearance.template for each in tracklets if each.number == change.tracklet)
        if not (template := next(found, None)):
            return None
        identifier = self._recogniser.identifier
        span = np.array([(0, change.tracklet, change.time, change.time)], SPAN)
        latest = sorted(self._strangers, key=lambda each: each.end)[1 - REMEMBERED_STRANGERS :]
        threshold = math.log(max(len(latest), 1) / identifier.settings.false_name_rate)
        self._strangers = link([*latest, Identity(span, template)], by_faces(identifier), threshold)
        spans = next(each.spans for each in self._strangers if span in each.spans)
        return str(spans[spans["start"].argmin()])
