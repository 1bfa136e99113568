"""What a cover looks like, and how little it is made from."""

import numpy as np
import pytest
from benchmarks.synthetic import frame_of
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.errors import InputError
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.redaction import Cover, Look, Painter, Shape, Style, matte, painting
from facetrail.redaction.painting import covered_pixels

places, sides = st.floats(-40, 130), st.floats(0.5, 120)
some_covers = st.lists(st.builds(Cover, places, places, sides, sides, places), max_size=3)
HEAD = Cover(80, 60, 72, 92)
MIDDLE = np.s_[45:80, 65:95]


def under(covers, shape, step=1, growth=1.0):
    grown = [c._replace(width=c.width * growth, height=c.height * growth) for c in covers]
    points = (((x + 0.5) * step, (y + 0.5) * step) for y, x in np.ndindex(shape))
    return np.reshape([any(c.contains(*p) for c in grown) for p in points], shape)


def portrait(skin, wall=(150, 150, 150)):
    return np.where(under([HEAD], (120, 160), growth=0.75)[..., None], skin, wall).astype(np.uint8)


def shown(painter, pixels, time=0.0, covers=(HEAD,)):
    return painter.frame(frame_of(pixels, 1, time), covers).bgr().astype(int)


@given(some_covers)
def test_all_under_a_cover_is_replaced_and_nothing_far_from_it(covers):
    pixels = np.random.default_rng(0).integers(0, 256, (35, 47, 3), np.uint8)
    frame = Frame.from_array(pixels, 1, 0)
    before, outside = frame.luma.copy(), ~under(covers, (35, 47), growth=1.15)
    solid = Painter(Style.SOLID).frame(frame, covers).luma
    assert (solid[under(covers, (35, 47), growth=0.999)] == 110).all()
    for style in Style:
        assert (Painter(style).frame(frame, covers).luma[outside] == before[outside]).all()
    assert (frame.luma == before).all()


@given(some_covers, st.sampled_from(Style), st.sampled_from(Shape))
def test_only_the_zones_colours_carry_anything_from_under_a_cover(covers, style, shape):
    random, look = np.random.default_rng(0), Look(style, shape=shape)

    def pair(step, *channels):
        hidden = under(covers, (72 // step, 96 // step), step)
        one = random.integers(0, 256, (*hidden.shape, *channels), np.uint8)
        other = one.copy()
        other[hidden] = random.integers(0, 256, other[hidden].shape)
        return one, other

    photos, videos = pair(1, 3), list(zip(pair(1), pair(2), pair(2), strict=True))
    frame = frame_of(photos[0], 1, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(painting._Miniature, "tones", lambda _: np.full((6, 3), 90.0))
        assert np.array_equal(*(covered_pixels(each, covers, look) for each in photos))
        painted = (Painter(look).planes(frame, each, covers) for each in videos)
        assert all(map(np.array_equal, *painted))


@pytest.mark.parametrize("style", [Style.BLUR, Style.MOSAIC])
@pytest.mark.parametrize("skin", [(36, 52, 84), (170, 190, 232)])
def test_a_cover_has_the_tone_of_the_face_and_none_of_its_features(style, skin):
    plain = portrait(skin)
    striped = plain.copy()
    striped[MIDDLE] = plain[MIDDLE] + np.resize([20, -20], 30)[:, None]
    for paint in (lambda p: covered_pixels(p, [HEAD], style), lambda p: shown(Painter(style), p)):
        result = paint(striped).astype(int)
        assert abs(result[MIDDLE].mean(axis=(0, 1)) - skin).max() < 15
        assert abs(result - paint(plain)).max() <= 5  # one step of rounding


def test_a_cover_shows_where_the_light_comes_from_and_takes_up_its_surroundings():
    pixels = portrait((60, 60, 60), wall=(200, 40, 40))
    pixels[:, 80:][(pixels[:, 80:] == 60).all(axis=2)] = 180
    result = covered_pixels(pixels, [HEAD]).astype(int)
    assert result[60, 92, 1] > result[60, 68, 1] + 40
    assert result[60, 47, 0] > result[60, 47, 2] + 80


def test_colours_hold_still_through_a_flicker_and_follow_a_cut_at_once():
    painter, plain = Painter(), portrait((100, 120, 160))
    flicker = [shown(painter, plain + np.uint8(6 * (n % 2)), n / 25)[60, 80] for n in range(20)]
    assert abs(np.diff(flicker, axis=0)).max() <= 2
    assert abs(shown(painter, portrait((30, 40, 60)), 0.8)[60, 80] - (30, 40, 60)).max() < 20


@pytest.mark.parametrize(("across", "down"), [(2, 2), (2, 1), (1, 1)])
def test_planes_of_any_depth_and_subsampling_get_the_same_cover(across, down):
    frame, gain = frame_of(portrait((60, 90, 170)), 1, 0), 4

    def widened(planes):
        luma, *chroma = (plane.astype(np.uint16) * gain for plane in planes)
        return [luma, *(c.repeat(2 // down, 0).repeat(2 // across, 1) for c in chroma)]

    for look in Look(), Look(Style.SOLID, colour="teal"):
        deep = Painter(look).planes(frame, widened(frame.planes()), [HEAD])
        usual = widened(Painter(look).planes(frame, frame.planes(), [HEAD]))
        for one, other in zip(deep, usual, strict=True):
            assert np.percentile(abs(one - other.astype(int)), 90) <= 2 * gain


def test_a_cover_is_opaque_in_an_alpha_plane():
    frame = frame_of(portrait((60, 90, 170)), 1, 0)
    *_, alpha = Painter().planes(frame, list(np.zeros((4, 120, 160), np.uint16)), [HEAD])
    assert abs(alpha - 1023 * matte((160, 120), [HEAD])).max() <= 1


@pytest.mark.parametrize("shape", Shape)
@pytest.mark.parametrize("size", [0.7, 1.2])
def test_size_shape_and_colour_are_the_user_s_and_the_matte_is_what_is_painted(shape, size):
    look, black = Look(Style.SOLID, size, shape, "#ff8000"), np.zeros((120, 160, 3), np.uint8)
    soft, photo = matte((160, 120), [HEAD], look), covered_pixels(black, [HEAD], look)
    share = 1 if shape is Shape.RECTANGLE else np.pi / 4
    assert (soft == 1).sum() == pytest.approx(72 * 92 * size**2 * share, rel=0.04)
    assert abs(photo - soft[..., None] * (0, 128, 255)).max() <= 1
    assert abs(shown(Painter(look), black)[MIDDLE] - (0, 128, 255)).max() <= 3


def test_a_whole_picture_stays_covered_at_the_least_size():
    assert matte((160, 90), [Cover.whole(Box(0, 0, 160, 90))], Look(size=0.7)).min() == 1


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"size": 0.5}, "0.7 to 3"),
        ({"size": float("nan")}, "0.7 to 3"),
        ({"shape": "star"}, "ellipse or rectangle"),
        ({"colour": "skin"}, "no colour"),
        ({"colour": "rgb(300, 0, 0)"}, "no colour"),
        ({"colour": "#00000080"}, "opaque"),
    ],
)
def test_a_look_that_cannot_be_painted_is_refused(wrong, cause):
    with pytest.raises(InputError, match=cause):
        Look(**wrong)
