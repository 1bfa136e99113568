"""Webhooks and MQTT, against a real receiver and a real broker."""

import contextlib
import gc
import json
import re
import select
import signal
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from types import SimpleNamespace

import jinja2
import numpy as np
import psutil
import pytest

from facetrail.core.errors import StoreError
from facetrail.service.cameras.group import ascii_id
from facetrail.service.cameras.snapshots import to_jpeg
from facetrail.service.config_file import make_config
from facetrail.service.events import delivery as base
from facetrail.service.events import mqtt_session
from facetrail.service.events import webhook as webhooks
from facetrail.service.events.mqtt import Mqtt
from facetrail.service.events.store import EventStore
from facetrail.service.events.webhook import Webhook
from facetrail.storage.outbox import Outbox
from facetrail.storage.snapshots import Kind, Snapshot
from servers import PASSWORD, USER, Broker, program, shows_password, wait_for
from serving import AWKWARD, Subscriber, made_up_view, report, retained

pytest_plugins = ["servers"]

CAMERA = "Tür/#1"


@contextlib.contextmanager
def running(delivery):
    delivery.thread.start()
    try:
        yield delivery
    finally:
        delivery.stop()
        delivery.thread.join(60)
        delivery.thread.check()


def webhook(gallery, **table):
    return Webhook(gallery.database, make_config({"webhooks": [table]}).webhooks[0], 1)


def mqtt(gallery, broker, **table):
    table = {"host": "127.0.0.1", "username": USER, "password": PASSWORD} | table
    config = make_config({"mqtt": {"port": broker.port, **table}}).mqtt
    return Mqtt(config, gallery, lambda: {CAMERA: True})


def arrive(gallery, delivery, when=None):
    gallery.add(AWKWARD, [made_up_view()])
    where = {"camera": CAMERA, "time": when or time.time()}
    journal = EventStore(gallery.database, {delivery.destination: delivery.kinds}, True)
    return journal.write([report("appeared", **where), report("identified", name=AWKWARD, **where)])


def test_a_webhook_is_tried_again_in_order(gallery, receiver, caplog):
    receiver.statuses = [503, 307]
    delivery = webhook(gallery, url=receiver.url.replace("//", f"//{USER}:{PASSWORD}@"))
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: not Outbox(gallery.database).waiting())
    assert receiver.events == events
    assert receiver.headers[0]["Idempotency-Key"] == events[0]["id"]
    login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    assert receiver.headers[0]["Authorization"] == f"Basic {login}"
    assert "it answers 503" in caplog.text
    assert not shows_password(caplog.text)


def test_a_rejected_event_does_not_hold_up_the_next(gallery, receiver):
    receiver.statuses = [400]
    delivery = webhook(gallery, url=receiver.url, token="abc")
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: receiver.events)
    assert receiver.events == events[1:]
    assert receiver.headers[0]["Authorization"] == "Bearer abc"


def test_a_webhook_gets_only_the_events_it_asks_for(gallery, receiver):
    delivery = webhook(gallery, url=receiver.url, events=["Identified"])
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: receiver.events)
    assert receiver.events == events[1:]


@pytest.mark.slow
def test_a_slow_webhook_gets_each_event_once(gallery, receiver):
    receiver.pauses = [base.CONNECT_TIMEOUT + 2]
    delivery = webhook(gallery, url=receiver.url)
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: not Outbox(gallery.database).waiting())
    assert receiver.events == events


@pytest.mark.slow
def test_a_webhook_that_is_slower_still_gets_more_time(gallery, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "ANSWER_TIMEOUT", 0.25)
    monkeypatch.setattr(base, "FIRST_RETRY", 0.01)
    receiver.pauses = [0.4] * 100
    delivery = webhook(gallery, url=receiver.url)
    first, second = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: not Outbox(gallery.database).waiting())
    # From 0.25 s, ten doublings outlast the test.
    assert 2 <= receiver.events.count(first) < 10 and receiver.events[-1] == second


