"""Hands events to the HTTP clients that are listening, as server-sent events."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator

from facetrail.storage.outbox import Event

MAX_LISTENERS = 32
MAX_BEHIND = 1000  # events; a listener that reads no further is cut off
KEEPALIVE = 15.0  # s; proxies end a silent response after a minute or so


class EventStream:
    """Any thread may publish and close. Listeners run on the server's event loop."""

    def __init__(self) -> None:
        self._listeners: dict[asyncio.Queue[Event | None], asyncio.AbstractEventLoop] = {}

    @property
    def full(self) -> bool:
        return len(self._listeners) >= MAX_LISTENERS

    def publish(self, event: Event | None) -> None:
        for queue, loop in list(self._listeners.items()):
            behind = queue.qsize() >= MAX_BEHIND
            if behind:
                self._listeners.pop(queue, None)
            with contextlib.suppress(RuntimeError):  # the loop has just been closed
                loop.call_soon_threadsafe(queue.put_nowait, None if behind else event)

    def close(self) -> None:
        self.publish(None)

    async def listen(self) -> AsyncIterator[str]:
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._listeners[queue] = asyncio.get_running_loop()
        try:
            yield ": listening\n\n"
            while True:
                try:
                    event = await asyncio.wait_for(queue.get(), KEEPALIVE)
                except TimeoutError:
                    yield ": listening\n\n"
                    continue
                if event is None:
                    return
                yield f"id: {event['id']}\ndata: {json.dumps(event)}\n\n"
        finally:
            self._listeners.pop(queue, None)
