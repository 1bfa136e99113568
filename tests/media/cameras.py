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

from servers import PASSWORD, USER, program

RATE = 25
COLOUR = (200, 80, 20)


def certificate(folder, name, host="IP:127.0.0.1"):
    """Self-signed. Returns the file, which also holds the key."""
    path = folder / f"{name}.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    names = "-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"
    command = [program("openssl"), *request, *names, "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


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
        """Or Digest algorithms."""
        self.answers = {}
        """A status, or a place to redirect to, by method."""
        self.files = {}
        self.tcp, self.clock = True, 1
        self.logins, self.requests = [], []
        vars(self).update(habits)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, scheme, password=PASSWORD, path="door"):
        return f"{scheme}://{USER}:{password}@127.0.0.1:{self.port}/{path}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Session(socketserver.BaseRequestHandler):
    def handle(self):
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
            digest = 'Digest realm="a, b", nonce="n", qop="auth", opaque="o", algorithm='
            offers = ['Basic realm="a"' if o == "Basic" else digest + o for o in camera.offers]
            self.reply(401, *(f"WWW-Authenticate: {offer}" for offer in offers))
        elif answer:
            self.reply(answer)
        else:
            getattr(self, method, lambda _: self.reply(200))(uri)
        return method != "GET"

    def is_right(self, login, method, uri):
        if login.startswith("Basic"):
            pair = base64.b64decode(login[6:]).decode()
            return "Basic" in self.server.offers and pair == f"{USER}:{PASSWORD}"
        sent = dict(re.findall(r'(\w+)="?([^",]*)', login))
        if sent.get("algorithm") not in self.server.offers or sent["opaque"] != "o":
            return False

        def digest(text):
            return hashlib.new(sent["algorithm"].replace("-", ""), text.encode()).hexdigest()

        secret, request = digest(f"{USER}:a, b:{PASSWORD}"), digest(f"{method}:{uri}")
        return sent["response"] == digest(
            f"{secret}:n:{sent['nc']}:{sent['cnonce']}:auth:{request}"
        )

    def reply(self, status, *headers, body=b""):
        length = [f"Content-Length: {len(body)}"] if body else []
        head = [
            f"{self.version} {status} X",
            f"CSeq: {self.headers.get('CSeq')}",
            *headers,
            *length,
        ]
        self.request.sendall("\r\n".join([*head, "", ""]).encode() + body)

    def GET(self, uri):
        if self.server.files:
            return self.reply(200, body=self.server.files[uri[1:]])
        self.reply(200, "Content-Type: multipart/x-mixed-replace; boundary=frame")
        jpeg = cv2.imencode(".jpg", np.full((48, 64, 3), COLOUR, np.uint8))[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        while True:
            self.request.sendall(head.encode() + jpeg + b"\r\n")
            time.sleep(0.1)

    def DESCRIBE(self, uri):
        media = "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"
        self.reply(200, body=f"v=0\r\ns=Door\r\nt=0 0\r\n{media}".encode())

    def SETUP(self, uri):
        transport = self.headers["Transport"]
        self.udp = re.search(r"client_port=(\d+)", transport)
        if not uri.endswith("/door/track") or not (self.udp or self.server.tcp):
            return self.reply(461)
        return self.reply(200, f"Transport: {transport}", "Session: 1;timeout=2")

    def PLAY(self, uri):
        self.reply(200, "Session: 1")
        udp = self.stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        units, numbers, start = key_frame(), itertools.count(), time.monotonic()
        for frame in itertools.count():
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
