"""Each way of storing the sample clip must give the clean clip's pictures, times and people."""

from itertools import pairwise

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facetrail
from facetrail import Gallery, VideoFile, VideoWriter
from facetrail.core.errors import OutputError, SourceError
from facetrail.core.geometry import Box
from facetrail.core.results import FrameResult
from facetrail.library.enroller import Enroller
from facetrail.media.clock import FrameClock
from servers import ffmpeg

FRAMES = 25
X264 = "-c:v libx264 -preset ultrafast -crf 16 "
FORMS = {
    "b-frames.mp4": "-c:v libx264 -preset veryfast -bf 3",
    "b-frames.avi": "-c:v libx264 -preset veryfast -bf 3",
    "plain.MOV": X264,
    "plain.mkv": X264,
    "raw.h264": "-c:v libx264 -preset veryfast -bf 3",
    "late.ts": X264 + "-output_ts_offset 5000",
    "late.mkv": X264 + "-output_ts_offset 5000",
    "jump.ts": X264 + "-vf setpts=PTS+gte(N\\,10)*600/TB -fps_mode passthrough",
    "h265.mp4": "-c:v libx265 -preset ultrafast -crf 16 -x265-params log-level=none",
    "vp9.webm": "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 16 -b:v 0",
    "av1.mkv": "-c:v libaom-av1 -usage realtime -cpu-used 8 -crf 16",
    "mjpeg.avi": "-c:v mjpeg -q:v 2 -pix_fmt yuvj422p",
    "10-bit.mp4": X264 + "-pix_fmt yuv420p10le",
    "444.mp4": X264 + "-pix_fmt yuv444p",
    "rgb.mkv": "-c:v ffv1 -pix_fmt bgr0",
    "full-range.mp4": X264 + "-vf scale=out_range=pc -color_range pc",
    "full-range-10-bit.mp4": X264 + "-vf scale=out_range=pc,format=yuv420p10le -color_range pc",
    "bt709.mp4": X264 + "-vf scale=out_color_matrix=bt709 -colorspace bt709",
    "grey.mkv": "-c:v ffv1 -pix_fmt gray",
    "interlaced.ts": X264 + "-vf fps=50,tinterlace=interleave_top -flags +ildct+ilme",
    "narrow-pixels.mp4": X264 + "-vf scale=480:360,setsar=4/3",
    "odd.mkv": "-c:v ffv1 -vf format=yuv444p,crop=639:359:0:0,format=yuv420p",
    "sound-first.mkv": "-f lavfi -i sine=d=3 -map 1:a -map 0:v " + X264,
}


