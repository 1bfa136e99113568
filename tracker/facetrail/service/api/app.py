"""Puts the routes together. `guard.Guard` stands before them."""

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from facetrail.cameras.live import State
from facetrail.core.errors import FacetrailError, OutputError, StoreError
from facetrail.library.gallery import NameTakenError
from facetrail.service.api import cameras, people, sightings
from facetrail.service.api.common import MAX_BODY, Json
from facetrail.service.api.metrics import make_registry
from facetrail.service.api.stream import MAX_LISTENERS, EventStream
from facetrail.service.api.teaching import Teacher
from facetrail.service.config_file import plain_words
from facetrail.service.core import Service
from facetrail.service.page import page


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
        offline = [each.name for each in service.cameras if each.status.state is State.OFFLINE]
        models = service.recogniser.models.name
        return {"models": models, "problems": service.problems(), "offline": offline}

    @app.get("/api/events")
    async def events() -> Response:
        if stream.full:
            raise HTTPException(429, f"{MAX_LISTENERS} clients are listening already")
        return StreamingResponse(stream.listen(), media_type="text/event-stream")

    app.include_router(cameras.routes(service), prefix="/api/cameras")
    app.include_router(sightings.routes(service, teacher), prefix="/api/sightings")
    app.include_router(sightings.visitor_routes(teacher), prefix="/api/visitors")
    app.include_router(people.routes(service, teacher), prefix="/api")
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place, *keys = first["loc"]
        key = next((key for key in keys if isinstance(key, str)), place)
        detail = f"{key}: {plain_words(first)}"
        if place == "path":
            detail = f"there is no {key.removesuffix('_id')} with such a number"
        return JSONResponse({"detail": detail}, 422)
    codes = {LookupError: 404, NameTakenError: 409, StoreError: 503, OutputError: 503}
    code = next((code for kind, code in codes.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": str(error)}, code)
