"""A master comes back as a master, as `ffprobe` sees it. All video here is synthetic."""

import json
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentimelineio import opentime

from facetrail import FacetrailError, FrameResult, TrackedFace, VideoFile, VideoWriter
from facetrail.core.frame import plane_pixels
from facetrail.core.geometry import Box
from facetrail.core.results import FaceState
from facetrail.media.timecode import DROP_RATES, Timecode
from servers import ffmpeg

TAGS = "-color_primaries bt2020 -color_trc arib-std-b67 -colorspace bt2020nc"
HQ = f"-c:v prores_ks -profile:v 3 -pix_fmt yuv422p10le {TAGS}"
KINDS = {
    "proxy.mov": "-c:v prores_ks -profile:v 0 -pix_fmt yuv444p10le",
    "hq.mov": HQ,
    "alpha.mov": "-c:v prores_ks -profile:v 4 -pix_fmt yuva444p10le",
    "tff.mov": f"{HQ} -vf setfield=tff -flags +ildct",
    "bff.mov": f"{HQ} -vf setfield=bff -flags +ildct",
    "wide.mov": f"{HQ} -vf setsar=4/3,setfield=tff -flags +ildct",
    "sq.mov": "-c:v dnxhd -profile:v dnxhr_sq -pix_fmt yuv422p",
    "hqx.mxf": "-c:v dnxhd -profile:v dnxhr_hqx -pix_fmt yuv422p10le",
    "rgb.mov": "-c:v dnxhd -profile:v dnxhr_444 -pix_fmt gbrp10le",
    "1080i.mxf": "-c:v dnxhd -s 1920x1080 -b:v 220M -pix_fmt yuv422p10le -vf setfield=tff "
    "-flags +ildct",
}


def master(path, options=HQ, sound="-c:a pcm_s24le"):
    """A 10-bit ramp, with a stereo and a mono track of noise."""
    ramp = "nullsrc=s=320x240:r=30000/1001,format=yuv444p10le,geq=100+X*2+N:500+Y/8:512"
    noises = "random(0)|random(1)", "random(2)/2"
    ffmpeg(
        *("-f", "lavfi", "-i", ramp),
        *(word for n in noises for word in ("-f", "lavfi", "-i", f"aevalsrc={n}:s=48000")),
        *f"-map 0 -map 1 -map 2 -t 0.1001 -timecode 00:59:59;28 {options} {sound}".split(),
        path,
    )
    return path


def described(path):
    keys = (
        "codec_name,profile,pix_fmt,width,height,sample_aspect_ratio,r_frame_rate,color_space,color_transfer,"
        "color_primaries,sample_rate,channels,nb_read_frames"
    )
    entries = f"stream={keys}:stream_tags=timecode:format_tags=timecode"
    command = ["ffprobe", "-v", "error", "-of", "json", "-count_frames", "-show_entries"]
    found = json.loads(subprocess.check_output([*command, entries, path]))
    labels = {each.pop("tags", {}).get("timecode") for each in (*found["streams"], found["format"])}
    picture, *sound = (each for each in found["streams"] if "codec_name" in each)
    fields = [*command, "frame=interlaced_frame,top_field_first", "-select_streams", "v", path]
    first = json.loads(subprocess.check_output(fields))["frames"][0]
    return {
        **picture,
        "sample_aspect_ratio": picture.get("sample_aspect_ratio", "1:1"),
        "fields": first["interlaced_frame"] and ("bff", "tff")[first["top_field_first"]],
        "sound": [(each["codec_name"], each["sample_rate"], each["channels"]) for each in sound],
        "timecode": labels - {None},
    }


def samples(path, track):
    with av.open(str(path)) as container:
        return np.hstack([each.to_ndarray() for each in container.decode(audio=track)])


def planes(path):
    with av.open(str(path)) as container:
        picture = next(container.decode(video=0))
    scale = 1024 / 2 ** picture.format.components[0].bits
    return [plane_pixels(picture, index) * scale for index in range(len(picture.planes))]


def copied(source, out, crop=slice(None), faces=(), **options):
    with VideoFile(source) as video, VideoWriter(out, video, **options) as writer:
        for frame in video:
            if faces:
                writer.write(FrameResult(frame, faces))
            else:
                whole = writer.planes(frame)
                writer.write_planes(frame, [plane[crop] for plane in whole])
    return out


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "hq.mov")) for n in KINDS]
)
def test_a_master_keeps_its_codec_tags_sound_and_timecode(tmp_path, name):
    source = master(tmp_path / name, KINDS[name])
    out = copied(source, tmp_path / f"out{source.suffix}")
    assert described(out) == described(source)
    assert described(out)["timecode"] == {"00:59:59;28"}
    for track in 0, 1:
        assert np.array_equal(samples(out, track), samples(source, track))
    # Rounding the ramp to 8 bits would leave a mean error of 1.
    for before, after in zip(planes(source), planes(out), strict=True):
        assert abs(before - after).mean() < (
            0.7 if name in ("rgb.mov", "proxy.mov", "sq.mov") else 0.35
        )


