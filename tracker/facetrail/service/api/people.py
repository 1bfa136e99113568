"""Routes for the people who are enrolled, and for their photos."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.responses import JSONResponse

from facetrail.core.decisions import LISTED
from facetrail.core.errors import NotEnrolledError
from facetrail.core.times import iso_time
from facetrail.library.ranking import OFFERED
from facetrail.service.api.common import MAX_PHOTO, Id, Json, SightingId, Uploads, jpeg
from facetrail.service.api.sightings import sighting_json
from facetrail.service.api.teaching import Teacher
from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.core import Service
from facetrail.storage import people as stored_people
from facetrail.storage.browsing import Browser


def routes(service: Service, teacher: Teacher) -> APIRouter:
    router, gallery, uploads = APIRouter(), service.gallery, Uploads()
    browser = Browser(gallery.database)

    @router.get("/people")
    def people() -> list[Json]:
        seen = {
            person: {"sighting": sighting, "camera": camera, "time": iso_time(time)}
            for person, (sighting, camera, time) in browser.last_seen().items()
        }
        portraits = browser.portraits()
        return [
            asdict(person)
            | {"portrait": portraits.get(person.id), "last_seen": seen.get(person.id)}
            for person in gallery.people()
        ]

    def name_of(person_id: int) -> str:
        with gallery.database.reading() as db:
            name = stored_people.name_of(db, person_id)
        if not name or not (found := gallery.person(name)) or found.id != person_id:
            raise NotEnrolledError(f"there is no person {person_id}")
        return name

    @router.get("/people/{person_id}")
    def person(person_id: Id) -> Json:
        for each in people():
            if each["id"] == person_id:
                return each
        raise NotEnrolledError(f"there is no person {person_id}")

    @router.get("/people/{person_id}/likely")
    def likely(person_id: Id, limit: Annotated[int, Query(ge=1, le=OFFERED)] = OFFERED) -> Response:
        """The unknown sightings that are likeliest to be them, the best first."""
        odds = dict(teacher.suggestions.likely(name_of(person_id))[:limit])
        found = browser.these([*odds])
        return JSONResponse(
            [sighting_json(e) | {"log_odds": round(odds[e.sighting.id], 2)} for e in found]
        )

    @router.post("/people/{person_id}/answers")
    def answer(
        person_id: Id,
        sightings: Annotated[frozenset[SightingId], Body(min_length=1, max_length=OFFERED)],
        same: Annotated[bool, Body()],
    ) -> Json:
        """Say that these unknown sightings are the person, or are not. It is one decision."""
        return teacher.answer(name_of(person_id), sightings, same)

    @router.post("/people", status_code=201, max_body_size=MAX_PHOTO)
    async def enrol(
        name: str, request: Request, file: Annotated[str, Query(max_length=200)] = "the photo"
    ) -> Json:
        """The body is one photo of the person, who may be new. `file` is noted as its origin."""
        return await uploads.use(request, lambda photo: teacher.enrol(name, photo, file))

    @router.put("/people/{person_id}/name", status_code=204)
    def rename(
        person_id: Id,
        response: Response,
        name: Annotated[str, Body()],
        merge: Annotated[bool, Body()] = False,
    ) -> None:
        """If someone has the name, `merge` makes the two one person.

        The header `Facetrail-Lesson` then has the id by which that is undone.
        """
        if lesson := gallery.rename(name_of(person_id), name, merge, teacher.timelines):
            response.headers["Facetrail-Lesson"] = lesson

    @router.delete("/people/{person_id}", status_code=204)
    def forget(person_id: Id) -> None:
        gallery.forget(name_of(person_id), service.recogniser.models)

    @router.get("/people/{person_id}/photos")
    def photos(person_id: Id) -> list[Json]:
        """With the corrections: pictures that the user says show someone else."""
        name = name_of(person_id)
        corrections = gallery.photos(name, counter_examples=True)
        return [
            {
                "id": photo.id,
                "correction": photo.counter_example,
                "origin": photo.origin,
                "sighting": photo.sighting_id,
                "added": photo.added and iso_time(photo.added),
            }
            for photo in [*gallery.photos(name), *corrections]
        ]

    @router.get("/photos/{photo_id}/picture")
    def photo_picture(photo_id: Id) -> Response:
        return jpeg(to_jpeg(gallery.view(photo_id).crop))

    @router.delete("/photos/{photo_id}", status_code=204)
    def remove_photo(photo_id: Id) -> None:
        """The names that rested on it alone are withdrawn."""
        teacher.remove_photo(photo_id)

    @router.get("/lessons")
    def lessons() -> list[Json]:
        """The latest decisions, which can be undone, and what each has changed."""
        return [
            each._asdict() | {"time": iso_time(each.time)} | effects._asdict()
            for each in gallery.decisions.latest(LISTED)
            if (effects := gallery.decisions.effects(each.id))
        ]

    @router.delete("/lessons/{lesson}", status_code=204)
    def undo(lesson: str) -> None:
        """Take it back, with every name that has followed from it."""
        teacher.undo(lesson)

    @router.post("/identify", max_body_size=MAX_PHOTO)
    async def identify(request: Request) -> Json:
        """Who is in the photo that is the body. Nothing is stored."""
        return await uploads.use(request, teacher.identify)

    return router
