"""Webhooks and MQTT, against a real receiver and a real broker."""

import contextlib
import gc
import json
import re
import ssl
import subprocess
import time
from base64 import b64encode

import jinja2
import psutil
import pytest

from facetrail.core.errors import StoreError
from facetrail.service.config_file import make_config
from facetrail.service.delivery import base, mqtt_session
from facetrail.service.delivery import webhook as webhooks
from facetrail.service.delivery.mqtt import Mqtt
from facetrail.service.delivery.webhook import Webhook
from facetrail.service.journal import Journal
from facetrail.storage.outbox import Outbox
from servers import PASSWORD, USER, Broker, program, shows_password, wait_for
from serving import AWKWARD, made_up_view, report, retained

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
    journal = Journal(gallery.database, {delivery.destination: delivery.kinds}, True)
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
        journal = Journal(gallery.database, {"mqtt": delivery.kinds}, True)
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
            mqtt_session.Session(config, "id", "status", None).close()
        assert process.num_fds() <= before
    finally:
        gc.enable()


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
