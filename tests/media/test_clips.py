"""Clips that are copied from a live source's packets."""

import base64
import io
import math
import re
import time

import av
import pytest

from facetrail.cameras.live import LiveSource
from facetrail.cameras.sources import parse_source
from facetrail.media import packet_buffer
from facetrail.media.clock import FrameClock
from facetrail.media.decoding import Decoder
from facetrail.media.packet_buffer import PacketBuffer
from media.cameras import Camera
from servers import encode, ffmpeg, wait_for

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
        monkeypatch.setattr(
            packet_buffer, "time", type("", (), {"monotonic": lambda: next(arrivals)})
        )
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
    monkeypatch.setattr(packet_buffer, "MAX_BYTES", first.stat().st_size // 2)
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


def raw_stream(folder, codec, size="64x48", options=""):
    """Its file, and the NAL units of each frame. Every fifth is a key frame, behind its sets."""
    encoder = {"h264": "x264", "hevc": "x265"}[codec]
    path = folder / f"{size}{len(options)}.{codec}"
    settings = f"log-level=0:open-gop=0:scenecut=0:info=0:keyint=5:qp=30{options}"
    encode(f"testsrc={size}:25:0.4", path, "-c:v", f"lib{encoder}", f"-{encoder}-params", settings)
    with av.open(str(path)) as video:
        packets = [bytes(packet) for packet in video.demux() if packet.size]
    return path, [[u.rstrip(b"\0") for u in re.split(b"\0\0\1", p)[1:]] for p in packets]


def is_set(codec, unit):
    return unit[0] & 31 in (7, 8) if codec == "h264" else unit[0] >> 1 in (32, 33, 34)


def clip_from(codec, announced, frames):
    """The last ten frames or more that a camera has sent, as a clip."""
    sets = [base64.b64encode(unit).decode() for unit in announced if is_set(codec, unit)]
    names = ["sprop-pps", "sprop-sps", "sprop-vps"]
    fmtp = "; ".join(map("=".join, zip(names, reversed(sets), strict=False)))
    if codec == "h264":
        fmtp = "packetization-mode=1; sprop-parameter-sets=" + ",".join(sets)
    buffer, name = PacketBuffer(), codec.upper().replace("HEVC", "H265")
    with (
        Camera(codec=name, fmtp=fmtp, frames=frames) as camera,
        LiveSource(parse_source(camera.url("rtsp")), packets=buffer) as source,
    ):
        wait_for(lambda: source.received > 7)
        start, count = time.monotonic(), source.received
        wait_for(lambda: source.received > count + 10)
    return buffer.cut(start, start, math.inf).mp4


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("sdp", ["none", "incomplete", "stale", "stale, sets sent once", "alone"])
@pytest.mark.slow
def test_a_clips_header_has_the_sets_of_its_pictures_whatever_the_sdp_says(tmp_path, codec, sdp):
    path, frames = raw_stream(tmp_path, codec)
    right = [unit for unit in frames[0] if is_set(codec, unit)]
    bare = [[unit for unit in units if not is_set(codec, unit)] for units in frames]
    stale = raw_stream(tmp_path, codec, "128x96")[1][0]
    announced, sent = {
        "none": ([], frames),
        "incomplete": (right[1:], frames),
        "stale": (stale, frames),
        "stale, sets sent once": (stale, frames[:1] + bare[1:] + bare * 100),
        "alone": (right, bare),
    }[sdp]
    mp4 = clip_from(codec, announced, sent)
    clip = pictures(mp4)
    assert len(clip) >= 10 and {pixels for _, pixels in clip} == {p for _, p in pictures(path)}
    with av.open(io.BytesIO(mp4)) as video:
        header = video.streams.video[0].codec_context
        assert all(unit in header.extradata for unit in right)
        assert (header.codec_tag, header.width) == ({"h264": "avc1", "hevc": "hvc1"}[codec], 64)


@pytest.mark.parametrize("change", [{"size": "96x64"}, {"options": ":cbqpoffs=6"}])
@pytest.mark.parametrize("container", ["ts", "mp4"])
def test_sets_that_change_within_a_clip_stay_in_it(buffer_of, tmp_path, change, container):
    parts = raw_stream(tmp_path, "hevc")[0], raw_stream(tmp_path, "hevc", **change)[0]
    (joined := tmp_path / "joined.hevc").write_bytes(b"".join(p.read_bytes() for p in parts))
    stamps = "-bsf:v", "setts=ts=N/10/TB"
    ffmpeg("-i", joined, "-c", "copy", *stamps, source := tmp_path / f"source.{container}")
    clip = pictures(buffer_of(source).cut(100, 100, math.inf).mp4)
    assert [pixels for _, pixels in clip] == [pixels for _, pixels in pictures(joined)]