@pytest.mark.slow
def test_a_proxy_that_tires_of_waiting_is_not_asked_again_at_once(gallery, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "CONNECT_TIMEOUT", 1.0)
    monkeypatch.setattr(base, "SLOW", 0.0)
    receiver.pauses, receiver.statuses = [1.1], [504]
    delivery = webhook(gallery, url=receiver.url)
    arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: "not answered" in str(delivery.problem))
        time.sleep(2 * base.FIRST_RETRY)
        assert receiver.events == []


def test_an_event_is_not_sent_again_because_the_store_cannot_note_it(
    gallery, receiver, monkeypatch
):
    def remove(*arguments):
        if refusals:
            raise refusals.pop()
        really_remove(*arguments)

    refusals, really_remove = [StoreError("the disk is full")] * 3, Outbox.remove
    monkeypatch.setattr(Outbox, "remove", remove)
    monkeypatch.setattr(base, "FIRST_RETRY", 0.01)
    delivery = webhook(gallery, url=receiver.url)
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: not Outbox(gallery.database).waiting())
    assert receiver.events == events


@pytest.mark.parametrize(
    ("table", "topic", "payload"),
    [
        ({}, "homeassistant/status", "online"),
        ({"discovery_prefix": "ha"}, "homeassistant/status", "online"),
        ({"birth_topic": "hass/état", "birth_payload": "up"}, "hass/état", "up"),
    ],
)
def test_a_restarted_home_assistant_is_told_again(
    gallery, broker, subscriber, table, topic, payload
):
    with running(mqtt(gallery, broker, **table)):
        wait_for(lambda: subscriber.latest("facetrail/status"))
        config = next(each.topic for each in subscriber.messages if each.topic.endswith("/config"))
        subscriber.client.publish(topic, payload)
        wait_for(lambda: len(subscriber.payloads(config)) == 2)


@pytest.mark.parametrize("prefix", ["facetrail", "zone"])
def test_an_entity_is_removed_before_its_state(gallery, broker, subscriber, prefix):
    gallery.add("Ann", [made_up_view()])
    state = f"{prefix}/people/1"
    with running(mqtt(gallery, broker, prefix=prefix)) as delivery:
        wait_for(lambda: subscriber.latest(state))
        gallery.forget("Ann")
        delivery.wake()
        wait_for(lambda: subscriber.latest(state) == "")
    cleared = [message.topic for message in subscriber.messages if not message.payload]
    assert cleared == [f"homeassistant/binary_sensor/{prefix}_people_1/config", state]


def test_home_assistant_can_read_what_is_discovered(gallery, broker, subscriber):
    delivery = mqtt(gallery, broker)
    events = arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: subscriber.events() == events)
        topics = retained(broker.port)
    assert all(
        re.fullmatch("[a-z0-9_/-]+", topic) and "event" not in topic[-6:] for topic in topics
    )
    shown = {}
    for topic, payload in topics.items():
        if topic.endswith("/config"):
            entity = json.loads(payload)
            assert topic.split("/")[2] == entity["unique_id"]
            assert topics[entity["availability_topic"]] == "online"
            if "event_types" in entity:
                fired = [event["event_type"] for event in subscriber.events(entity["state_topic"])]
                shown[entity["name"]] = [kind for kind in fired if kind in entity["event_types"]]
            else:
                state = json.loads(topics[entity["state_topic"]])
                shown[entity["name"]] = jinja2.Template(entity["value_template"]).render(
                    value_json=state
                )
    assert shown == {
        "Online": "ON",
        "Faces": "1",
        "Visit": ["appeared", "identified"],
        AWKWARD: "ON",
    }
    assert retained(broker.port)["facetrail/status"] == "offline"


@pytest.mark.slow
def test_presence_follows_visits_and_a_frozen_broker(gallery, broker, subscriber, monkeypatch):
    def state():
        return json.loads(subscriber.latest("facetrail/people/1") or "{}")

    monkeypatch.setattr(mqtt_session, "ANSWER_TIMEOUT", 2)
    delivery = mqtt(gallery, broker)
    arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: state() == {"name": AWKWARD, "present": True, "cameras": [CAMERA]})
        journal = EventStore(gallery.database, {"mqtt": delivery.kinds}, True)
        journal.write([report("left", name=AWKWARD, camera=CAMERA)])
        wait_for(lambda: not state()["present"])
        broker.freeze()
        events = arrive(gallery, delivery)
        assert "does not answer" in wait_for(lambda: delivery.problem)
        broker.thaw()
        wait_for(lambda: state()["present"] and events[-1] in subscriber.events())


