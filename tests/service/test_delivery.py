"""Webhooks and MQTT, against a real receiver and a real broker."""

import contextlib
import gc
import json
import re
import time
from base64 import b64encode

import jinja2
import psutil
import pytest

from facetrail.service import mqtt_session
from facetrail.service.config_file import make_config
from facetrail.service.journal import Journal
from facetrail.service.mqtt import Mqtt
from facetrail.service.webhooks import Webhook
from facetrail.storage.outbox import Outbox
from servers import PASSWORD, USER, Broker, shows_password, wait_for
from serving import AWKWARD, Subscriber, made_up_view, report, retained

pytest_plugins = ["servers"]

CAMERA = "Tür/#1"


@contextlib.contextmanager
def running(courier):
    courier.start()
    try:
        yield courier
    finally:
        courier.stop()
        courier.join(time.monotonic() + 60)


def webhook(gallery, **table):
    return Webhook(Outbox(gallery.database), make_config({"webhooks": [table]}).webhooks[0], 1)


def mqtt(gallery, broker, **table):
    table = {"host": "127.0.0.1", "username": USER, "password": PASSWORD} | table
    config = make_config({"mqtt": {"port": broker.port, **table}}).mqtt
    return Mqtt(config, gallery, lambda: {CAMERA: True})


def arrive(gallery, courier, when=None):
    gallery.add(AWKWARD, [made_up_view()])
    where = {"camera": CAMERA, "time": when or time.time()}
    journal = Journal(gallery.database, {courier.destination: courier.kinds}, True)
    return journal.write([report("appeared", **where), report("identified", name=AWKWARD, **where)])


def test_a_webhook_is_tried_again_in_order(gallery, receiver, caplog):
    receiver.statuses = [503, 307]
    courier = webhook(gallery, url=receiver.url.replace("//", f"//{USER}:{PASSWORD}@"))
    events = arrive(gallery, courier)
    with running(courier):
        wait_for(lambda: not Outbox(gallery.database).waiting())
    assert receiver.events == events
    assert receiver.headers[0]["Idempotency-Key"] == events[0]["id"]
    login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    assert receiver.headers[0]["Authorization"] == f"Basic {login}"
    assert "it answers 503" in caplog.text
    assert not shows_password(caplog.text)


def test_a_rejected_event_does_not_hold_up_the_next(gallery, receiver):
    receiver.statuses = [400]
    courier = webhook(gallery, url=receiver.url, token="abc")
    events = arrive(gallery, courier)
    with running(courier):
        wait_for(lambda: receiver.events)
    assert receiver.events == events[1:]
    assert receiver.headers[0]["Authorization"] == "Bearer abc"


def test_a_webhook_gets_only_the_events_it_asks_for(gallery, receiver):
    courier = webhook(gallery, url=receiver.url, events=["Identified"])
    events = arrive(gallery, courier)
    with running(courier):
        wait_for(lambda: receiver.events)
    assert receiver.events == events[1:]


def test_home_assistant_can_read_what_is_discovered(gallery, broker, subscriber):
    courier = mqtt(gallery, broker)
    events = arrive(gallery, courier)
    with running(courier):
        wait_for(lambda: subscriber.events() == events)
        topics = retained(broker.port)
        config = next(topic for topic in topics if topic.endswith("/config"))
        subscriber.client.publish("homeassistant/status", "online")
        wait_for(lambda: len(subscriber.payloads(config)) == 2)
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


def test_presence_follows_visits_and_a_frozen_broker(gallery, broker, subscriber, monkeypatch):
    def state():
        return json.loads(subscriber.latest("facetrail/people/1") or "{}")

    monkeypatch.setattr(mqtt_session, "TIMEOUT", 2)
    courier = mqtt(gallery, broker)
    arrive(gallery, courier)
    with running(courier):
        wait_for(lambda: state() == {"name": AWKWARD, "present": True, "cameras": [CAMERA]})
        journal = Journal(gallery.database, {"mqtt": courier.kinds}, True)
        journal.write([report("left", name=AWKWARD, camera=CAMERA)])
        wait_for(lambda: not state()["present"])
        broker.freeze()
        events = arrive(gallery, courier)
        assert "does not answer" in wait_for(lambda: courier.problem)
        broker.thaw()
        wait_for(lambda: state()["present"] and events[-1] in subscriber.events())


def test_a_late_event_is_delivered_but_fires_no_automation(gallery, broker, subscriber):
    courier = mqtt(gallery, broker)
    events = arrive(gallery, courier, when=time.time() - 3600)
    with running(courier):
        pass
    wait_for(lambda: subscriber.latest("facetrail/status") == "offline")
    assert subscriber.events() == events
    assert not [message for message in subscriber.messages if message.topic.endswith("/event")]


@pytest.mark.parametrize("service_is_up", [True, False])
def test_forget_reaches_retained_topics(gallery, broker, service_is_up):
    def mentions():
        return [t for t, text in retained(broker.port).items() if "Zo" in text or "people" in t]

    courier = mqtt(gallery, broker)
    arrive(gallery, courier)
    with running(courier):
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
            mqtt_session.Session(config, "id", "status", None).abandon()
        assert process.num_fds() <= before
    finally:
        gc.enable()


def test_a_wrong_password_is_named_and_events_wait(gallery, broker):
    courier = mqtt(gallery, broker, password="wrong")
    arrive(gallery, courier)
    with running(courier):
        assert "refuses the login" in wait_for(lambda: courier.problem)
    assert Outbox(gallery.database).waiting() == {"mqtt": 2}


def test_tls_checks_the_brokers_certificate(gallery, certificate, tmp_path):
    broker = Broker(tmp_path, [f"certfile {certificate[0]}", f"keyfile {certificate[1]}"])
    broker.start()
    with contextlib.ExitStack() as stack:
        stack.callback(broker.kill)
        subscriber = Subscriber(broker.port, ca_file=certificate[0])
        stack.callback(subscriber.close)
        with running(mqtt(gallery, broker, tls=True)) as courier:
            assert "not trusted" in wait_for(lambda: courier.problem)
        events = arrive(gallery, courier)
        with running(mqtt(gallery, broker, ca_file=str(certificate[0]))):
            wait_for(lambda: subscriber.events() == events)
