"""Clips that are copied from a live source's packets."""

import io
import math
import time

import av
import pytest

from facetrail.media import clips
from facetrail.media.clips import PacketBuffer
from facetrail.media.clock import FrameClock
from facetrail.media.decoding import Decoder
from facetrail.media.live import LiveSource
from facetrail.media.sources import parse_source
from servers import encode, wait_for

pytest_plugins = ["servers"]
PATTERN = "testsrc=160x120:10:4"


def pictures(file):
    with av.open(io.BytesIO(file) if isinstance(file, bytes) else str(file)) as video:
        return [(frame.time, frame.to_ndarray().tobytes()) for frame in video.decode(video=0)]


@pytest.fixture
def buffer_of(monkeypatch):
    """As if the file's frames had arrived ten to the second, from second 100 on."""

    def fill(*paths):
        buffer, arrivals = PacketBuffer(), (100 + tenths / 10 for tenths in range(1000))
        monkeypatch.setattr(clips, "time", type("", (), {"monotonic": lambda: next(arrivals)}))
        for path in paths:
            with av.open(str(path)) as video:
                list(Decoder(video, video.streams.video[0], FrameClock(), buffer))
        return buffer

    return fill


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", ""),
        ("reordered.mp4", "-preset fast -bf 2 -x264-params scenecut=0"),
        ("broadcast.ts", "-c:v libx264"),
        ("hevc.mkv", "-c:v libx265 -x265-params log-level=0:open-gop=0:scenecut=0"),
        ("fast clock.mkv", "-bsf:v setts=ts=TS*10"),
    ],
)
def test_a_clip_has_the_sources_own_pixels_from_a_key_frame_on(buffer_of, tmp_path, name, options):
    source = encode(PATTERN, tmp_path / name, *options.split())
    clip = buffer_of(source).cut(102, 103, math.inf)
    times, pixels = zip(*pictures(clip.mp4), strict=True)
    assert list(pixels) == [each for _, each in pictures(source)[15:]]
    assert (clip.started, times[0], times[-1]) == pytest.approx((101.5, 0, 2.4), abs=0.01)


def test_a_clip_goes_on_across_a_reconnect(buffer_of, tmp_path):
    source = encode(PATTERN, tmp_path / "door.mp4")
    clip = pictures(buffer_of(source, source).cut(103, 103, 104.95).mp4)
    assert [at for at, _ in clip] == pytest.approx([tenths / 10 for tenths in range(20)], abs=0.01)


def test_a_clip_stays_within_one_format_and_its_size(buffer_of, tmp_path, monkeypatch):
    first, second = (
        encode(PATTERN, tmp_path / "1.mp4"),
        encode("smptebars=64x48:10:2", tmp_path / "2.mp4"),
    )
    buffer = buffer_of(first, second)
    assert [len(pictures(buffer.cut(103, at, 105.05).mp4)) for at in (103.5, 104.5)] == [10, 11]
    monkeypatch.setattr(clips, "MAX_BYTES", first.stat().st_size // 2)
    assert 10 < len(pictures(buffer.cut(100, 100, 104).mp4)) < 30
    buffer.keep_from(200)
    assert buffer.cut(0, 0, 200).started == 105.5


def test_a_webcams_raw_frames_are_not_kept(buffer_of, tmp_path):
    buffer = buffer_of(encode(PATTERN, tmp_path / "raw.nut", "-c:v", "rawvideo"))
    assert (buffer.cut(0, 0, 200), buffer.size, buffer.refused) == (None, 0, "rawvideo")


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_from_rtsp(rtsp_server, tmp_path, codec):
    source = encode(PATTERN, tmp_path / "door.mp4", "-c:v", codec, "-x265-params", "open-gop=0")
    rtsp_server.publish(source)
    buffer = PacketBuffer()
    with LiveSource(parse_source(rtsp_server.url()), packets=buffer) as camera:
        wait_for(lambda: camera.received > 30)
    clip = pictures(buffer.cut(0, time.monotonic(), math.inf).mp4)
    assert len(clip) > 15 and {pixels for _, pixels in clip} <= {p for _, p in pictures(source)}
