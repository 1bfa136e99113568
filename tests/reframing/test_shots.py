"""Finding cuts, in synthetic pictures."""

import cv2
import numpy as np
import pytest

from facetrail import Frame
from facetrail.reframing.shots import find_shots
from facetrail.reframing.video import shots_of


def view(seed, count=20, speed=1, contrast=1.0):
    """A pan over blotches, at so many pixels a frame."""
    blotches = np.random.default_rng(seed).uniform(40, 200, (6, 40)) * contrast
    wall = cv2.resize(blotches, (640, 90), interpolation=cv2.INTER_CUBIC)
    return [wall[:, speed * at :][:, :160] for at in range(count)]


def shots(pictures):
    grey = (picture.clip(0, 255).astype(np.uint8) for picture in pictures)
    return find_shots(Frame.from_array(each, n + 1, n / 25) for n, each in enumerate(grey))


def starts(pictures):
    return [round(shot.times[0] * 25) for shot in shots(pictures)[1:]]


@pytest.mark.parametrize(("speed", "contrast"), [(0, 1), (8, 1), (1, 0.1)])
def test_cuts_are_found_to_the_frame_also_in_fast_pans_and_in_the_dark(speed, contrast):
    lengths = 20, 5, 17, 9
    pictures = [p for n, count in enumerate(lengths) for p in view(n, count, speed, contrast)]
    assert starts(pictures) == [20, 25, 42]


def test_a_flash_a_change_of_light_and_repeated_frames_are_no_cuts():
    flashed = view(0, 40)
    flashed[10:12] = [picture * 3 + 60 for picture in flashed[10:12]]
    flashed[30:] = [picture * 0.5 for picture in flashed[30:]]
    assert starts(flashed) == []
    assert starts([picture for picture in view(0, 12, speed=12) for _ in range(3)]) == []


@pytest.mark.parametrize("length", [2, 6, 12, 25, 50])
def test_a_dissolve_divides_once_and_in_its_middle(length):
    shares = np.interp(range(120), [60 - length / 2, 60 + length / 2], [0, 1])
    views = view(0, 120, speed=0), view(1, 120, speed=0)
    (start,) = starts([(1 - s) * a + s * b for s, a, b in zip(shares, *views, strict=True)])
    assert abs(start - 60) <= max(1, length / 5)


def test_a_caption_that_appears_is_no_sure_cut():
    pictures = view(0, speed=0) + view(1, 40, speed=0, contrast=0.3)
    caption = np.pad(np.full((5, 60), 60), ((80, 5), (50, 50)))
    pictures[40:] = [each + caption for each in pictures[40:]]
    assert [shot.sure for shot in shots(pictures)[1:]] == [True, False]


def test_a_fade_divides_at_its_bottom():
    light = abs(np.linspace(-1, 1, 41))
    found = starts([a * b for a, b in zip(light, view(0, 20) + view(1, 21), strict=True)])
    assert found and all(abs(start - 20) <= 2 for start in found)


def test_a_shot_has_its_size_and_its_bars():
    boxed = [np.pad(picture, ((0, 0), (40, 40))) for picture in view(0)]
    first, second = shots(view(0) + boxed)
    assert (first.width, first.bars) == (160, (0, 0))
    assert second.width == 240 and 40 <= second.bars[0] < 43 and second.bars[1] == 0


@pytest.mark.parametrize(("clip", "cuts"), [("cut", [3.0]), ("doorbell", [])])
def test_the_sample_clips(samples, clip, cuts):
    found = shots_of(samples / clip / "video.mp4", threads=1)
    assert [shot.times[0] for shot in found[1:]] == pytest.approx(cuts)