@pytest.mark.slow
def test_sound_is_converted_for_mxf(tmp_path):
    source = master(
        tmp_path / "in.mov", KINDS["hqx.mxf"], "-c:a:0 aac -ar:a:0 44100 -c:a:1 pcm_s16be"
    )
    out = copied(source, tmp_path / "out.mxf")
    assert described(out)["sound"] == [("pcm_s24le", "48000", 2), ("pcm_s16le", "48000", 1)]
    assert described(out)["timecode"] == {"00:59:59;28"}
    assert np.array_equal(samples(out, 1)[:, :4800], samples(source, 1)[:, :4800])


@pytest.mark.slow
def test_boxes_are_drawn_in_a_master_s_own_depth(tmp_path):
    source = master(tmp_path / "in.mov", KINDS["alpha.mov"])
    face = TrackedFace(1, Box(200, 120, 60, 80), FaceState.DETECTED, None, None)
    before, after = planes(source), planes(copied(source, tmp_path / "out.mov", faces=(face,)))
    assert abs(after[0] - before[0])[:80].mean() < 0.35
    assert after[0][160, 198] == pytest.approx(4 * 191, abs=16)  # the grey of a stranger's box


@pytest.mark.slow
def test_a_box_on_wide_pixels_is_squeezed_with_them(tmp_path):
    source = master(tmp_path / "in.mov", KINDS["wide.mov"])
    face = TrackedFace(1, Box(202, 120, 60, 80), FaceState.DETECTED, None, None)
    change = planes(copied(source, tmp_path / "out.mov", faces=(face,)))[0] - planes(source)[0]
    assert change[160].argmax() == 150 and abs(change[:80]).mean() < 0.35


@pytest.mark.slow
def test_mxf_repeats_a_frame_where_the_source_has_dropped_one(tmp_path):
    gap = f"{KINDS['sq.mov']} -vf select=n-3 -fps_mode passthrough -t 0.3003"
    source = master(tmp_path / "in.mov", gap)
    assert described(source)["nb_read_frames"] == "8"
    assert described(copied(source, tmp_path / "out.mxf"))["nb_read_frames"] == "9"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "profile"), [("tff.mov", "HQ"), ("1080i.mxf", "DNXHR HQX")])
def test_a_progressive_crop_stays_a_master(tmp_path, name, profile):
    source = master(tmp_path / name, KINDS[name])
    found = described(copied(source, tmp_path / "out.mov", slice(130), progressive=True))
    assert (found["profile"], found["height"], found["fields"]) == (profile, 130, 0)
    assert (found["pix_fmt"], found["timecode"]) == ("yuv422p10le", {"00:59:59;28"})


@pytest.mark.slow
def test_a_container_that_cannot_hold_it_gets_a_viewing_copy_and_a_word(tmp_path, caplog):
    found = described(copied(master(tmp_path / "in.mov"), tmp_path / "out.mp4", deep=True))
    assert (found["codec_name"], found["timecode"]) == ("hevc", {"00:59:59;28"})
    assert "cannot hold ProRes" in caplog.text


@pytest.mark.slow
def test_what_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(FacetrailError, match="too few for DNxHR"):
        copied(master(tmp_path / "a.mov", KINDS["sq.mov"]), tmp_path / "out.mov", slice(100))
    with pytest.raises(FacetrailError, match="only from ProRes or DNx"):
        copied(master(tmp_path / "b.mov", "-c:v libx264"), tmp_path / "out.mxf")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mov", "b.mov"]


@given(st.sampled_from(DROP_RATES), st.booleans(), st.integers(0, 23), st.integers(0, 107_000))
def test_labels_are_those_of_opentimelineio(rate, drop_frame, hours, frames):
    timecode = Timecode(rate, drop_frame=drop_frame)
    first = hours * round(3600 * rate) + frames
    for count in first, *range(edge := round(round(first / rate / 60) * 60 * rate), edge + 5):
        label = opentime.to_timecode(
            opentime.RationalTime(count, float(rate)), float(rate), drop_frame
        )
        assert timecode.label(count) == label
        assert label < "00:00:01" or Timecode.of(rate, label).start == count


@pytest.mark.parametrize(
    ("rate", "label", "expected"),
    [
        (23.976, "01:00:00:00", Timecode(Fraction(24_000, 1001), 86_400, stated=True)),
        (29.97, "00:01:00;02", Timecode(DROP_RATES[0], 1800, drop_frame=True, stated=True)),
        (25, "00:00:01;00", Timecode(Fraction(25), 25, stated=True)),
        (30.1, "soon", Timecode(Fraction(30))),
        (12.5, "", Timecode(Fraction(25, 2))),
    ],
)
def test_a_file_s_tag_is_read(rate, label, expected):
    assert Timecode.of(rate, label) == expected
