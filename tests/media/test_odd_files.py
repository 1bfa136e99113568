"""Videos as recorders, phones and editors leave them, read and then written again.

The clips flash and beep at the same moments, so an output shows whether the two are in step.
"""

import itertools
import struct
import subprocess

import av
import numpy as np
import pytest

from facetrail import FrameResult, VideoFile, VideoWriter
from servers import ffmpeg, program

PICTURE = "color=black:64x48:25,drawbox=c=white:t=fill:enable='between(mod(t,1),0.39,0.59)'"
SOUND = "aevalsrc='sin(2*PI*440*t)*(0.05+0.7*between(mod(t,1),0.4,0.6))':s=44100"
OUTPUTS = pytest.mark.parametrize("suffix", [".mp4", pytest.param(".mkv", marks=pytest.mark.slow)])


def make(path, options="", seconds=2, picture=PICTURE):
    inputs = "-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", SOUND
    ffmpeg(*inputs, "-t", seconds, "-c:v", "libx264", "-preset", "veryfast", *options.split(), path)
    return path


def join(path, *parts):
    made = (make(path.with_stem(f"part{n}"), options) for n, options in enumerate(parts))
    path.write_bytes(b"".join(part.read_bytes() for part in made))
    return path


def rewrite(path, suffix=".mp4", span=None):
    out = path.with_name(f"out{suffix}")
    start, end = span or (0, np.inf)
    with VideoFile(path) as video, VideoWriter(out, video, excerpt=bool(span)) as writer:
        video.seek(start)
        for frame in itertools.takewhile(lambda frame: frame.time < end, video):
            writer.write(FrameResult(frame, ()))
        assert video.problem is None
    return out


def onsets(times, levels):
    return [
        t for t, (a, b) in zip(times[1:], itertools.pairwise(levels), strict=True) if b and not a
    ]


def watch(path):
    """When it flashes and beeps, and the seconds of sound that are in the file, hidden or not."""
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    flashes = onsets([f.time for f in frames], [f.to_ndarray()[0, 0] > 128 for f in frames])
    with av.open(path) as container:
        chunks = list(container.decode(audio=0))
    beeps = onsets([c.time for c in chunks], [np.abs(c.to_ndarray()).max() > 0.3 for c in chunks])
    with av.open(path, options={"ignore_editlist": "1"}) as container:
        heard = [c for c in container.decode(audio=0) if np.abs(c.to_ndarray()).max() > 0.01]
    return flashes, beeps, sum(chunk.samples / chunk.rate for chunk in heard)


JOINED = {
    "stereo then mono.ts": ("-c:a mp2 -ac 2", "-c:a mp2 -ac 1 -output_ts_offset 2.1"),
    "another rate.ts": ("-c:a aac -ac 1", "-c:a aac -ac 2 -ar 22050 -output_ts_offset 2.1"),
    "clock restarts.ts": ("-c:a mp2", "-c:a mp2"),
    "clock jumps.ts": ("-c:a aac", "-c:a aac -output_ts_offset 600"),
    "there and back.ts": ("-c:a ac3", "-c:a ac3 -output_ts_offset 9000", "-c:a ac3 -ac 6"),
    "clock restarts.mpg": ("-c:v mpeg2video", "-c:v mpeg2video"),
    "clock restarts.mkv": ("-c:a aac", "-c:a aac"),
}


@pytest.mark.parametrize("name", JOINED)
@pytest.mark.slow
def test_joined_recordings_play_through_in_step(name, tmp_path):
    path, seconds = join(tmp_path / name, *JOINED[name]), 2 * len(JOINED[name])
    flashes, beeps, heard = watch(rewrite(path))
    assert flashes == pytest.approx(np.arange(seconds) + 0.4, abs=0.2)
    assert beeps == pytest.approx(flashes, abs=0.06)
    assert heard == pytest.approx(seconds, abs=0.2)
    if not name.endswith("mkv"):  # whose header knows of the first part alone
        with VideoFile(path) as video:
            assert video.duration == pytest.approx(seconds, abs=0.2)


def test_a_joint_loses_no_sound_that_comes_before_its_picture(tmp_path):
    late = "-c:a aac -vf select=gte(t\\,1) -fps_mode passthrough"
    flashes, beeps, heard = watch(rewrite(join(tmp_path / "in.ts", late, late)))
    assert heard == pytest.approx(4, abs=0.2)
    assert beeps[1::2] == pytest.approx(flashes, abs=0.06)


@OUTPUTS
@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
@pytest.mark.parametrize("late", ["picture", "sound"])
def test_a_late_stream_stays_late_and_the_other_whole(late, sound, suffix, tmp_path):
    wait = "-vf select" if late == "picture" else "-af aselect"
    path = make(tmp_path / "in.mkv", f"{wait}=gte(t\\,1) -fps_mode passthrough -c:a {sound}")
    flashes, beeps, heard = watch(rewrite(path, suffix))
    assert (len(flashes), len(beeps)) == ((1, 2) if late == "picture" else (2, 1))
    assert beeps[-1] == pytest.approx(flashes[-1], abs=0.05)
    assert heard == pytest.approx(len(beeps), abs=0.08)


