"""MJPEG and snapshot cameras, with the slips of real firmware."""

import io
import itertools
import logging
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from facetrail.cameras import http_camera, jpegs
from facetrail.cameras.jpegs import jpegs_in
from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.sources import Fault, parse_source
from facetrail.core.errors import SourceError
from media.cameras import COLOUR, Camera, certificate, jpeg, outcome
from servers import ffmpeg, shows_password, wait_for

JPEG = jpeg()
OK = b"HTTP/1.1 200 OK\r\n"
MULTIPART = b"Content-Type: multipart/x-mixed-replace;boundary=b\r\n"
PART = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(JPEG) + JPEG
SNAPSHOT = OK + PART


def saved(kind, **options):
    Image.new("RGB", (64, 48), COLOUR[::-1]).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunked(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(http_camera, "SNAPSHOT_INTERVAL", 0.01)


def watch(camera, scheme="http", count=6):
    """So many right pictures come, and the camera is never offline."""
    statuses = []
    with LiveSource(parse_source(camera.url(scheme)), on_status=statuses.append) as source:
        for _ in range(count):
            frame = wait_for(lambda: source.take(1) or statuses[-1:] != statuses[:1])
            assert [status.message for status in statuses] == [""]
            assert frame.bgr()[20, 20].tolist() == pytest.approx(COLOUR, abs=5)


STREAMS = {
    "no first boundary": (
        OK + MULTIPART + b"Transfer-Encoding: chunked\r\n",
        chunked(PART) + chunked(b"\r\n--b\r\n"),
    ),
    "image/jpg": (OK + MULTIPART, b"--b\r\n" + PART.replace(b"jpeg", b"jpg", 1) + b"\r\n"),
    "no type or length": (OK + MULTIPART, b"--b\r\n\r\n" + JPEG + b"\r\n"),
    "no dashes": (OK + MULTIPART, b"b\r\n" + PART + b"\r\n"),
    "a wrong length": (OK + MULTIPART, b"--b\r\nContent-Length: 9\r\n\r\n" + JPEG),
    "no end marker": (OK + MULTIPART, b"--b\r\n" + PART[:-2] + b"\0\0\r\n"),
    "bare pictures": (OK + b"Content-Type: image/jpg\r\n", JPEG),
    "no type at all": (OK, b"--b\r\n" + PART + b"\r\n"),
    "loose headers": (
        b"HTTP/1.0  200\nTue, 12 Jun 2012 01:56:34 GMT\nPragma : no-cache\nContent-Length: -1\n"
        b"Transfer-Encoding: identity\n" + MULTIPART,
        b"--b\n" + PART + b"\n",
    ),
}


@pytest.mark.parametrize("habit", STREAMS)
def test_mjpeg_plays_on_one_connection(habit):
    head, part = STREAMS[habit]

    def answer():
        yield head + b"\r\n"
        while True:
            yield part
            time.sleep(0.01)

    with Camera(http=answer, offers=[]) as camera:
        watch(camera)
    assert len(camera.requests) == 1


SNAPSHOTS = {
    "plain": SNAPSHOT,
    "image/jpg": SNAPSHOT.replace(b"jpeg", b"jpg", 1),
    "no type or length": OK + b"\r\n" + JPEG,
    "chunked": OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(JPEG) + chunked(b""),
    "chunks without an end": OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(JPEG),
    "too long a length": OK + b"Content-Type: image/jpeg\r\nContent-Length: 99999\r\n\r\n" + JPEG,
    "a preview after it": SNAPSHOT.replace(b"%d" % len(JPEG), b"9999", 1) + jpeg((8, 8)),
    "one part": OK + MULTIPART + b"\r\n--b\r\n" + PART + b"\r\n--b--\r\n",
    "png": OK + b"Content-Type: image/png\r\n\r\n" + saved("PNG"),
}


@pytest.mark.parametrize("habit", SNAPSHOTS)
def test_one_picture_for_each_request_is_a_camera(habit):
    with Camera(http=lambda: [SNAPSHOTS[habit]]) as camera:
        watch(camera)
    assert len(camera.requests) == len(camera.logins) + 1  # it is challenged once


def test_snapshots_are_asked_for_no_faster_than_their_interval(monkeypatch):
    monkeypatch.setattr(http_camera, "SNAPSHOT_INTERVAL", 0.1)
    started = time.monotonic()
    with Camera(http=lambda: [SNAPSHOT], offers=[]) as camera:
        watch(camera)
        assert len(camera.requests) <= 1 + (time.monotonic() - started) / 0.1


def test_snapshots_over_tls_share_a_connection(tmp_path):
    pems = itertools.repeat(certificate(tmp_path, "own"))
    with Camera(http=lambda: [SNAPSHOT], offers=["SHA-256"], certificates=pems) as camera:
        watch(camera, "https", count=10)
    assert camera.connections == 6  # the challenge, the first and the rest; each is dialled twice


@pytest.mark.parametrize(
    "miss", [b"HTTP/1.1 503 Busy\r\n\r\n", b"", OK + b"\r\n", SNAPSHOT[:-30]], ids=len
)
def test_a_snapshot_that_fails_now_and_then_is_no_outage(miss):
    answers = itertools.cycle([SNAPSHOT, miss, miss])
    with Camera(http=lambda: [next(answers)]) as camera:
        watch(camera)


def test_a_nonce_that_expires_is_no_wrong_password():
    def answer():
        camera.nonce += "n"
        yield SNAPSHOT

    with Camera(http=answer, offers=["MD5"]) as camera:
        watch(camera)


@pytest.mark.slow
def test_a_snapshot_may_take_longer_than_a_stream_may_stand_still(monkeypatch):
    monkeypatch.setattr("facetrail.cameras.live.FROZEN_AFTER", 0.3)
    with Camera(http=lambda: time.sleep(1.5) or [SNAPSHOT]) as camera:
        watch(camera, count=3)


def test_a_snapshot_camera_goes_offline_and_comes_back(monkeypatch):
    monkeypatch.setattr(http_camera, "MISSES_FOR", 0.1)
    with (
        Camera(http=lambda: [SNAPSHOT]) as camera,
        LiveSource(parse_source(camera.url("http"))) as source,
    ):
        wait_for(lambda: source.received > 2)
        camera.answers = {"GET": 503}
        wait_for(lambda: source.status.fault is Fault.BUSY)
        camera.answers = {}
        wait_for(lambda: source.status.state is State.LIVE)
        camera.answers, asked = {"GET": 401}, len(camera.requests)
        wait_for(lambda: source.status.fault is Fault.WRONG_PASSWORD)
        assert len(camera.requests) - asked <= 4


def test_each_snapshot_is_asked_for_at_the_cameras_own_address():
    with Camera(http=lambda: [SNAPSHOT], offers=[]) as store:
        with Camera(answers={"GET": f"http://127.0.0.1:{store.port}/1.jpg"}) as camera:
            watch(camera)
        assert len(camera.requests) >= 6


@pytest.mark.parametrize(
    "answer",
    [
        OK + b"Content-Type: text/html\r\n\r\n<html>Log in</html>",
        b"SSH-2.0\r\n",
        OK + MULTIPART + b"\r\n",
    ],
    ids=len,
)
def test_what_is_no_camera_is_offline(answer):
    with Camera(http=lambda: [answer]) as camera:
        assert outcome(camera.url("http")).state is State.OFFLINE


def test_a_stream_of_another_format_is_left_to_ffmpeg(tmp_path):
    colour = "color=0x{2:02x}{1:02x}{0:02x}:64x48:d=1".format(*COLOUR)
    ffmpeg("-f", "lavfi", "-i", colour, "-c:v", "libx264", tmp_path / "door.ts")
    with Camera(files={"door": (tmp_path / "door.ts").read_bytes()}) as camera:
        assert outcome(camera.url("http")).fault is None


def test_the_librarys_log_has_neither_the_login_nor_the_path(caplog):
    caplog.set_level(logging.DEBUG)
    with Camera(http=lambda: [SNAPSHOT]) as camera:
        assert outcome(camera.url("http", path="s3cr/shot?pwd=s3cr")).fault is None
    assert "httpcore2" in caplog.text and not shows_password(caplog.text)


PICTURES = [
    JPEG,
    saved("JPEG", progressive=True),
    saved("JPEG", restart_marker_blocks=1),
    saved("JPEG", exif=b"Exif\0\0" + jpeg((8, 8))),
]


@settings(derandomize=True)
@given(
    st.lists(st.tuples(st.binary().filter(lambda b: b"\xd8" not in b), st.sampled_from(PICTURES))),
    st.integers(1, 2000),
)
def test_pictures_come_out_whole_however_the_bytes_arrive(parts, size):
    data = b"".join(itertools.chain(*parts))
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    assert list(jpegs_in(chunks)) == [picture for _, picture in parts]


def test_a_picture_does_not_wait_for_more_bytes():
    assert next(jpegs_in(itertools.chain([JPEG], map(pytest.fail, ["it read on"])))) == JPEG


@pytest.mark.parametrize("start", [b"", JPEG[:-2]])
def test_endless_bytes_are_refused(start):
    with pytest.raises(SourceError, match=f"{jpegs.MAX_BYTES // 10**6} MB"):
        list(jpegs_in(itertools.chain([start], itertools.repeat(bytes(1 << 20)))))
