"""What the routes share."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.requests import ClientDisconnect

MAX_BODY = 16_000  # bytes, of anything but a photo
MAX_PHOTO = 40_000_000  # bytes; a 108-megapixel JPEG has about 25 million
MAX_UPLOADS = 4  # photos held in memory at once; others wait their turn
UPLOAD_TIMEOUT = 120.0  # s

Id = Annotated[int, Path(ge=1, lt=2**63)]
SightingId = Annotated[int, Field(ge=1, lt=2**63)]
Json = dict[str, Any]
Result = TypeVar("Result")


def jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


class Uploads:
    def __init__(self) -> None:
        self._room = asyncio.Semaphore(MAX_UPLOADS)

    async def use(self, request: Request, work: Callable[[bytes], Result]) -> Result:
        """Do the work, off the event loop, on the photo that is the request's body."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "send the photo itself as the body, and not a form")
        async with self._room:
            try:
                photo = await asyncio.wait_for(request.body(), UPLOAD_TIMEOUT)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(408, "the photo did not arrive in time") from None
            return await run_in_threadpool(work, photo)
