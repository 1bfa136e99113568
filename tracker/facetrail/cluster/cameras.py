"""A Ray actor as a host for the service's cameras. Ray chooses its node."""

import contextlib
import logging
import threading
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from facetrail.cameras.certificates import SOCKET_TIMEOUT, KnownCertificates
from facetrail.cameras.sources import Clip
from facetrail.cameras.webcams import Webcam
from facetrail.cluster.shipping import ModelFiles, SharedSnapshot, cluster_cores, worker_error
from facetrail.core.errors import FacetrailError, InputError, SourceError
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.service.cameras.group import TICK, CameraGroup, News, Orders
from facetrail.service.cameras.hosts import NEWS_WAIT, PICTURE_WAIT, Host, HostLostError
from facetrail.service.config import CameraConfig, Config
from facetrail.service.heap import share_one_heap
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

# An actor can use a whole core, but claims less. So when nodes are lost, the others take over at
# a lower frame rate, where a full claim would leave cameras waiting for a free core.
CLAIMED_CORES = 0.25
CALLS_AT_ONCE = 3  # an exchange that waits for news, and pictures

_Question = tuple[str, str, bool]
"""The arguments of `Certificates.admit`."""
_Answers = dict[_Question, bool | SourceError]


def ray_hosts(config: Config, gallery: Gallery, recogniser: Recogniser) -> list[Host]:
    """One for each of the cluster's cores."""
    for name, camera in config.named_cameras().items():
        if isinstance(camera.source, Webcam):
            raise InputError(f"camera {name} is a webcam, which no other node can read: drop --ray")
    supplies = _Supplies(gallery, recogniser.models, config.liveness)
    count = min(config.workers or cluster_cores(), max(len(config.cameras), 1))
    return [RayHost(supplies) for _ in range(count)]


class _Supplies:
    """What every actor needs, put into Ray's object store once. Any thread may call."""

    def __init__(self, gallery: Gallery, models: ModelSet, liveness: bool) -> None:
        self.models = ray.put(ModelFiles.of(models, liveness=liveness))
        self._gallery, self._models = gallery, models
        self._snapshot, self._shared = GalleryCopy.of(gallery, models), SharedSnapshot()
        self._certificates = KnownCertificates(gallery.folder)
        self._lock = threading.Lock()

    def answer(self, question: _Question) -> bool | SourceError:
        try:
            return self._certificates.admit(*question)
        except SourceError as error:
            return error

    def gallery(self) -> Any:
        """The same reference until the gallery changes."""
        with self._lock:
            try:
                if self._gallery.revision() != self._snapshot.number:
                    self._snapshot = GalleryCopy.of(self._gallery, self._models)
            except FacetrailError as error:
                log.warning("The gallery could not be read again: %s", error)
            return self._shared.reference(self._snapshot)


class RayHost:
    workers = 1

    def __init__(self, supplies: _Supplies) -> None:
        self._supplies = supplies
        self._actor: Any = None
        self._gallery: Any = None

    def start(self, orders: Orders) -> None:
        self._actor, self._gallery = _Actor.remote(), self._supplies.gallery()
        self._answers: _Answers = {}
        _get(self._actor.start.remote(_portable(orders), self._supplies.models, self._gallery))

    def obey(self, orders: Orders) -> None:
        _get(self._actor.obey.remote(_portable(orders)), NEWS_WAIT)

    def news(self) -> News:
        sent, self._gallery = self._gallery, self._supplies.gallery()
        changed = None if self._gallery is sent else self._gallery
        answer: tuple[News, list[_Question]] = _get(
            self._actor.exchange.remote(changed, self._answers), NEWS_WAIT
        )
        news, questions = answer
        self._answers = {question: self._supplies.answer(question) for question in questions}
        return news

    def picture(self, name: str, width: int) -> bytes | None:
        with contextlib.suppress(RayError):
            call = self._actor.picture.remote(name, width)
            jpeg: bytes | None = ray.get(call, timeout=PICTURE_WAIT)
            return jpeg
        return None

    def stop(self) -> News:
        news: News = _get(self._actor.stop.remote())
        return news

    def close(self) -> None:
        if self._actor:
            with contextlib.suppress(RayError):
                ray.kill(self._actor)


def _get(call: Any, timeout: float | None = None) -> Any:
    try:
        return ray.get(call, timeout=timeout)
    except RayTaskError as error:
        raise worker_error(error) from error
    except RayError as error:
        raise HostLostError("its Ray worker was lost") from error


def _portable(orders: Orders) -> Orders:
    def portable(camera: CameraConfig) -> CameraConfig:
        if isinstance(clip := camera.source, Clip):
            return camera.model_copy(update={"source": replace(clip, path=clip.path.absolute())})
        return camera

    return replace(orders, cameras={name: portable(each) for name, each in orders.cameras.items()})


class CameraHost:
    """The actor. Its cameras come with `start`, as Ray's head keeps a constructor's arguments."""

    def __init__(self) -> None:
        share_one_heap()
        self._questions: dict[_Question, Future[bool]] = {}

    def start(self, orders: Orders, models: ModelFiles, gallery: GalleryCopy) -> None:
        self._gallery = gallery
        self._group = CameraGroup(orders, Recogniser(models.load(), gallery, orders.settings), self)

    def obey(self, orders: Orders) -> None:
        self._group.obey(orders)

    def exchange(
        self, gallery: GalleryCopy | None, answers: _Answers
    ) -> tuple[News, list[_Question]]:
        """Take the gallery if it has changed. Answers once there is a report, or after a tick."""
        if gallery:
            self._gallery.update(gallery)
        for question, answer in answers.items():
            asked = self._questions.pop(question)
            asked.set_result(answer) if isinstance(answer, bool) else asked.set_exception(answer)
        return self._group.news(TICK), list(self._questions)

    def admit(self, server: str, fingerprint: str, trusted: bool) -> bool:
        """The head decides on cameras' certificates, as only it has a data folder."""
        asked = self._questions.setdefault((server, fingerprint, trusted), Future())
        return asked.result(SOCKET_TIMEOUT)

    def picture(self, name: str, width: int) -> bytes | None:
        return self._group.picture(name, width)

    def stop(self) -> News:
        return self._group.stop()


_Actor: Any = ray.remote(
    num_cpus=CLAIMED_CORES, max_concurrency=CALLS_AT_ONCE, scheduling_strategy="SPREAD"
)(CameraHost)
