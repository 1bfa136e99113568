"""Live sources against real servers."""

import contextlib
import itertools
import json
import threading
import time
from urllib.parse import quote

import av
import pytest

from facetrail import FacetrailError
from facetrail.cameras import live, pacing
from facetrail.cameras.live import LiveSource, State
from facetrail.cameras.sources import Clip, Fault, parse_source
from facetrail.cameras.webcams import Webcam
from media.cameras import certificate
from servers import (
    PASSWORD,
    RTSP_PASSWORD,
    USER,
    RtspServer,
    encode,
    ffmpeg,
    free_port,
    shows_password,
    wait_for,
)

pytest_plugins = ["servers"]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode("testsrc2=160x120:25:2", tmp_path_factory.mktemp("clips") / "small.mp4")


def frames(source, count):
    return [wait_for(lambda: source.take(1)) for _ in range(count)]


def wait_for_fault(source, fault):
    wait_for(lambda: source.status.fault is fault)
    source.take()


def assert_forward(taken):
    assert all(a.time < b.time and a.number < b.number for a, b in itertools.pairwise(taken))


@pytest.mark.slow
def test_a_camera_comes_back_after_every_kind_of_outage(rtsp_server, clip, tmp_path):
    larger = encode("testsrc2=320x180:25:2", tmp_path / "larger.mp4", "-c:v", "libx265")
    rtsp_server.kill()
    with LiveSource(parse_source(rtsp_server.url())) as source:
        wait_for_fault(source, Fault.REFUSED)
        rtsp_server.start()
        wait_for_fault(source, Fault.MISSING)
        rtsp_server.publish(clip)
        taken = frames(source, 5)
        assert source.status.state is State.LIVE

        rtsp_server.freeze()
        wait_for_fault(source, Fault.FROZEN)
        rtsp_server.thaw()
        rtsp_server.publish(clip)
        taken += frames(source, 5)
        assert taken[5].time - taken[4].time > live.FROZEN_AFTER

        rtsp_server.kill()
        wait_for_fault(source, Fault.REFUSED)
        rtsp_server.start()
        rtsp_server.publish(larger)
        taken += frames(source, 5)
    assert [frame.width for frame in taken] == [160] * 10 + [320] * 5
    assert_forward(taken)


@pytest.mark.slow
def test_the_password_stays_out_of_ffmpegs_log(rtsp_server, clip, caplog, capfd):
    rtsp_server.publish(clip)
    caplog.set_level(1, "libav")
    av.logging.set_level(av.logging.TRACE)
    try:
        with LiveSource(parse_source(rtsp_server.url(password=PASSWORD + "x"))) as source:
            wait_for_fault(source, Fault.WRONG_PASSWORD)
            shown = repr(source.status)
        encoded = rtsp_server.url(f"door?pwd={PASSWORD}", quote(RTSP_PASSWORD, safe=""))
        with LiveSource(parse_source(encoded)) as source:
            frames(source, 1)
    finally:
        av.logging.set_level(None)
    assert not shows_password(shown + caplog.text + "".join(capfd.readouterr()))


@pytest.mark.slow
def test_closing_does_not_wait_for_a_frozen_camera(rtsp_server, clip):
    rtsp_server.publish(clip)
    before = set(threading.enumerate())
    source = LiveSource(parse_source(rtsp_server.url()))
    frames(source, 1)
    rtsp_server.freeze()
    wait_for(lambda: source.take(0.5) is None)
    source.close()
    wait_for(lambda: [thread.name for thread in set(threading.enumerate()) - before] == ["decode"])
    assert source.take(600) is None
    rtsp_server.kill()
    wait_for(lambda: set(threading.enumerate()) <= before)


@pytest.mark.slow
def test_frames_after_a_loss_are_damaged_until_the_next_key_frame(rtsp_server, tmp_path):
    # The 21st frame loses a slice; key frames are the 16th and the 31st.
    whole = encode("testsrc2=160x120:25:2.4", tmp_path / "whole.mp4", "-slices", "2")
    with av.open(whole) as intact, av.open(tmp_path / "lossy.mp4", "w") as lossy:
        stream = lossy.add_stream_from_template(intact.streams.video[0])
        for index, packet in enumerate(list(intact.demux())[:-1]):
            data = bytes(packet)
            copy = av.Packet(data[: 4 + int.from_bytes(data[:4])] if index == 20 else data)
            copy.pts, copy.dts, copy.duration = packet.pts, packet.dts, packet.duration
            copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
            copy.stream = stream
            lossy.mux(copy)
    rtsp_server.publish(tmp_path / "lossy.mp4")
    marks = []
    source = LiveSource(
        parse_source(rtsp_server.url()), lambda: marks.append("x" if source.take().damaged else ".")
    )
    with source:
        wait_for(lambda: "." + "x" * 10 + "." in "".join(marks), 30)


