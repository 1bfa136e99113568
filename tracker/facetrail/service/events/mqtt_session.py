"""One connection to an MQTT broker, on which publishing waits for the broker's answer."""

import math
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from facetrail.service.config import MqttConfig, reveal
from facetrail.service.events.delivery import ANSWER_TIMEOUT, CONNECT_TIMEOUT, DeliveryError

KEEPALIVE = 20  # s; the broker sends the last will after one and a half times this of silence
IN_FLIGHT = 20  # messages; as many as paho sends before it waits for an answer
HEADERS = 10  # bytes of a PUBLISH packet beside its topic and payload, at most
TOO_LARGE = "too large"


class DisconnectedError(DeliveryError):
    """The broker has ended the connection, and has not refused the login."""


class BrokerSession:
    """It has no thread of its own, so its owner calls `poll` well within every `KEEPALIVE`.

    It speaks MQTT 5, in which alone a broker says what it refuses, or else 3.1.1. It never
    reconnects: paho would then repeat messages about people since forgotten.
    """

    def __init__(
        self, config: MqttConfig, client_id: str, will_topic: str, tls: ssl.SSLContext | None
    ) -> None:
        self._largest, self._in_flight = math.inf, IN_FLIGHT
        self._answers: dict[int, ReasonCode] = {}
        try:
            self._open(config, client_id, will_topic, tls, MQTTProtocolVersion.MQTTv5)
        except DisconnectedError:
            self._open(config, client_id, will_topic, tls, MQTTProtocolVersion.MQTTv311)

    def listen(self, topic: str, handle: Callable[[bytes], None]) -> None:
        self._client.message_callback_add(topic, lambda _, __, got: handle(bytes(got.payload)))
        self._client.subscribe(topic)

    def room(self, topic: str) -> float:
        """The bytes of payload that the broker has said it takes."""
        return self._largest - HEADERS - len(topic)

    def publish(
        self, messages: Sequence[tuple[str, str | bytes]], *, retain: bool
    ) -> list[str | None]:
        """For each message, why the broker refuses it, or None. Text is ASCII."""
        refusals: list[str | None] = []
        for start in range(0, len(messages), self._in_flight):
            sent = [
                self._client.publish(topic, payload, qos=1, retain=retain)
                if len(payload) <= self.room(topic)
                else None
                for topic, payload in messages[start : start + self._in_flight]
            ]
            if any(message and message.rc for message in sent):
                raise DisconnectedError("it closes the connection")
            for message in sent:
                if message is None:
                    refusals.append(TOO_LARGE)
                else:
                    self._await(message.is_published, ANSWER_TIMEOUT)
                    answer = self._answers.pop(message.mid)
                    refusals.append(str(answer).lower() if answer.is_failure else None)
        return refusals

    def poll(self, timeout: float = 0.0) -> None:
        """Take in what the broker has sent, and raise if the connection is lost."""
        code, login = self._client.loop(timeout), self._login
        if login is not None and login.is_failure:
            if login == "Unsupported protocol version":
                raise DisconnectedError("it speaks neither MQTT 5 nor 3.1.1")
            raise DeliveryError(f"it refuses the login ({str(login).lower()})")
        if code is MQTTErrorCode.MQTT_ERR_KEEPALIVE:
            raise DeliveryError("it is silent")
        if code:
            hint = "; check the port, and whether it needs tls" if login is None else ""
            raise DisconnectedError(f"it closes the connection{hint}")

    def close(self) -> None:
        """The broker does not send the last will after this."""
        self._client.disconnect()
        # paho closes its sockets only when it is freed, and its callbacks refer back to us.
        del self._client

    def _open(
        self,
        config: MqttConfig,
        client_id: str,
        will_topic: str,
        tls: ssl.SSLContext | None,
        protocol: MQTTProtocolVersion,
    ) -> None:
        self._login: ReasonCode | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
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

    def _await(self, done: Callable[[], bool], timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            if time.monotonic() > deadline:
                raise DeliveryError(f"it does not answer within {timeout:.0f} s")
            self.poll(0.5)

    def _on_connect(
        self, _: Client, __: Any, ___: Any, code: ReasonCode, limits: Properties | None
    ) -> None:
        self._login = code
        self._largest = getattr(limits, "MaximumPacketSize", math.inf)
        self._in_flight = min(getattr(limits, "ReceiveMaximum", IN_FLIGHT), IN_FLIGHT)

    def _on_publish(self, _: Client, __: Any, number: int, code: ReasonCode, ___: Any) -> None:
        self._answers[number] = code