def test_a_late_event_is_delivered_but_fires_no_automation(gallery, broker, subscriber):
    delivery = mqtt(gallery, broker)
    events = arrive(gallery, delivery, when=time.time() - 3600)
    with running(delivery):
        pass
    wait_for(lambda: subscriber.latest("facetrail/status") == "offline")
    assert subscriber.events() == events
    assert not [message for message in subscriber.messages if message.topic.endswith("/event")]


@pytest.mark.parametrize("service_is_up", [True, False])
def test_forget_reaches_retained_topics(gallery, broker, service_is_up):
    def mentions():
        return [t for t, text in retained(broker.port).items() if "Zo" in text or "people" in t]

    delivery = mqtt(gallery, broker)
    arrive(gallery, delivery)
    with running(delivery):
        wait_for(lambda: len(mentions()) == 3)
        if service_is_up:
            gallery.forget(AWKWARD)
            wait_for(lambda: not mentions())
            return
    gallery.forget(AWKWARD)
    with running(mqtt(gallery, broker, prefix="renamed")):
        wait_for(lambda: not mentions())


def test_a_connection_that_is_given_up_leaves_no_socket_open(broker):
    table = {"host": "127.0.0.1", "port": broker.port, "username": USER, "password": PASSWORD}
    config, process = make_config({"mqtt": table}).mqtt, psutil.Process()
    gc.disable()
    try:
        before = process.num_fds()
        for _ in range(3):
            mqtt_session.BrokerSession(config, "id", "status", None).close()
        assert process.num_fds() <= before
    finally:
        gc.enable()


@pytest.fixture
def strict_broker(tmp_path):
    """Starts a broker with more lines of configuration, and a subscriber."""
    with contextlib.ExitStack() as stack:

        def start(*lines):
            broker = Broker(tmp_path, lines)
            broker.start()
            stack.callback(broker.kill)
            return broker, stack.enter_context(contextlib.closing(Subscriber(broker.port)))

        yield start


class OldBroker(socketserver.BaseRequestHandler):
    """Stands before a real broker, and turns MQTT 5 away as one that knows only 3.1.1 does."""

    def handle(self):
        first = self.request.recv(4096)
        if b"MQTT\x05" in first:
            self.request.sendall(self.server.refusal)
            return
        with socket.create_connection(("127.0.0.1", self.server.behind)) as behind:
            behind.sendall(first)
            other = {behind: self.request, self.request: behind}
            with contextlib.suppress(ConnectionError):
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)


@contextlib.contextmanager
def only_311(broker, refusal):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), OldBroker) as server:
        server.behind, server.refusal = broker.port, refusal
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield SimpleNamespace(port=server.server_address[1])
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("limit", "old_answer", "fits"),
    [
        ("max_packet_size 60000", None, True),
        ("max_packet_size 900", None, False),
        ("message_size_limit 60000", None, True),
        ("max_packet_size 60000", b"\x20\x02\x00\x01", True),
        ("max_packet_size 60000", b"", True),
    ],
    ids=["stated", "tiny", "not stated", "3.1.1", "3.1.1 that hangs up"],
)
def test_a_picture_that_is_too_large_holds_up_no_event(
    gallery, strict_broker, limit, old_answer, fits, monkeypatch
):
    monkeypatch.setattr(base, "FIRST_RETRY", 0.01)
    monkeypatch.setattr(base, "IDLE_CHECK", 0.05)
    broker, subscriber = strict_broker(limit)
    scene = to_jpeg(np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8))
    footage = (Snapshot(Kind.SCENE, 0, 0, frozenset("v"), scene),)
    picture = f"facetrail/cameras/{ascii_id(CAMERA)}/picture"
    way = contextlib.nullcontext(broker) if old_answer is None else only_311(broker, old_answer)
    with way as door, running(mqtt(gallery, door, pictures=True)) as delivery:
        events = EventStore(gallery.database, {"mqtt": delivery.kinds}, True).write(
            [report("appeared", camera=CAMERA, time=time.time(), footage=footage)]
        )
        wait_for(lambda: subscriber.events() == events)
        if fits:
            assert "JFIF" in wait_for(lambda: subscriber.latest(picture))
            wait_for(lambda: not delivery.problem and not delivery.shortfall)
        else:
            assert f"{picture} (too large)" in wait_for(lambda: delivery.shortfall)
    assert subscriber.events() == events


