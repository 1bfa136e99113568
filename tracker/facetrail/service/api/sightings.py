"""Routes for the history, and for the strangers in it who come again."""

import math
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.core.times import parse_time
from facetrail.library.ranking import OFFERED
from facetrail.service.api.common import Id, Json, SightingId, jpeg
from facetrail.service.api.teaching import Teacher
from facetrail.service.cameras.group import ascii_id
from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.core import Service
from facetrail.storage.browsing import Browser, Listed
from facetrail.storage.sightings import NoSightingError, SightingFilter
from facetrail.storage.snapshots import Kind, Snapshots

MAX_SIGHTINGS = 1000  # in one answer
MAX_VISITORS = 100
GROUPING_WAIT = 3.0  # s; a day's new sightings take less

_NONE = frozenset[int]()


class _NameOrNobody(BaseModel):
    name: str | None


def routes(service: Service, teacher: Teacher) -> APIRouter:
    router, database = APIRouter(), service.gallery.database
    browser, footage = Browser(database), Snapshots(database)

    def camera_named(typed: str) -> str:
        names = [*(camera.name for camera in service.cameras), *service.sightings.cameras()]
        exact = [name for name in names if typed in (name, ascii_id(name))]
        return next(iter(exact or [n for n in names if name_key(n) == name_key(typed)]), typed)

    def content(sighting_id: int, kind: Kind) -> bytes:
        if (found := footage.get(sighting_id, kind)) is None:
            raise NoSightingError(f"there is no {kind} of sighting {sighting_id}")
        return found

    @router.get("")
    def sightings(
        request: Request,
        person: str | None = None,
        unknown: bool = False,
        camera: str | None = None,
        since: str | None = None,
        until: str | None = None,
        before: str | None = None,
        limit: Annotated[int, Query(ge=1, le=MAX_SIGHTINGS)] = 100,
    ) -> Response:
        """The latest first. `before` takes a sighting's `cursor`, and gives those after it."""
        someone = None if person is None else service.gallery.person(person)
        end = math.inf if until is None else parse_time(until, end=True)
        wanted = SightingFilter(
            person=None if person is None else someone.id if someone else 0,
            unknown=unknown,
            camera=camera and camera_named(camera),
            since=-math.inf if since is None else parse_time(since),
        )
        found = browser.page(
            wanted, limit + 1, min((end, 0), _place(before)) if before else (end, 0)
        )
        page = [sighting_json(each) for each in found[:limit]]
        response = JSONResponse(page)
        if len(found) > limit:
            query = request.url.include_query_params(before=page[-1]["cursor"]).query
            response.headers["Link"] = f'<?{query}>; rel="next"'
        return response

    @router.get("/closest")
    def closest(id: Annotated[list[SightingId], Query(max_length=OFFERED)]) -> list[Json]:
        """For those of these unknown sightings that may well be someone enrolled: who."""
        found = teacher.suggestions.closest(id)
        return [
            {"id": key, "name": who.name, "person_id": who.id, "log_odds": round(odds, 2)}
            for key, (who, odds) in found.items()
        ]

    @router.get("/{sighting_id}")
    def sighting(sighting_id: Id) -> Json:
        for found in browser.these([sighting_id]):
            return sighting_json(found)
        raise NoSightingError(f"there is no sighting {sighting_id}")

    @router.get("/{sighting_id}/picture")
    def sighting_picture(sighting_id: Id) -> Response:
        return jpeg(to_jpeg(service.sightings.view(sighting_id).crop))

    @router.get("/{sighting_id}/scene")
    def sighting_scene(sighting_id: Id) -> Response:
        return jpeg(content(sighting_id, Kind.SCENE))

    @router.get("/{sighting_id}/clip")
    def sighting_clip(sighting_id: Id) -> Response:
        return Response(content(sighting_id, Kind.CLIP), media_type="video/mp4")

    @router.put("/{sighting_id}/name")
    def name_sighting(sighting_id: Id, said: _NameOrNobody) -> Json:
        """Name a stranger or correct a name. With null, it shows nobody who is enrolled."""
        return teacher.name_sighting(sighting_id, said.name)

    @router.delete("/{sighting_id}", status_code=204)
    def remove_sighting(sighting_id: Id) -> None:
        service.gallery.erase_sighting(sighting_id, teacher.timelines)

    return router


def visitor_routes(teacher: Teacher) -> APIRouter:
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

    @router.put("/{visitor_id}/name")
    def name_visitor(
        visitor_id: Id,
        name: Annotated[str, Body()],
        without: Annotated[frozenset[int], Body()] = _NONE,
        shown: Annotated[frozenset[int] | None, Body()] = None,
    ) -> Json:
        """Name a visitor's sightings: those in `shown`, or else all, but not those in `without`."""
        return teacher.name_visitor(visitor_id, name, without, shown)

    return router


def _place(cursor: str) -> tuple[float, int]:
    started, _, key = cursor.rpartition("_")
    try:
        if math.isfinite(float(started)) and 0 <= int(key) < 2**63:
            return float(started), int(key)
    except ValueError:
        pass
    raise InputError("before: give the cursor of a sighting")


def sighting_json(listed: Listed) -> Json:
    sighting = listed.sighting
    return sighting.to_json() | {
        "camera_id": ascii_id(sighting.source) if sighting.recording_id is None else None,
        "person_id": listed.person_id,
        "present": listed.present,
        "has": sorted(listed.kept),
        "cursor": f"{sighting.started!r}_{sighting.id}",
    }
