import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facetrail.recognition.alignment import inner_face
from facetrail.recognition.cohort import shadowed
from facetrail.recognition.illumination import hardness, local_contrast, tan_triggs
from facetrail.recognition.texture import LBP_BINS, hog, lbp

pictures = arrays(np.uint8, (16, 16))


def test_hog_has_the_fusion_papers_lengths():
    face = np.zeros((64, 64), np.uint8)
    assert (len(hog(face, cell=4)), len(hog(face, cell=8))) == (8100, 1764)


def test_only_signed_bins_tell_a_rising_slope_from_a_falling_one():
    rising = np.tile(np.arange(64, dtype=np.uint8) * 3, (64, 1))

    def bins(grey, signed):
        return np.flatnonzero(hog(grey, signed=signed).reshape(-1, 9).max(axis=0) > 0.01).tolist()

    assert bins(rising, False) == bins(255 - rising, False) == bins(rising, True) == [0, 8]
    assert bins(255 - rising, True) == [4]


@given(pictures, st.integers(1, 3))
def test_lbp_counts_each_uniform_pattern_apart_and_the_rest_together(grey, radius):
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    counts = {}
    for y in range(radius, 16 - radius):
        for x in range(radius, 16 - radius):
            bits = [grey[y + dy * radius, x + dx * radius] >= grey[y, x] for dy, dx in ring]
            changes = sum(bits[i] != bits[i - 1] for i in range(8))
            key = tuple(bits) if changes <= 2 else "other"
            counts[key] = counts.get(key, 0) + 1
    found = np.round(lbp(grey, radius=radius) * (16 - 2 * radius) ** 2)
    assert len(found) == LBP_BINS
    assert found[-1] == counts.pop("other", 0)
    assert sorted(found[:-1][found[:-1] > 0]) == sorted(counts.values())


def test_each_lbp_region_sees_only_its_own_pixels():
    grey = np.zeros((34, 34), np.uint8)
    grey[2:14, 20:32] = np.random.default_rng(0).integers(0, 256, (12, 12))
    regions = lbp(grey, grid=2).reshape(4, LBP_BINS)
    assert regions.sum(axis=1) == pytest.approx(1)
    assert (regions.max(axis=1) < 0.99).tolist() == [False, True, False, False]


@pytest.mark.parametrize("normalise", [tan_triggs, local_contrast])
def test_normalisation_takes_out_a_slope_of_light(orl, normalise):
    face = inner_face(orl[0][0])
    lit = (face * np.geomspace(0.15, 1, 64)).astype(np.uint8)

    def agreement(a, b):
        return np.corrcoef(a.ravel(), b.ravel())[0, 1]

    assert agreement(face, lit) < 0.7
    assert agreement(normalise(face), normalise(lit)) > 0.85


@pytest.mark.parametrize("level", [0, 77, 255])
@pytest.mark.parametrize("normalise", [tan_triggs, local_contrast])
def test_a_blank_picture_stays_blank(normalise, level):
    with np.errstate(all="raise"):
        assert np.ptp(normalise(np.full((64, 64), level, np.uint8))) <= 1


@given(pictures)
def test_local_contrast_of_no_strength_changes_nothing(grey):
    colour = cv2.merge([grey, grey.T, 255 - grey])
    assert (local_contrast(colour, 0) == colour).all()


def test_hardness_tells_shadow_and_darkness_from_even_light(orl):
    random = np.random.default_rng(0)
    views = [views[0] for views in orl]
    assert max(hardness(inner_face(view)) for view in views) < 0.2
    assert np.median([hardness(inner_face(shadowed(view, random))) for view in views]) > 0.8
    assert hardness(inner_face(views[0]) // 10) > 1
