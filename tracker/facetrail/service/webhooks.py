"""Posts each event to a web address."""

import hashlib
import logging
import re

import httpx2

from facetrail.service.config import WebhookConfig, reveal
from facetrail.service.couriers import TIMEOUT, Courier, DeliveryError
from facetrail.service.tls import client_context
from facetrail.storage.outbox import Outbox

log = logging.getLogger(__name__)

# These answers are about the event itself. Sent again and again, it would hold up all later ones.
REJECTIONS = (400, 413, 422)


class Webhook(Courier):
    def __init__(self, outbox: Outbox, config: WebhookConfig, number: int) -> None:
        # A webhook's path is often its secret, and a changed password must not orphan its events.
        without_login = re.sub("//[^/]*@", "//", config.url.secret_url, count=1)
        destination = f"webhook {hashlib.sha256(without_login.encode()).hexdigest()[:12]}"
        super().__init__(
            outbox, destination, f"webhook {number} ({config.url.host})", config.events
        )
        self._url = config.url
        token = reveal(config.token)
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=client_context(f"webhooks[{number}]", config.ca_file),
            timeout=TIMEOUT,
            trust_env=False,  # names go to the address that was given, and through no proxy
        )

    def _deliver(self) -> bool:
        letters = self._outbox.oldest(self.destination, 1)
        if not letters:
            return False
        event = letters[0].event
        try:
            with self._client.stream(
                "POST", self._url.secret_url, json=event, headers={"Idempotency-Key": event["id"]}
            ) as response:
                status = response.status_code
        except httpx2.TimeoutException:
            raise DeliveryError(f"it does not answer within {TIMEOUT:.0f} s") from None
        except httpx2.ConnectError as error:
            cause = re.sub(r"^\[.*?\] | \(_ssl.*", "", str(error))
            raise DeliveryError(f"cannot connect ({cause})") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise DeliveryError(f"the request fails ({type(error).__name__})") from None
        if status in REJECTIONS:
            log.warning("Event %s is dropped: %s answers %d.", event["id"], self.label, status)
        elif not 200 <= status < 300:
            raise DeliveryError(f"it answers {status}")
        self._outbox.remove(letters)
        return True

    def _hang_up(self) -> None:
        self._client.close()
