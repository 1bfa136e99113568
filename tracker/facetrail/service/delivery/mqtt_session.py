"""One connection to an MQTT broker, on which publishing waits for the broker's answer."""

import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from facetrail.service.config import MqttConfig, reveal
from facetrail.service.delivery.base import ANSWER_TIMEOUT, CONNECT_TIMEOUT, DeliveryError

KEEPALIVE = 20  # s; the broker sends the last will after one and a half times this of silence


class Session:
    """It has no thread of its own, so its owner calls `poll` well within every `KEEPALIVE`.

    It never reconnects: paho would then repeat messages about people since forgotten.
    """

    def __init__(
        self, config: MqttConfig, client_id: str, will_topic: str, tls: ssl.SSLContext | None
    ) -> None:
        self._login: ReasonCode | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False
        )
        client.on_connect = self._on_connect
        client.will_set(will_topic, "offline", qos=1, retain=True)
        if config.username:
            client.username_pw_set(config.username, reveal(config.password))
        if tls:
            client.tls_set_context(tls)
        try:
            client.connect(config.host, config.port or (8883 if tls else 1883), KEEPALIVE)
        except ssl.SSLCertVerificationError as error:
            raise DeliveryError(
                f"its certificate is not trusted ({error.verify_message})"
            ) from None
        except OSError as error:
            raise DeliveryError(f"cannot connect ({error.strerror or error})") from None
        try:
            self._await(client.is_connected, CONNECT_TIMEOUT)
        except DeliveryError:
            self.close()
            raise

    def listen(self, topic: str, handle: Callable[[bytes], None]) -> None:
        self._client.message_callback_add(topic, lambda _, __, got: handle(bytes(got.payload)))
        self._client.subscribe(topic)

    def publish(self, messages: Sequence[tuple[str, str | bytes]], *, retain: bool) -> None:
        sent = [self._client.publish(*message, qos=1, retain=retain) for message in messages]
        if any(message.rc for message in sent):
            raise DeliveryError("it closes the connection")
        for message in sent:
            self._await(message.is_published, ANSWER_TIMEOUT)

    def poll(self, timeout: float = 0.0) -> None:
        """Take in what the broker has sent, and raise if the connection is lost."""
        code = self._client.loop(timeout)
        if self._login is not None and self._login.is_failure:
            raise DeliveryError(f"it refuses the login ({str(self._login).lower()})")
        if code:
            hint = "; check the port, and whether it needs tls" if self._login is None else ""
            silent = code is MQTTErrorCode.MQTT_ERR_KEEPALIVE
            raise DeliveryError(f"it closes the connection{hint}" if not silent else "it is silent")

    def close(self) -> None:
        """The broker does not send the last will after this."""
        self._client.disconnect()
        # paho closes its sockets only when it is freed, and its callbacks refer back to us.
        del self._client

    def _await(self, done: Callable[[], bool], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            if time.monotonic() > deadline:
                raise DeliveryError(f"it does not answer within {timeout:.0f} s")
            self.poll(0.5)

    def _on_connect(self, _: Client, __: Any, ___: Any, code: ReasonCode, ____: Any) -> None:
        self._login = code
