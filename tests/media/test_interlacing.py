"""Interlaced video, with and without a tag that says so."""

import cv2
import numpy as np
import pytest
from benchmarks.synthetic import write_video

from facetrail import VideoFile
from facetrail.core.results import FrameResult
from facetrail.media.writer import VideoWriter
from servers import ffmpeg

TAGGED = "-flags", "+ildct+ilme"
KINDS = {
    "top.mts": ("interleave_top,setfield=tff", *TAGGED),
    "bottom.mpg": ("interleave_bottom,setfield=bff", *TAGGED, "-c:v", "mpeg2video", "-q:v", "2"),
    "deep.mkv": ("interleave_top,setfield=tff,format=yuv422p10le", *TAGGED),
    "untagged top.mp4": ("interleave_top,setfield=prog",),
    "untagged bottom.mp4": ("interleave_bottom,setfield=prog",),
}


def pictures():
    """A bright block that moves 8 px a field, above thin lines that stand still."""
    for field in range(24):
        pixels = np.full((120, 320, 3), 40, np.uint8)
        pixels[10:70, 8 * field : 8 * field + 60] = 220
        pixels[81:111:6] = 200
        yield pixels


def lumas(path):
    with VideoFile(path) as video:
        return [frame.luma.copy() for frame in video]


@pytest.mark.parametrize("name", KINDS)
def test_frames_and_output_show_the_first_field_s_moment_without_combs(tmp_path, name):
    source, (filters, *options) = write_video(tmp_path / "source.mp4", pictures(), 50), KINDS[name]
    ffmpeg("-i", source, "-vf", f"tinterlace={filters}", "-r", "25", *options, tmp_path / name)
    with VideoFile(tmp_path / name) as video, VideoWriter(tmp_path / "out.mp4", video) as writer:
        for frame in video:
            writer.write(FrameResult(frame, ()))
        deep = frame.planes(deep=True)[0] // 4
    expected = lumas(source)[::2]
    for shown in lumas(tmp_path / name), lumas(tmp_path / "out.mp4"):
        for luma, true in list(zip(shown, expected, strict=True))[1:]:
            assert (cv2.absdiff(luma, true)[12:68] > 60).mean() < 0.002  # combs would be 0.025
            assert cv2.absdiff(luma, true)[78:].mean() < 5  # one field alone would be 20 off
    assert abs(deep - frame.luma.astype(int)).max() <= 2


@pytest.mark.parametrize("speed", [0, 1, 3])
def test_fine_blinds_are_not_taken_for_combs(tmp_path, speed):
    blinds = np.full((120, 320, 3), 40, np.uint8)
    blinds[20:90:2, 40:200] = 200
    path = write_video(tmp_path / "a.mp4", (np.roll(blinds, speed * i, (0, 1)) for i in range(9)))
    assert all(luma[45:85, 80:190].std() > 55 for luma in lumas(path))
