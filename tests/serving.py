"""The real `facetrail serve` as a process, and those who listen to it."""

import contextlib
import http.server
import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2
import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.service.cameras.group import CameraReport
from facetrail.storage.photos import PhotoStore
from facetrail.timelines.visits import EventKind, Recognition, Visit, VisitChange
from servers import PASSWORD, USER, free_port, wait_for

AWKWARD = '=<img src=x onerror="document.title=1">Zoë/#+ & Co'
BOX = Box(30, 30, 60, 60)


def made_up_view(seed=0, score=0.9):
    crop = np.random.default_rng(seed).integers(0, 255, (120, 120, 3), np.uint8)
    landmarks = np.array([[46, 52], [74, 52], [60, 66], [49, 78], [71, 78]], np.float32)
    return FaceView(crop, Detection(BOX, score, landmarks))


def first_photo(name, folder=None):
    with PhotoStore(folder) as store:
        return min(store.photo_ids(name), default=None) if store.person(name) else None


def report(kind, visit="v", name=None, view=None, camera="door", time=1e9, folder=None, **more):
    """A name rests on its person's first photo in the folder, by default the data folder."""
    known = name and Recognition(name, 0.5, first_photo(name, folder))
    change = VisitChange(
        kind and EventKind(kind), Visit(visit, 0, 2, BOX, name, 0.5, known), 2, view
    )
    return CameraReport(camera, change, time + 2, time, **more)


def visits(events, kind):
    return {event["visit"] for event in events if event["event"] == kind}


class Served:
    def __init__(self, *arguments, environment=None, wrapper=()):
        command = [sys.executable, "-m", "facetrail", "serve", "--port", "0", *map(str, arguments)]
        self.process = subprocess.Popen(
            [*wrapper, *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment,
        )
        self.events, self._log = [], []
        self._readers = [
            threading.Thread(
                target=self.events.extend, args=[map(json.loads, self.process.stdout)]
            ),
            threading.Thread(target=self._log.extend, args=[self.process.stderr]),
        ]
        for reader in self._readers:
            reader.start()

    @property
    def log(self):
        return "".join(self._log)

    def connect(self, **options):
        """Wait for the start, and return a client that has the token."""
        pattern = r"at (\S+)/ \(the token is in (.*)\)\."
        wait_for(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.url, token_file = re.search(pattern, self.log).groups()
        self.token = Path(token_file).read_text().strip()
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=60, **options)

    def event(self, kind, after=0, **fields):
        """Wait for such an event."""
        wanted = {"event": kind, **fields}.items()

        def found():
            assert self.process.poll() is None, self.log
            return next((e for e in self.events[after:] if wanted <= e.items()), None)

        return wait_for(found)

    def end(self, how="terminate"):
        getattr(self.process, how)()
        code = self.process.wait(60)
        for reader in self._readers:
            reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
        return code


class Receiver:
    """A webhook's other end. It gives the answers in `statuses` first, and then 200.

    Before each of its first answers, it waits for one of `pauses` seconds.
    """

    def __init__(self):
        self.port, self.statuses, self.events, self.headers = free_port(), [], [], []
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.pauses, self._server = [], None

    def start(self):
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"<!doctype html><p>Another site</p>")

            def do_POST(self):
                event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.statuses.pop(0) if receiver.statuses else 200
                if status == 200:
                    receiver.headers.append(self.headers)
                    receiver.events.append(event)
                time.sleep(receiver.pauses.pop(0) if receiver.pauses else 0)
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class Subscriber:
    """Hears every topic. The broker keeps its session, and queues for it while it is away."""

    def __init__(self, port, name="listener", ca_file=None):
        self.messages, subscribed = [], threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.username_pw_set(USER, PASSWORD)
        if ca_file:
            self.client.tls_set(str(ca_file))
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        wait_for(subscribed.is_set)

    def payloads(self, topic):
        return [
            message.payload.decode(errors="replace")
            for message in self.messages
            if message.topic == topic
        ]

    def latest(self, topic):
        return (self.payloads(topic) or [None])[-1]

    def events(self, topic="facetrail/events"):
        return [json.loads(payload) for payload in self.payloads(topic)]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def retained(port):
    """What a new subscriber is told."""
    subscriber = Subscriber(port, f"newcomer{free_port()}")
    subscriber.client.publish("end", "end", qos=1)
    wait_for(lambda: subscriber.payloads("end"))
    subscriber.close()
    return {m.topic: m.payload.decode(errors="replace") for m in subscriber.messages if m.retain}
