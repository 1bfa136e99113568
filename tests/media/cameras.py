"""A camera on loopback with the habits of real ones, which notes every login that it is sent."""

import base64
import contextlib
import hashlib
import itertools
import re
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import time

import av
import cv2
import numpy as np
import pytest

from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.sources import parse_source
from servers import PASSWORD, USER, program, shows_password, wait_for

RATE = 25
COLOUR = (200, 80, 20)
KEY = "q7WkR2mZx9TbLc4e"  # a path that stands for a login, as on a UniFi camera


def certificate(folder, name, host="IP:127.0.0.1"):
    """Self-signed. Returns the file, which also holds the key."""
    path = folder / f"{name}.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    names = "-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"
    command = [program("openssl"), *request, *names, "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def jpeg(size=(48, 64)):
    return cv2.imencode(".jpg", np.full((*size, 3), COLOUR, np.uint8))[1].tobytes()


def snapshots(video):
    """For `Camera.http`: the frame that the looping video shows now, as one JPEG."""
    with av.open(str(video)) as clip:
        frames = [frame.to_ndarray(format="bgr24") for frame in clip.decode(video=0)]
        rate = float(clip.streams.video[0].average_rate)

    def answer():
        picture = cv2.imencode(".jpg", frames[int(time.monotonic() * rate) % len(frames)])[1]
        yield b"HTTP/1.1 200 OK\r\nContent-Type: image/jpeg\r\n"
        yield b"Content-Length: %d\r\n\r\n" % picture.size + picture.tobytes()

    return answer


def outcome(url):
    """The first status of a source. If that is live, the picture must be right."""
    statuses = []
    with LiveSource(parse_source(url), on_status=statuses.append) as source:
        status = wait_for(lambda: statuses)[0]
        if status.state is State.LIVE:
            frame = wait_for(lambda: source.take(1))
            assert frame.bgr()[20, 20].tolist() == pytest.approx(COLOUR, abs=5)
    assert not shows_password(repr(status))
    return status


def key_frame():
    """The NAL units of one picture, each small enough for an RTP packet."""
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt = 64, 48, "yuv420p"
    picture = av.VideoFrame.from_ndarray(np.full((48, 64, 3), COLOUR, np.uint8), "bgr24")
    data = b"".join(map(bytes, [*codec.encode(picture), *codec.encode(None)]))
    return list(filter(None, re.split(b"\0?\0\0\1", data)))


class Camera(socketserver.ThreadingTCPServer):
    """Speaks RTSP and HTTP. Its attributes may change while it runs."""

    daemon_threads = True

    def __init__(self, **habits):
        super().__init__(("127.0.0.1", 0), Session)
        self.port = self.server_address[1]
        self.certificates = None
        """An iterator of the one to show to each connection."""
        self.offers = ["Basic"]
        """Or NTLM, or Digest algorithms, or "Digest" for RFC 2069's, which names none."""
        self.one_header = False
        """It makes all its offers in one header."""
        self.realm, self.nonce = "a, b", "n"
        self.answers = {}
        """A status, or a place to redirect to, by method."""
        self.files = {}
        self.http = None
        """Gives the pieces of an answer to GET, as they go on the wire."""
        self.codec, self.fmtp, self.frames = "H264", "", None
        """`frames` holds the NAL units of each."""
        self.tcp, self.clock = True, 1
        self.logins, self.requests, self.connections = [], [], 0
        vars(self).update(habits)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, scheme, password=PASSWORD, path="door"):
        return f"{scheme}://{USER}:{password}@127.0.0.1:{self.port}/{path}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(OSError), contextlib.ExitStack() as self.stack:
            if self.server.certificates:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(next(self.server.certificates))
                self.request = self.stack.enter_context(context.wrap_socket(self.request, True))
            while self.answer():
                pass

    def answer(self):
        if not (request := self.request.recv(1 << 16).decode("latin-1")) or request[0] == "$":
            return bool(request)
        camera, (method, uri, self.version) = self.server, request.split()[:3]
        self.headers = dict(re.findall(r"\n([\w-]+): (.*)\r", request))
        camera.requests.append(request)
        if login := self.headers.get("Authorization"):
            camera.logins.append(login)
        if isinstance(answer := camera.answers.get(method), str):
            self.reply(302, f"Location: {answer}")
        elif camera.offers and not self.is_right(login or "", method, uri):
            realm = camera.realm.replace('"', '\\"')
            old = f'Digest realm="{realm}", nonce="{camera.nonce}", opaque=""'
            known = {"Basic": 'Basic realm="a"', "NTLM": "NTLM", "Digest": old}
            offers = [known.get(o, f'{old}, qop="auth", algorithm={o}') for o in camera.offers]
            offers = [", ".join(offers)] if camera.one_header else offers
            self.reply(401, *(f"WWW-Authenticate: {offer}" for offer in offers))
        elif answer:
            self.reply(answer)
        else:
            getattr(self, method, lambda _: self.reply(200))(uri)
        return method != "GET" or self.headers.get("Connection") != "close"

    def is_right(self, login, method, uri):
        if login.startswith("Basic"):
            pair = base64.b64decode(login[6:]).decode()
            return "Basic" in self.server.offers and pair == f"{USER}:{PASSWORD}"
        sent = dict(re.findall(r'(\w+)="?([^",]*)', login))
        camera, algorithm = self.server, sent.get("algorithm", "Digest")
        if algorithm not in camera.offers or sent.get("uri") != uri:
            return False
        name = algorithm.replace("Digest", "MD5").removesuffix("-sess").replace("SHA-", "sha")

        def digest(text):
            return hashlib.new(name.replace("-", "_"), text.encode("latin-1")).hexdigest()

        secret, request = digest(f"{USER}:{camera.realm}:{PASSWORD}"), digest(f"{method}:{uri}")
        if algorithm.endswith("-sess"):
            secret = digest(f"{secret}:{camera.nonce}:{sent['cnonce']}")
        if algorithm != "Digest":
            request = f"{sent['nc']}:{sent['cnonce']}:auth:{request}"
        return sent["response"] == digest(f"{secret}:{camera.nonce}:{request}")

    def reply(self, status, *headers, body=b""):
        length = [f"Content-Length: {len(body)}"] if body else []
        head = [
            f"{self.version} {status} X",
            f"CSeq: {self.headers.get('CSeq')}",
            *headers,
            *length,
        ]
        self.request.sendall("\r\n".join([*head, "", ""]).encode("latin-1") + body)

    def GET(self, uri):
        if self.server.http:
            for piece in self.server.http():
                self.request.sendall(piece)
            return None
        if self.server.files:
            return self.reply(200, body=self.server.files[uri[1:]])
        self.reply(200, "Content-Type: multipart/x-mixed-replace; boundary=frame")
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg())}\r\n\r\n"
        while True:
            self.request.sendall(head.encode() + jpeg() + b"\r\n")
            time.sleep(0.1)

    def DESCRIBE(self, uri):
        media = f"m=video 0 RTP/AVP 96\r\na=rtpmap:96 {self.server.codec}/90000\r\n"
        media += f"a=fmtp:96 {self.server.fmtp}\r\n" * bool(self.server.fmtp)
        media += "a=control:track\r\n"
        self.reply(200, body=f"v=0\r\ns=Door\r\nt=0 0\r\n{media}".encode())

    def SETUP(self, uri):
        transport = self.headers["Transport"]
        self.udp = re.search(r"client_port=(\d+)", transport)
        if not uri.endswith("/door/track") or not (self.udp or self.server.tcp):
            return self.reply(461)
        transport += f";server_port={self.server.port}" if self.udp else ""
        return self.reply(200, f"Transport: {transport}", "Session: 1;timeout=2")

    def PLAY(self, uri):
        self.reply(200, "Session: 1")
        udp = self.stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        numbers, start = itertools.count(), time.monotonic()
        for frame, units in enumerate(itertools.cycle(self.server.frames or [key_frame()])):
            stamp = round(frame * self.server.clock * 90_000 / RATE)
            for unit in units:
                kind = 96 | 128 * (unit is units[-1])
                packet = struct.pack(">BBHII", 128, kind, next(numbers), stamp, 1) + unit
                if self.udp:
                    udp.sendto(packet, ("127.0.0.1", int(self.udp[1])))
                else:
                    self.request.sendall(b"$\0" + len(packet).to_bytes(2) + packet)
            while (wait := start + (frame + 1) / RATE - time.monotonic()) > 0:
                if select.select([self.request], [], [], wait)[0] and not self.answer():
                    return