@pytest.mark.slow
def test_a_camera_with_tls_and_a_clock_ten_times_too_fast(tmp_path):
    clip = encode("testsrc2=160x120:25:60", tmp_path / "long.mp4")  # the filter stalls at a loop
    server, port, pem = RtspServer(tmp_path), free_port(), str(certificate(tmp_path, "own"))
    settings = json.loads((tmp_path / "mediamtx.yml").read_text())
    settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{port}"}
    settings |= {"rtspServerKey": pem, "rtspServerCert": pem}
    (tmp_path / "mediamtx.yml").write_text(json.dumps(settings))
    server.start()
    try:
        server.publish(clip, options=("-bsf:v", "setts=ts=TS*10"))
        address = parse_source(f"rtsps://127.0.0.1:{port}/door", USER, RTSP_PASSWORD)
        with LiveSource(address) as source:
            taken = frames(source, 60)
    finally:
        server.kill()
    assert_forward(taken)
    arrivals = taken[-1].decoded_at - taken[0].decoded_at
    assert taken[-1].time - taken[0].time == pytest.approx(arrivals, abs=2.5)


def test_a_file_plays_at_its_own_pace_and_only_the_newest_frame_is_kept(clip, monkeypatch):
    monkeypatch.setattr(pacing, "BEHIND", 600)  # a busy machine would skip to key frames
    started, states = time.monotonic(), []
    with LiveSource(Clip(clip), on_status=lambda status: states.append(status.state)) as source:
        wait_for(lambda: State.ENDED in states)
        newest = source.take()
        assert time.monotonic() - started >= newest.time == pytest.approx(49 / 25)
        assert (newest.number, source.take()) == (source.received, None)
    assert states == [State.LIVE, State.ENDED]


@pytest.mark.parametrize(("patience", "kept"), [(600, 5), (1e-6, 1)])
@pytest.mark.slow
def test_a_few_frames_wait_in_order_for_as_long_as_allowed(clip, patience, kept):
    with LiveSource(Clip(clip), patience=patience) as source:
        wait_for(lambda: source.status.state is State.ENDED)
        numbers = [frame.number for frame in iter(source.take, None)]
        assert numbers == list(range(source.received - kept + 1, source.received + 1))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "kept"), [("1920x1080", 3), ("3840x2160", 2)])
def test_fewer_large_frames_wait(tmp_path, size, kept):
    video = encode(f"color=s={size}:d=0.3", tmp_path / "large.mp4")
    with LiveSource(Clip(video), patience=600) as source:
        wait_for(lambda: source.status.state is State.ENDED)
        numbers = [frame.number for frame in iter(source.take, None)]
        assert numbers == list(range(source.received - kept + 1, source.received + 1))


@pytest.mark.slow
def test_a_missing_or_broken_file_plays_once_it_is_there_and_can_loop(clip, tmp_path):
    path = tmp_path / "late.mp4"
    with LiveSource(Clip(path, loop=True)) as source:
        wait_for_fault(source, Fault.MISSING)
        path.write_text("not a video")
        wait_for_fault(source, Fault.UNREADABLE)
        encode("testsrc2=160x120:25:0.2", tmp_path / "short.mp4").replace(path)
        assert_forward(frames(source, 20))


def test_a_webcam_that_stops_counts_as_unplugged_and_returns():
    statuses = []
    webcam = Webcam("testsrc2=160x120:30:0.3,format=yuyv422,realtime", "Test", "lavfi")
    with LiveSource(webcam, on_status=statuses.append) as source:
        assert_forward(frames(source, 25))
    assert [status.fault for status in statuses[:3]] == [None, Fault.UNPLUGGED, None]


def test_a_webcam_that_is_not_there_is_missing(tmp_path):
    with LiveSource(Webcam(str(tmp_path / "video0"), driver="v4l2")) as source:
        wait_for_fault(source, Fault.MISSING)


@pytest.mark.parametrize("callback", ["on_frame", "on_status"])
def test_a_failing_callback_reaches_the_owner(clip, callback):
    with (
        LiveSource(Clip(clip, loop=True), **{callback: lambda *_: 1 / 0}) as source,
        pytest.raises(FacetrailError, match="ZeroDivisionError"),
    ):
        wait_for(lambda: source.take(0.1) and False)


class Spoiled:
    """A webcam's container in which one frame is cut short and the next is empty, as in V4L2."""

    def __init__(self, container):
        self.container = container

    def __getattr__(self, name):
        return getattr(self.container, name)

    def demux(self, *streams):
        for number, packet in enumerate(self.container.demux(*streams)):
            if number in (3, 4):
                spoiled = av.Packet(bytes(packet)[: 100 if number == 3 else 0])
                spoiled.stream, spoiled.time_base = packet.stream, packet.time_base
                packet = spoiled
            yield packet


def test_a_webcam_outlives_a_damaged_frame_and_an_empty_packet(monkeypatch, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=160x120:25:0.4", "-c:v", "rawvideo", tmp_path / "a.nut")
    statuses = []
    with av.open(tmp_path / "a.nut") as container:
        monkeypatch.setattr(Webcam, "open", lambda _: contextlib.nullcontext(Spoiled(container)))
        with LiveSource(Webcam(), on_status=statuses.append) as source:
            wait_for(lambda: len(statuses) > 1)
    assert source.received == 8
