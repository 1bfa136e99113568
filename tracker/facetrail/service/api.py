"""The HTTP routes. `guard.Guard` stands before them."""

import asyncio
import itertools
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from facetrail.core.errors import FacetrailError, StoreError
from facetrail.core.times import parse_time
from facetrail.service.cameras import to_jpeg
from facetrail.service.core import Service
from facetrail.service.journal import present
from facetrail.service.metrics import make_registry
from facetrail.service.page import page
from facetrail.service.stream import MAX_LISTENERS, EventStream
from facetrail.service.supervisor import Camera
from facetrail.service.teaching import Teacher, remarks
from facetrail.storage.gallery import NameTakenError, NotEnrolledError

MAX_BODY = 16_000  # bytes, of anything but a photo
MAX_PHOTO = 40_000_000  # bytes; a 108-megapixel JPEG has about 25 million
MAX_UPLOADS = 4  # photos held in memory at once; others wait their turn
UPLOAD_TIMEOUT = 120.0  # s
MAX_SIGHTINGS = 1000  # in one answer
MAX_VISITORS = 100
GROUPING_WAIT = 3.0  # s; a day's new sightings take less

Id = Annotated[int, Path(ge=1, lt=2**63)]
Json = dict[str, Any]
_NONE = frozenset[int]()


class _NameOrNobody(BaseModel):
    name: str | None


def make_app(service: Service, teacher: Teacher, stream: EventStream) -> FastAPI:
    app = FastAPI(
        title="facetrail",
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load scripts from elsewhere
        redoc_url=None,
        max_body_size=MAX_BODY,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={FacetrailError: _refuse, RequestValidationError: _refuse},
    )
    registry = make_registry(service)
    app.get("/", include_in_schema=False)(page)

    @app.get("/health")
    async def health(response: Response) -> Json:
        """It needs no token, so it tells only whether all works. `/api/status` says what not."""
        failing = service.failures()
        response.status_code = 503 if failing else 200
        return {"status": "failing" if failing else "ok"}

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/api/status")
    async def status() -> Json:
        return {"models": service.recogniser.models.name, "problems": service.problems()}

    @app.get("/api/events")
    async def events() -> Response:
        if stream.full:
            raise HTTPException(429, f"{MAX_LISTENERS} clients are listening already")
        return StreamingResponse(stream.listen(), media_type="text/event-stream")

    app.include_router(_cameras(service), prefix="/api/cameras")
    app.include_router(_sightings(service, teacher), prefix="/api/sightings")
    app.include_router(_visitors(teacher), prefix="/api/visitors")
    app.include_router(_people(service, teacher), prefix="/api/people")
    return app


def _cameras(service: Service) -> APIRouter:
    router, by_id = APIRouter(), {camera.id: camera for camera in service.cameras}

    @router.get("")
    async def cameras() -> list[Json]:
        return [_camera_json(camera) for camera in service.cameras]

    @router.get("/{camera_id}/picture")
    def camera_picture(camera_id: str, width: Annotated[int, Query(ge=16)] = 1920) -> Response:
        """The latest frame that was analysed, with its faces drawn, at most `width` wide."""
        if camera_id not in by_id:
            raise HTTPException(404, "there is no camera with this id")
        if (picture := by_id[camera_id].picture(width)) is None:
            raise HTTPException(503, "the camera is offline")
        return Response(picture, media_type="image/jpeg")

    return router