@OUTPUTS
@pytest.mark.parametrize("end", ["start", "end"])
def test_nothing_that_an_edit_list_cuts_off_is_written(end, suffix, tmp_path):
    whole, path = make(tmp_path / "whole.mp4", "-sc_threshold 0", 4), tmp_path / "in.mp4"
    if end == "start":
        ffmpeg("-ss", 2, "-i", whole, "-c", "copy", path)
    else:
        entry = b"elst" + struct.pack(">2I", 0, 1)
        old, new = (entry + struct.pack(">I", milliseconds) for milliseconds in (4000, 2000))
        path.write_bytes(whole.read_bytes().replace(old, new))
    flashes, beeps, heard = watch(rewrite(path, suffix))
    assert flashes == pytest.approx([0.4, 1.4], abs=0.03)
    assert beeps == pytest.approx(flashes, abs=0.03)
    assert heard == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("name", ["whole.mp4", "whole.mkv", "joined.ts"])
@pytest.mark.slow
def test_an_excerpt_has_its_own_sound_and_no_more(name, tmp_path):
    path = tmp_path / name
    join(path, "", "", "") if name == "joined.ts" else make(path, "-c:a aac -g 20", 6)
    flashes, beeps, heard = watch(rewrite(path, span=(3, 4.99)))
    assert flashes == pytest.approx([0.4, 1.4], abs=0.1)
    assert beeps == pytest.approx(flashes, abs=0.06)
    assert heard == pytest.approx(2, abs=0.08)


def test_a_recording_that_starts_between_key_frames_is_in_step(tmp_path):
    path = make(tmp_path / "in.ts", "-c:a aac -g 25 -sc_threshold 0", 4)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 3 * 188 :])
    flashes, beeps, _ = watch(rewrite(path))
    assert beeps[-2:] == pytest.approx(flashes, abs=0.05)


def as_played(path):
    """The first frame, as the FFmpeg program shows it."""
    options = "-frames:v 1 -f image2pipe -c:v png -pix_fmt rgb24 -".split()
    command = [program("ffmpeg"), "-v", "error", "-i", path, *options]
    png = subprocess.run(command, capture_output=True, check=True).stdout
    return av.CodecContext.create("png", "r").decode(av.Packet(png))[0].to_ndarray(format="bgr24")


def differ(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.slow
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("x", "y"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_every_display_matrix_gives_what_a_player_shows(transposed, x, y, tmp_path):
    path = make(tmp_path / "in.mp4", "-an", 0.1, "testsrc2=160x96")
    data = bytearray(path.read_bytes())
    matrix = (0, y, 0, x, 0) if transposed else (x, 0, 0, 0, y)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *(entry << 16 for entry in matrix))
    path.write_bytes(data)
    with VideoFile(path) as video:
        assert differ(next(iter(video)).bgr(), as_played(path)) < 8
    assert differ(as_played(rewrite(path)), as_played(path)) < 8


@OUTPUTS
@pytest.mark.parametrize("stills", ["r=3", "r=25:d=0.04"])
@pytest.mark.parametrize("order", ["-map 0 -map 1", "-map 1 -map 0"])
def test_a_track_of_large_stills_is_not_the_video(order, stills, suffix, tmp_path):
    inputs = "-f", "lavfi", "-i", PICTURE, "-f", "lavfi", "-i", f"color=gray:640x480:{stills}"
    options = f"{order} -t 2 -preset ultrafast -disposition:v default".split()
    ffmpeg(*inputs, *options, tmp_path / f"in{suffix}")
    with VideoFile(tmp_path / f"in{suffix}") as video:
        video.seek(1)
        assert [frame.width for frame in video] == [64] * 25


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["png", "png -pix_fmt pal8", "qtrle", "libx264rgb"])
def test_rgb_is_written_with_a_tag_that_matches(codec, tmp_path):
    path = make(
        tmp_path / "in.mov", f"-an -c:v {codec}", 0.1, "color=0xd02818:320x180,format=rgb24"
    )
    out = rewrite(path)
    with av.open(out) as container:
        assert next(container.decode(video=0)).colorspace != 0
    assert differ(*(as_played(one).mean((0, 1)) for one in (out, path))) < 3


def test_colours_hold_when_the_range_and_matrix_change_midway(tmp_path):
    red = "-an -vf drawbox=c=0xd02818:t=fill"
    other = f"{red},scale=out_range=pc:out_color_matrix=bt709 -color_range pc -colorspace bt709"
    with VideoFile(rewrite(join(tmp_path / "in.ts", red, other))) as video:
        first, *_, last = video
    assert differ(first.bgr(), last.bgr()) < 3
