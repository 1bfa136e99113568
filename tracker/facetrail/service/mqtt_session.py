"""One connection to an MQTT broker, on which publishing waits for the broker's answer."""

import ssl
import threading
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from facetrail.service.config import MqttConfig, reveal
from facetrail.service.couriers import TIMEOUT, DeliveryError

KEEPALIVE = 20  # s; the broker sends the last will after one and a half times this of silence


class Session:
    """It never reconnects: paho would then repeat messages about people since forgotten."""

    def __init__(
        self, config: MqttConfig, client_id: str, will_topic: str, tls: ssl.SSLContext | None
    ) -> None:
        self._changed = threading.Condition()
        self._accepted = False
        self._lost: str | None = None
        self._acknowledged = 0
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False
        )
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = self._on_publish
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
        client.loop_start()
        try:
            self._await(lambda: self._accepted)
        except DeliveryError:
            self.abandon()
            raise

    def listen(self, topic: str, handle: Callable[[bytes], None]) -> None:
        def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
            handle(bytes(message.payload))

        self._client.message_callback_add(topic, on_message)
        self._client.subscribe(topic)

    def publish(self, messages: Sequence[tuple[str, str]], *, retain: bool) -> None:
        """With no messages, it only checks that the connection stands."""
        expected = self._acknowledged + len(messages)
        for topic, payload in messages:
            self._client.publish(topic, payload, qos=1, retain=retain)
        self._await(lambda: self._acknowledged >= expected)

    def abandon(self) -> None:
        """End the connection. The broker does not send the last will after this."""
        self._client.disconnect()
        self._client.loop_stop()
        # paho closes two sockets only when it is freed, and its callbacks refer back to us.
        del self._client

    def _await(self, done: Callable[[], bool]) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._lost or done(), TIMEOUT):
                raise DeliveryError(f"it does not answer within {TIMEOUT:.0f} s")
            if self._lost:
                raise DeliveryError(self._lost)

    def _on_connect(
        self, _client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        with self._changed:
            self._accepted = not code.is_failure
            if code.is_failure:
                self._lost = f"it refuses the login ({str(code).lower()})"
            self._changed.notify_all()

    def _on_disconnect(self, *_: Any) -> None:
        with self._changed:
            hint = "" if self._accepted else "; check the port, and whether it needs tls"
            self._lost = self._lost or f"it closes the connection{hint}"
            self._changed.notify_all()

    def _on_publish(self, *_: Any) -> None:
        with self._changed:
            self._acknowledged += 1
            self._changed.notify_all()