@pytest.fixture(scope="module")
def clean(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.mp4"
    source = samples / "cut" / "video.mp4"
    untagged = "-colorspace unknown -color_primaries unknown -color_trc unknown".split()
    ffmpeg("-ss", 1, "-i", source, "-frames:v", FRAMES, *X264.split(), *untagged, path)
    return path


@pytest.fixture(scope="module")
def people_in(samples, builtin_models, tmp_path_factory):
    """The last frame's faces of a video, left to right."""
    with Gallery(tmp_path_factory.mktemp("gallery")) as gallery:
        Enroller(builtin_models, gallery).enrol_folder(samples / "people")

        def last_faces(path):
            *_, last = facetrail.replay(path, builtin_models, gallery)
            return sorted(last.faces, key=lambda face: face.box.left)

        yield last_faces


def frames(path):
    with VideoFile(path) as video:
        read = list(video)
        assert video.problem is None
        return read


def difference(a, b):
    rows, columns = min(len(a), len(b)), min(a.shape[1], b.shape[1])
    return np.abs(a[:rows, :columns].astype(int) - b[:rows, :columns]).mean()


def assert_same_people(found, expected):
    assert any(face.name for face in expected)
    assert [face.name for face in found] == [face.name for face in expected]
    assert all(a.box.iou(b.box) > 0.7 for a, b in zip(found, expected, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_clip(name, clean, people_in, tmp_path):
    ffmpeg("-i", clean, *FORMS[name].split(), tmp_path / name)
    got, expected = frames(tmp_path / name), frames(clean)
    assert [frame.number for frame in got] == list(range(1, FRAMES + 1))
    assert [frame.time for frame in got] == pytest.approx([f.time for f in expected], abs=0.002)
    a, b = got[-1].bgr(), expected[-1].bgr()
    if name.startswith("grey"):
        a, b = (cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) for pixels in (a, b))
    assert np.subtract(a.shape, b.shape)[:2].tolist() in ([0, 0], [-1, -1])
    assert difference(a, b) < 4
    assert_same_people(people_in(tmp_path / name), people_in(clean))


@pytest.mark.slow
def test_cover_art_is_not_the_video(clean, samples, tmp_path):
    cover = samples / "people" / "Grace Hopper" / "1.jpg"
    art = "-c copy -disposition:v:0 attached_pic".split()
    ffmpeg("-i", cover, "-i", clean, "-map", 0, "-map", 1, *art, tmp_path / "film.mp4")
    ffmpeg(
        "-i", cover, "-f", "lavfi", "-i", "sine=d=1", "-map", 0, "-map", 1, tmp_path / "song.mp3"
    )
    assert len(frames(tmp_path / "film.mp4")) == FRAMES
    with pytest.raises(SourceError, match="not a video"):
        VideoFile(tmp_path / "song.mp3")


@pytest.mark.slow
def test_tracks_carry_on_through_a_change_of_size(clean, builtin_models, tmp_path):
    ffmpeg("-i", clean, "-frames:v", 12, *X264.split(), tmp_path / "a.ts")
    ffmpeg("-ss", 0.48, "-i", clean, "-s", "960x540", *X264.split(), tmp_path / "b.ts")
    both = tmp_path / "both.ts"
    both.write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    with VideoWriter(tmp_path / "out.mp4") as writer:
        results = list(facetrail.replay(both, builtin_models))
        for result in results:
            writer.write(result)
    assert [result.frame.width for result in results] == [640] * 12 + [960] * 13
    assert results[11].faces
    assert {f.id for f in results[11].faces} <= {f.id for f in results[-1].faces}
    assert {frame.width for frame in frames(tmp_path / "out.mp4")} == {640}


def test_regions_have_the_colours_of_a_whole_conversion(clean):
    frame = frames(clean)[0]
    whole = frame.planar.to_ndarray(format="bgr24")
    assert difference(frame.bgr(Box(100, 50, 200, 120)), whole[50:170, 100:300]) < 2


@pytest.mark.parametrize(
    "name", ["b-frames.mp4", "late.mkv", "late.ts", "raw.h264", "b-frames.avi"]
)
@pytest.mark.slow
def test_seeking_lands_on_the_frame(name, clean, tmp_path):
    ffmpeg("-i", clean, *FORMS[name].split(), "-g", 8, tmp_path / name)
    expected = frames(tmp_path / name)
    with VideoFile(tmp_path / name) as video:
        for index in 19, 3, 0, 11:
            video.seek(expected[index].time)
            frame = next(iter(video))
            assert (frame.number, round(frame.time, 2)) == (index + 1, round(index / 25, 2))
            assert np.array_equal(frame.luma, expected[index].luma)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fast.mp4", "plain.mkv", "plain.avi"])
def test_a_truncated_video_gives_its_readable_part(name, samples, tmp_path):
    start = ["-movflags", "+faststart"] if name.endswith("mp4") else []
    ffmpeg("-i", samples / "cut" / "video.mp4", *X264.split(), *start, tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with VideoFile(tmp_path / name) as video:
        assert 20 < sum(1 for _ in video) < 140
        assert "cut short" in video.problem


def test_frames_after_damage_are_marked_until_a_key_frame(clean, tmp_path):
    ffmpeg("-i", clean, *X264.split(), "-g", 15, tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as container:
        packet = list(container.demux(video=0))[5]
    data = bytearray((tmp_path / "a.mp4").read_bytes())
    data[packet.pos + packet.size // 2 : packet.pos + packet.size] = bytes(
        packet.size - packet.size // 2
    )
    (tmp_path / "a.mp4").write_bytes(data)
    with VideoFile(tmp_path / "a.mp4") as video:
        assert [frame.number for frame in video if frame.damaged] == list(range(6, 16))
        assert "damaged" in video.problem


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("sound", ["aac", "libopus", "pcm_s16le"])
def test_written_video_keeps_uneven_times_and_sound(sound, suffix, clean, tmp_path):
    uneven = "-vf setpts=PTS+gte(N\\,10)*0.52/TB -fps_mode passthrough -output_ts_offset 7".split()
    tone = "-f lavfi -i sine=440:d=1.5:r=48000".split()
    ffmpeg("-i", clean, *tone, *uneven, *X264.split(), "-c:a", sound, tmp_path / "in.mkv")
    out = tmp_path / f"out{suffix}"
    with VideoFile(tmp_path / "in.mkv") as source, VideoWriter(out, source) as writer:
        for frame in source:
            writer.write(FrameResult(frame, ()))
    before, after = frames(tmp_path / "in.mkv"), frames(out)
    assert before[10].time - before[9].time == pytest.approx(0.56, abs=0.002)
    assert [f.time for f in after] == pytest.approx([f.time for f in before], abs=0.002)
    assert difference(after[-1].bgr(), before[-1].bgr()) < 3
    with av.open(out) as container:
        chunks = list(container.decode(audio=0))
        picture_start = float(
            container.streams.video[0].start_time * container.streams.video[0].time_base
        )
    wave = np.concatenate([chunk.to_ndarray()[0] for chunk in chunks])
    assert len(wave) / 48000 == pytest.approx(1.5, abs=0.06)
    assert np.abs(np.fft.rfft(wave[:48000])).argmax() == 440
    assert chunks[0].time == pytest.approx(picture_start, abs=0.05)


def test_an_unknown_kind_of_output_is_refused(tmp_path):
    with pytest.raises(OutputError, match=r"\.mp4"):
        VideoWriter(tmp_path / "out.gif")


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    with (
        pytest.raises(SourceError, match="the limit is"),
        VideoFile(tmp_path / "huge.y4m") as video,
    ):
        next(iter(video))


@given(st.lists(st.none() | st.floats(-1e5, 1e5), min_size=1, max_size=30))
def test_time_starts_at_zero_and_only_rises(stamps):
    clock = FrameClock()
    times = [clock.advance(stamp) for stamp in stamps]
    assert times[0] == 0
    assert all(earlier < later for earlier, later in pairwise(times))
