"""Posts each event to a web address."""

import base64
import contextlib
import hashlib
import logging
import re
import time
from collections.abc import Iterator, Sequence

import httpx2

from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.config import WebhookConfig, reveal
from facetrail.service.events.delivery import (
    ANSWER_TIMEOUT,
    CONNECT_TIMEOUT,
    Delivery,
    DeliveryError,
)
from facetrail.service.tls import client_context
from facetrail.storage.database import Database
from facetrail.storage.outbox import Event, Letter
from facetrail.storage.sightings import NoSightingError, Sightings, sighting_of
from facetrail.storage.snapshots import Kind, Snapshots

log = logging.getLogger(__name__)

TOO_LARGE = 413
# These answers are about the event itself. Sent again and again, it would hold up all later ones.
REJECTIONS = (400, TOO_LARGE, 422)
# A proxy has passed the event on and has tired of waiting. 524 is Cloudflare's.
GATEWAY_TIMEOUTS = (504, 524)
LONGEST_PATIENCE = 3600.0  # s


class Webhook(Delivery):
    """A receiver that is slow gets more time at each try, so that it need not see repeats."""

    def __init__(self, database: Database, config: WebhookConfig, number: int) -> None:
        # A webhook's path is often its secret, and a changed password must not orphan its events.
        without_login = re.sub("//[^/]*@", "//", config.url.secret_url, count=1)
        destination = f"webhook {hashlib.sha256(without_login.encode()).hexdigest()[:12]}"
        super().__init__(
            database, config, destination, f"webhook {number} ({config.url.host})", config.events
        )
        self._url, self._patience = config.url, ANSWER_TIMEOUT
        self._database, self._with_pictures = database, config.pictures
        token = reveal(config.token)
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=client_context(f"webhooks[{number}]", config.ca_file),
            trust_env=False,  # names go to the address that was given, and through no proxy
        )

    def _send(self, letters: Sequence[Letter]) -> None:
        event, patience, began = letters[0].event, self._patience, time.monotonic()
        for body in self._bodies(event):
            if (status := self._post(body, patience)) != TOO_LARGE:
                break
        took = time.monotonic() - began
        if status is None or (status in GATEWAY_TIMEOUTS and took > CONNECT_TIMEOUT):
            self._patience = min(2 * patience, LONGEST_PATIENCE)
            raise DeliveryError(f"it has not answered within {took:.0f} s", patience - took)
        if status in REJECTIONS:
            log.warning("Event %s is dropped: %s answers %d.", event["id"], self.label, status)
        elif not 200 <= status < 300:
            raise DeliveryError(f"it answers {status}")
        self._patience = min(max(ANSWER_TIMEOUT, 2 * took), LONGEST_PATIENCE)

    def _bodies(self, event: Event) -> Iterator[Event]:
        """The largest first. An alert without its pictures is better than none."""
        if not (self._with_pictures and "visit" in event):
            yield event
            return
        pictures = self._pictures(event["visit"])
        yield event | {"pictures": pictures}
        for kind in "scene", "face":
            if pictures[kind]:
                pictures = pictures | {kind: None}
                yield event | {"pictures": pictures}

    def _pictures(self, visit: str) -> dict[str, str | None]:
        """Read as they leave, so that none outlives its sighting in the outbox."""
        sightings, face, scene = Sightings(self._database), None, None
        with self._database.reading() as db:
            sighting = sighting_of(db, visit)
        if sighting:
            scene = Snapshots(self._database).get(sighting, Kind.SCENE)
            with contextlib.suppress(NoSightingError):
                face = to_jpeg(sightings.view(sighting).crop)
        pictures = {"face": face, "scene": scene}
        return {
            k: base64.b64encode(jpeg).decode() if jpeg else None for k, jpeg in pictures.items()
        }

    def _post(self, event: Event, patience: float) -> int | None:
        """The answer's status, or None if the event went out and no answer came in time."""
        try:
            with self._client.stream(
                "POST",
                self._url.secret_url,
                json=event,
                headers={"Idempotency-Key": event["id"]},
                timeout=httpx2.Timeout(CONNECT_TIMEOUT, read=patience),
            ) as response:
                return response.status_code
        except httpx2.ReadTimeout:
            return None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            cause = re.sub(r"^\[.*?\] |^_ssl.*?: | \(_ssl.*", "", str(error))
            raise DeliveryError(f"cannot connect ({cause})") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise DeliveryError(f"the request fails ({type(error).__name__})") from None

    def _hang_up(self) -> None:
        self._client.close()
