"""Routes that show, add and change cameras. Each takes a camera's id or its name."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from facetrail.cameras.certificates import KnownCertificates
from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.sources import Source
from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.media.address import Address
from facetrail.service.api.common import Json, jpeg
from facetrail.service.cameras.listing import network_camera
from facetrail.service.cameras.reconnecting import login_of
from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.cameras.supervisor import Camera
from facetrail.service.cameras.zones import Zones
from facetrail.service.config import CameraConfig
from facetrail.service.core import Service

TEST_WAIT = 20.0  # s for a camera that is tested to send a picture
TEST_TURN = 5.0  # s for the test before to end, as it does once its client has left


class _Keys(BaseModel):
    """No others: `KEY_env` would read the service's environment. `CameraList` checks values."""

    model_config = ConfigDict(extra="forbid")
    name: str | None = None
    substream: str | None = None
    username: str | None = None
    password: str | None = None

    def table(self) -> Json:
        return self.model_dump(exclude_unset=True)


class _Changes(_Keys):
    min_face: float | None = None
    watch: list[Any] = []
    ignore: list[Any] = []
    clips: bool = False


class _Connection(_Keys):
    source: str = ""


class _Edits(_Changes, _Connection):
    add: dict[Literal["watch", "ignore"], list[Any]] = {}
    remove: dict[Literal["watch", "ignore"], list[Any]] = {}


class _NewCamera(_Changes):
    source: str
    skim: bool = True


def routes(service: Service) -> APIRouter:
    router, listed, testing = APIRouter(), service.camera_list, threading.Semaphore()

    def described(camera: Camera) -> Json:
        return _to_json(camera) | {"added": listed.is_added(camera.name)}

    def tested(camera: CameraConfig, request: Request) -> Response:
        def abandoned() -> bool:
            return from_thread.run(request.is_disconnected)

        if not testing.acquire(timeout=TEST_TURN):
            raise HTTPException(429, "another camera is being tested; try again in a moment")
        try:
            frame = _first_frame(camera.source, service.gallery.folder, abandoned)
            if camera.substream:
                _first_frame(camera.substream, service.gallery.folder, abandoned, "substream: ")
        finally:
            testing.release()
        return jpeg(to_jpeg(frame.bgr(), 1280))

    @router.get("")
    async def cameras() -> list[Json]:
        return [described(camera) for camera in service.cameras]

    @router.post("", status_code=201)
    def add_camera(new: _NewCamera) -> Json:
        return described(service.camera(listed.add(new.table())))

    @router.post("/test")
    def test_camera(new: _NewCamera, request: Request) -> Response:
        """One picture from an address, or why there is none. Nothing is added."""
        return tested(network_camera(new.table()), request)

    @router.post("/{camera:path}/test")
    def test_changes(camera: str, changes: _Connection, request: Request) -> Response:
        """The same for a camera that was added here, as it would be after these changes."""
        return tested(listed.as_changed(camera, changes.table()), request)

    @router.get("/{camera:path}/picture")
    def camera_picture(camera: str, width: Annotated[int, Query(ge=16)] = 1920) -> Response:
        """The latest frame that was analysed, with its faces drawn, at most `width` wide."""
        if (picture := service.camera(camera).picture(width)) is None:
            raise HTTPException(503, "the camera is offline")
        return jpeg(picture)

    @router.delete("/{camera:path}/still", status_code=204)
    def report_still_faces(camera: str) -> None:
        """Unlearn the faces that never move, so that they are reported again."""
        found = service.camera(camera)
        found.static_faces = ()
        listed.change(found.name, {})

    @router.get("/{camera:path}")
    async def one_camera(camera: str) -> Json:
        return described(service.camera(camera))

    @router.patch("/{camera:path}")
    def change_camera(camera: str, edits: _Edits) -> Json:
        """`add` and `remove` change single zones, and so undo nobody else's work."""
        table = edits.table()
        add, remove = table.pop("add", None), table.pop("remove", None)
        return described(service.camera(listed.change(listed.named(camera), table, add, remove)))

    @router.delete("/{camera:path}", status_code=204)
    def remove_camera(camera: str) -> None:
        """Its sightings stay."""
        listed.remove(listed.named(camera))

    return router


def _first_frame(
    source: Source, certificates: Path, abandoned: Callable[[], bool], label: str = ""
) -> Frame:
    with LiveSource(source, certificates=KnownCertificates(certificates)) as live:
        deadline = time.monotonic() + TEST_WAIT
        while live.status.state is not State.OFFLINE and time.monotonic() < deadline:
            if frame := live.take(0.1):
                return frame
            if abandoned():
                break
        raise InputError(label + (live.status.message or "no picture arrives"))


def _to_json(camera: Camera) -> Json:
    status, figures, config = camera.status, camera.figures, camera.config
    zones = Zones(config.watch, config.ignore)
    still = [spot.box for spot in camera.static_faces if zones.count(*spot.box.centre)]
    return {
        "id": camera.id,
        "name": camera.name,
        "state": status.state,
        "reason": status.fault,
        "message": status.message,
        "received_rate": round(figures.received_rate, 1),
        "analysed_rate": round(figures.analysed_rate, 1),
        "overloaded": figures.overloaded,
        "asleep": figures.asleep,
        "dozing": figures.dozing,
        "substream": config.substream and str(config.substream),
        "source": str(config.source) if isinstance(config.source, Address) else None,
        "login": bool(login_of(config.source) or login_of(config.substream)),
        **{key: getattr(config, key) for key in ("min_face", "watch", "ignore", "clips")},
        "still": [[round(v, 4) for v in box] for box in still],
    }