def allow(broker_folder, *topics):
    lines = [f"user {USER}", "topic read #", *(f"topic write {topic}" for topic in topics)]
    (broker_folder / "acl").write_text("\n".join(lines) + "\n")


def test_what_an_acl_denies_is_named_and_arrives_once_it_is_allowed(
    gallery, strict_broker, tmp_path, monkeypatch
):
    monkeypatch.setattr(base, "LONGEST_RETRY", 0.1)
    monkeypatch.setattr("facetrail.service.events.mqtt.ASK_AGAIN", 0.1)
    allow(tmp_path, "facetrail/status", "facetrail/cameras/#", "facetrail/people/#")
    broker, subscriber = strict_broker("acl_file acl")
    delivery = mqtt(gallery, broker)
    events = arrive(gallery, delivery)
    with running(delivery):
        assert "facetrail/events (not authorized)" in wait_for(lambda: delivery.problem)
        assert Outbox(gallery.database).waiting() == {"mqtt": 2}

        allow(tmp_path, "facetrail/#")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: subscriber.events() == events and not delivery.problem)
        assert "homeassistant/" in delivery.shortfall

        allow(tmp_path, "#")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not delivery.shortfall)
        assert any(topic.endswith("/config") for topic in retained(broker.port))
    assert len(subscriber.events(f"facetrail/cameras/{ascii_id(CAMERA)}/event")) == 2


def test_a_forgotten_name_that_the_broker_would_not_clear_is_cleared_later(
    gallery, strict_broker, tmp_path
):
    allow(tmp_path, "#")
    broker, _ = strict_broker("acl_file acl")
    gallery.add("Ann", [made_up_view()])
    with running(mqtt(gallery, broker)):
        wait_for(lambda: "Ann" in str(retained(broker.port)))
    gallery.forget("Ann")
    allow(tmp_path, "end")
    broker.stop()
    broker.start()
    with running(mqtt(gallery, broker)) as delivery:
        wait_for(lambda: delivery.shortfall)
    assert "Ann" in str(retained(broker.port))
    allow(tmp_path, "#")
    broker.stop()
    broker.start()
    with running(mqtt(gallery, broker)):
        wait_for(lambda: "Ann" not in str(retained(broker.port)))


def test_a_wrong_password_is_named_and_events_wait(gallery, broker):
    delivery = mqtt(gallery, broker, password="wrong")
    arrive(gallery, delivery)
    with running(delivery):
        assert "refuses the login" in wait_for(lambda: delivery.problem)
    assert Outbox(gallery.database).waiting() == {"mqtt": 2}


def test_tls_checks_the_brokers_certificate(gallery, tmp_path, monkeypatch):
    """With an authority made as `man mosquitto-tls` says, under Python 3.13's defaults."""

    def strict_context(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 {key} -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        openssl = [program("openssl"), *command.split()]
        subprocess.run(openssl, cwd=tmp_path, check=True, capture_output=True)
    default_context, authority = ssl.create_default_context, str(tmp_path / "ca.crt")
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    broker = Broker(tmp_path, ["certfile server.crt", "keyfile server.key"])
    broker.start()
    with contextlib.ExitStack() as stack:
        stack.callback(broker.kill)
        for table in {"host": "localhost", "tls": True}, {"ca_file": authority}:
            with running(mqtt(gallery, broker, **table)) as delivery:
                assert "not trusted" in wait_for(lambda delivery=delivery: delivery.problem)
        arrive(gallery, delivery)
        with running(mqtt(gallery, broker, host="localhost", ca_file=authority)):
            wait_for(lambda: not Outbox(gallery.database).waiting())