def _sightings(service: Service, teacher: Teacher) -> APIRouter:
    router, history = APIRouter(), service.sightings

    @router.get("")
    def sightings(
        person: str | None = None,
        unknown: bool = False,
        camera: str | None = None,
        since: str | None = None,
        until: str | None = None,
        limit: Annotated[int, Query(ge=1, le=MAX_SIGHTINGS)] = 100,
    ) -> list[Json]:
        """The latest first."""
        found = history.find(
            person=person,
            unknown=unknown,
            camera=camera and history.camera_named(camera),
            since=None if since is None else parse_time(since),
            until=None if until is None else parse_time(until, end_of_day=True),
        )
        going_on = {presence.visit for presence in present(service.gallery.database)}
        return [
            sighting.to_json() | {"present": sighting.visit in going_on}
            for sighting in itertools.islice(found, limit)
        ]

    @router.get("/{sighting_id}/picture")
    def sighting_picture(sighting_id: Id) -> Response:
        return Response(to_jpeg(history.view(sighting_id).crop), media_type="image/jpeg")

    @router.put("/{sighting_id}/name")
    def name_sighting(sighting_id: Id, said: _NameOrNobody) -> Json:
        """Name a stranger or correct a name. With null, it shows nobody who is enrolled."""
        return {"notes": teacher.name_sighting(sighting_id, said.name)}

    @router.delete("/{sighting_id}", status_code=204)
    def remove_sighting(sighting_id: Id) -> None:
        history.remove(sighting_id)

    return router


def _visitors(teacher: Teacher) -> APIRouter:
    router = APIRouter()

    @router.get("")
    def visitors(
        response: Response, limit: Annotated[int, Query(ge=1, le=MAX_VISITORS)] = 20
    ) -> list[Json]:
        """Strangers who were seen more than once, the most often seen first.

        While the header `Facetrail-Grouping` is `true`, these are only the ones found so far.
        """
        # Only the request that starts the grouping waits, so none can pile up behind it.
        patience = 0.0 if teacher.visitors.grouping else GROUPING_WAIT
        found = teacher.visitors.find(limit=limit, patience=patience)
        response.headers["Facetrail-Grouping"] = str(teacher.visitors.grouping).lower()
        return [visitor.to_json() for visitor in found]

    @router.put("/{number}/name")
    def name_visitor(
        number: Id, name: Annotated[str, Body()], without: Annotated[frozenset[int], Body()] = _NONE
    ) -> Json:
        """Name all of a visitor's sightings, but for those in `without`."""
        return {"notes": teacher.name_visitor(number, name, without)}

    return router


def _people(service: Service, teacher: Teacher) -> APIRouter:
    router, gallery, uploads = APIRouter(), service.gallery, asyncio.Semaphore(MAX_UPLOADS)

    def name_of(person_id: int) -> str:
        for person in gallery.people():
            if person.id == person_id:
                return person.name
        raise NotEnrolledError(f"there is no person {person_id}")

    @router.get("")
    def people() -> list[Json]:
        return [asdict(person) for person in gallery.people()]

    @router.post("", status_code=201, max_body_size=MAX_PHOTO)
    async def enrol(name: str, request: Request) -> Json:
        """The body is one photo of the person, who may be new."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "send the photo itself as the body, and not a form")
        async with uploads:
            try:
                photo = await asyncio.wait_for(request.body(), UPLOAD_TIMEOUT)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(408, "the photo did not arrive in time") from None
            report = await run_in_threadpool(teacher.enrol, name, photo)
        return {"name": report.name, "added": len(report.added), "notes": remarks(report)}

    @router.put("/{person_id}/name", status_code=204)
    def rename(person_id: Id, name: Annotated[str, Body(embed=True)]) -> None:
        gallery.rename(name_of(person_id), name)

    @router.delete("/{person_id}", status_code=204)
    def forget(person_id: Id) -> None:
        gallery.forget(name_of(person_id))

    return router


def _camera_json(camera: Camera) -> Json:
    status, figures = camera.status, camera.figures
    return {
        "id": camera.id,
        "name": camera.name,
        "state": status.state,
        "reason": status.fault,
        "message": status.message,
        "received_rate": round(figures.received_rate, 1),
        "analysed_rate": round(figures.analysed_rate, 1),
        "overloaded": figures.overloaded,
    }


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    codes = {LookupError: 404, NameTakenError: 409, StoreError: 503}
    code = next((code for kind, code in codes.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": str(error)}, code)
