"""The service's cameras as Ray actors. Ray places them; the head relays what they report."""

import contextlib
import functools
import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from facetrail.cluster.camera_host import CameraHost
from facetrail.cluster.shipping import ModelFiles, SharedSnapshot, cluster_cores, worker_error
from facetrail.core.errors import FacetrailError, InputError
from facetrail.core.settings import Settings
from facetrail.identity.recogniser import Recogniser
from facetrail.media.live import State
from facetrail.media.sources import Clip
from facetrail.media.webcams import Webcam
from facetrail.recognition.snapshot import Snapshot
from facetrail.service.config import CameraConfig
from facetrail.service.fleet import Assignment
from facetrail.service.host import News
from facetrail.service.remote_camera import PICTURE_WAIT, RemoteCamera, pass_on
from facetrail.storage.gallery import Gallery

log = logging.getLogger(__name__)

# An actor can use a whole core, but claims less. So when nodes are lost, the others take over at
# a lower frame rate, where a full claim would leave cameras waiting for a free core.
CLAIMED_CORES = 0.25
CALLS_AT_ONCE = 3  # an exchange that waits for news, a picture, and the call to stop
POLL = 0.2  # s
STOP_WAIT = 3.0  # s for the actors' last reports


class _Group:
    """The cameras of one actor."""

    def __init__(self, cameras: Sequence[RemoteCamera]) -> None:
        self.cameras = {camera.name: camera for camera in cameras}
        self.actor: Any = None
        self.revision = -1
        """Of the gallery that the actor has."""


class RayFleet:
    """One actor for each of the cluster's cores, with the cameras dealt out among them."""

    def __init__(
        self, gallery: Gallery, settings: Settings, assignment: Assignment, recogniser: Recogniser
    ) -> None:
        self.cameras = [
            RemoteCamera(name, _portable(name, config), assignment.report)
            for name, config in assignment.cameras.items()
        ]
        count = min(assignment.workers or cluster_cores(), len(self.cameras))
        self._groups = [_Group(self.cameras[first::count]) for first in range(count)]
        self._gallery, self._settings, self._models = gallery, settings, recogniser.models
        self._on_delay = assignment.on_delay
        self._files = ray.put(ModelFiles.of(self._models))
        self._snapshot, self._shared = Snapshot.of(gallery, self._models), SharedSnapshot()
        self._host: Any = ray.remote(
            num_cpus=CLAIMED_CORES, max_concurrency=CALLS_AT_ONCE, scheduling_strategy="SPREAD"
        )(CameraHost)
        self._calls: dict[Any, _Group] = {}
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._relay, name="ray relay", daemon=True)

    def start(self, decoder_threads: int) -> None:
        self._decoder_threads = decoder_threads
        self._thread.start()

    def tick(self) -> None:
        if self._failure:
            raise self._failure
        try:
            if self._gallery.revision() != self._snapshot.number:
                self._snapshot = Snapshot.of(self._gallery, self._models)
        except FacetrailError as error:
            log.warning("The gallery could not be read again: %s", error)

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(STOP_WAIT)
        for camera in self.cameras:
            camera.end_visits()

    def close(self, deadline: float) -> None:
        """Ray ends the actors when the connection closes."""

    def _relay(self) -> None:
        try:
            for group in self._groups:
                self._place(group)
            while self._calls or not self._stopping.wait(POLL):
                for call in self._answered():
                    self._take(call, self._calls.pop(call))
        except Exception as error:  # raised again by `tick`, which ends the service
            self._failure = worker_error(error) if isinstance(error, RayTaskError) else error

    def _answered(self) -> list[Any]:
        calls = list(self._calls)
        if calls and ray.wait(calls, timeout=POLL)[0]:
            return list(ray.wait(calls, num_returns=len(calls), timeout=0)[0])
        return []

    def _place(self, group: _Group) -> None:
        cameras = {n: c.config for n, c in group.cameras.items() if c.status.state != State.ENDED}
        if not cameras:
            return
        group.actor = self._host.remote()
        gallery = self._changed_gallery(group, always=True)
        call = group.actor.start.remote(
            cameras, self._files, gallery, self._settings, self._decoder_threads
        )
        self._calls[call] = group

    def _take(self, call: Any, group: _Group) -> None:
        try:
            news: News = ray.get(call)
        except RayTaskError:
            raise
        except RayError:
            self._replace(group)
            return
        pass_on(group.cameras, functools.partial(_picture, group.actor), self._on_delay, news)
        if not self._stopping.is_set():
            self._calls[group.actor.exchange.remote(self._changed_gallery(group))] = group
        elif group.actor:
            self._calls[group.actor.stop.remote()], group.actor = group, None

    def _replace(self, group: _Group) -> None:
        """One that is only out of reach is ended too, so that no camera is watched twice."""
        if self._stopping.is_set():
            return
        with contextlib.suppress(RayError):
            ray.kill(group.actor)
        for camera in group.cameras.values():
            camera.lose_host("its Ray worker was lost")
        self._place(group)

    def _changed_gallery(self, group: _Group, *, always: bool = False) -> Any:
        snapshot = self._snapshot
        if snapshot.number == group.revision and not always:
            return None
        group.revision = snapshot.number
        return self._shared.reference(snapshot)


def _picture(actor: Any, name: str, width: int) -> bytes | None:
    try:
        jpeg: bytes | None = actor and ray.get(
            actor.picture.remote(name, width), timeout=PICTURE_WAIT
        )
    except RayError:
        return None
    return jpeg


def _portable(name: str, config: CameraConfig) -> CameraConfig:
    source = config.source
    if isinstance(source, Webcam):
        raise InputError(f"camera {name} is a webcam, which another node cannot read: drop --ray")
    if isinstance(source, Clip):
        return config.model_copy(update={"source": replace(source, path=source.path.absolute())})
    return config
