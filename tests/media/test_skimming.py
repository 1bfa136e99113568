"""Leaving idle video undecoded, held against decoding all of it. The video is synthetic."""

import zlib
from dataclasses import replace
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from benchmarks.idle_scenes import HEAVY, Call, Camera, encode, join, pictures, scenery
from benchmarks.synthetic import Head, frame_of
from hypothesis import given, settings
from hypothesis import strategies as st

from facetrail.cameras.idle import decoder, packets
from facetrail.cameras.idle.decoder import Gate, IdleDecoder, KeyFrames
from facetrail.cameras.idle.motion import PacketSizes, PictureChanges
from facetrail.cameras.idle.preview import Preview
from facetrail.core.frame import plane_pixels
from facetrail.core.geometry import Box
from facetrail.detection import scene
from facetrail.media.clock import FrameClock
from facetrail.media.decoding import Held
from facetrail.media.files import VideoFile
from servers import ffmpeg

FACE = 40
CAMERA = Camera(size=(256, 144), rate=10, noise=1.0, quality=26)
SCENE = scenery(CAMERA.size, 0)
BLOTCHES = np.random.default_rng(0).integers(0, 255, (12, 12, 3), np.uint8)
HEAD = Head(cv2.resize(BLOTCHES, (64, 64)), Box(12, 12, 40, 40))
BETWEEN_KEYS = Call(14.6, 0.7, 0, FACE, (0.5, 0.5), "cut")
B_FRAMES = "bframes=2:b-adapt=0:rc-lookahead=3"
OPEN_GROUPS = "bframes=3:b-adapt=0:rc-lookahead=4:open-gop=1"


def film(path, calls=(BETWEEN_KEYS,), seconds=22, seed=0, **camera):
    camera = replace(CAMERA, **camera)
    return encode(path, camera, pictures(camera, SCENE, seconds, calls, [HEAD], seed))


def marks(frame):
    checksum = zlib.crc32(plane_pixels(frame.decoded, 0).copy())
    return frame.number, frame.time, checksum, frame.damaged


def skim(path, busy=lambda frame: False, stirring=None, threads=1, live=False):
    """Whatever else holds, each frame is either passed over or just as decoding all gives it."""
    skipped, shown, slept, dozed, decoded = [], [], [], [], []
    gate = Gate(lambda _: FACE, lambda *frame: skipped.append(frame))
    gate.stirring = stirring or gate.stirring

    class Observed(IdleDecoder):
        def __iter__(self):
            for each in super().__iter__():
                if isinstance(each, Held):
                    (dozed if gate.dozing else slept).append(each.time)
                yield each

        def _decode(self, packet):
            decoded.append(self._time)
            return super()._decode(packet)

    with VideoFile(path, threads) as video:
        for frame in video.frames(lambda *reading: Observed(*reading, gate, live=live)):
            shown.append(marks(frame))
            gate.busy = busy(frame)
        problem = video.problem
    with VideoFile(path, threads) as video:
        every = [marks(frame) for frame in video]
        assert problem == video.problem
    assert sorted(skipped + [each[:2] for each in shown]) == [each[:2] for each in every]
    assert shown == [every[each[0] - 1] for each in shown]
    times = [each[1] for each in shown]

    def saw(start, end):
        return all(each[1] in times for each in every if start <= each[1] < end)

    return SimpleNamespace(
        skipped=[time for _, time in skipped],
        shown=times,
        slept=slept,
        dozed=dozed,
        saw=saw,
        gate=gate,
        decoded=lambda start, end: sum(start < time < end for time in decoded),
    )


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return film(tmp_path_factory.mktemp("plain") / "plain.mp4")


def assert_sleeps_and_wakes(result):
    assert sum(10 < time < 14.5 for time in result.slept) > 20
    assert result.saw(14.6, 15.3)
    assert sum(time > 18 for time in result.slept) > 20


def assert_dozes_and_wakes(result, previewed=True):
    assert not result.slept
    assert sum(6.5 < time < 14.5 for time in result.skipped) > 75
    assert (result.decoded(10.7, 14.3) < 5) is previewed
    assert result.saw(14.6, 15.3)
    assert sum(time > 18 for time in result.dozed) > 20


def test_a_visit_between_two_key_frames_wakes_a_sleeping_stream(plain):
    assert_sleeps_and_wakes(skim(plain))


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("tuning", ["", B_FRAMES, OPEN_GROUPS, "ref=3"])
@pytest.mark.parametrize("threads", [1, 2])
def test_so_it_does_however_the_frames_refer_to_each_other(tmp_path, codec, tuning, threads):
    video = film(tmp_path / "a.mp4", codec=codec, tuning=tuning)
    assert_sleeps_and_wakes(skim(video, threads=threads))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["ts", "mkv", "avi", "flv"])
def test_and_in_other_containers(plain, tmp_path, suffix):
    annex_b = ["-bsf:v", "h264_mp4toannexb"] * (suffix == "avi")
    ffmpeg("-i", plain, "-c", "copy", *annex_b, tmp_path / f"a.{suffix}")
    assert_sleeps_and_wakes(skim(tmp_path / f"a.{suffix}"))


@pytest.fixture
def sizes_tell_nothing(monkeypatch):
    monkeypatch.setattr(PacketSizes, "learn", lambda *_: None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("camera", "previewed"),
    [
        ({"noise": HEAVY, "quality": 20}, True),
        ({"kbits": 300}, True),
        ({"kbits": 100, "tuning": "nal-hrd=cbr:vbv-bufsize=20"}, True),
        ({"kbits": 100, "tuning": "vbv-bufsize=10"}, True),
        ({"key_interval": 0.1}, True),
        ({"codec": "mjpeg"}, True),
        ({"tuning": "intra-refresh=1"}, False),
        ({"key_interval": 60}, False),
    ],
    ids=str,
)
def test_a_stream_whose_sizes_give_no_sign_dozes(tmp_path, camera, previewed):
    assert_dozes_and_wakes(skim(film(tmp_path / "a.mp4", **camera)), previewed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "previewed"),
    [
        ("a.h264", "-c copy", False),
        ("a.avi", "-preset veryfast -g 20 -bf 2", False),
        ("a.avi", "-c:v mpeg4 -q:v 4 -bf 2", False),
        ("a.webm", "-deadline realtime -cpu-used 8", False),
        ("a.mkv", "-c:v mjpeg -pix_fmt yuvj422p -q:v 4", True),
        ("a.mov", "-c copy -metadata:s:v rotate=90", True),
        ("a.mkv", "-preset veryfast -g 20 -sc_threshold 0 -pix_fmt yuv420p10le", True),
        ("a.ts", "-c:v libx264 -preset veryfast -g 20 -sc_threshold 0 -flags +ildct", True),
    ],
)
def test_so_does_any_other_kind_of_video(
    plain, tmp_path, sizes_tell_nothing, name, options, previewed
):
    ffmpeg("-i", plain, *options.split(), tmp_path / name)
    assert_dozes_and_wakes(skim(tmp_path / name), previewed)


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("tuning", ["", B_FRAMES, OPEN_GROUPS])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_preview_follows_however_the_frames_refer_to_each_other(
    tmp_path, sizes_tell_nothing, codec, tuning, threads
):
    video = film(tmp_path / "a.mp4", codec=codec, tuning=tuning)
    assert_dozes_and_wakes(skim(video, threads=threads))


def test_a_dozing_stream_gives_a_frame_for_each_routine_search(plain, sizes_tell_nothing):
    assert decoder.GLANCE == scene.FULL_FRAME_INTERVAL
    assert [time for time in skim(plain).shown if 3 < time < 14.5] == [14]


def test_it_does_not_doze_far_past_its_readers_end(plain, sizes_tell_nothing):
    with VideoFile(plain) as video:
        frames = video.frames(lambda *reading: IdleDecoder(*reading, Gate(lambda _: FACE, end=11)))
        assert next(frame.time for frame in frames if frame.time >= 11) == 12


@pytest.mark.parametrize("fault", ["none", "wrong"])
def test_a_preview_that_fails_is_given_up(plain, sizes_tell_nothing, monkeypatch, fault):
    calls, grey = [], av.VideoFrame.from_ndarray(np.full((144, 256), 128, np.uint8), "gray")
    pictures = [grey] if fault == "wrong" else None
    monkeypatch.setattr(Preview, "pictures", lambda _, packet: calls.append(packet) or pictures)
    assert_dozes_and_wakes(skim(plain), previewed=False)
    assert len(calls) == 1


def test_a_live_stream_has_no_preview_if_catching_up_would_take_too_long(
    plain, sizes_tell_nothing, monkeypatch
):
    monkeypatch.setattr(decoder, "MOST_WORK", 0)
    assert_dozes_and_wakes(skim(plain, live=True), previewed=False)


def test_in_a_dim_picture_a_fainter_change_wakes_it(tmp_path, sizes_tell_nothing):
    def dim(time):
        pixels = SCENE // 8 + 10
        pixels[50:90, 100:140] += np.uint8(8 * (14.55 < time < 15.25))
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2YUV_I420)

    video = encode(tmp_path / "a.mp4", replace(CAMERA, quality=10), map(dim, np.arange(220) / 10))
    assert_dozes_and_wakes(skim(video))


def test_a_reader_that_starts_within_a_group_gets_its_first_seconds(plain):
    with VideoFile(plain) as video:
        gate = Gate(lambda _: FACE, start=5.0)
        times = [frame.time for frame in video.frames(lambda *reading: IdleDecoder(*reading, gate))]
    assert times[50:74] == pytest.approx(np.arange(50, 74) / 10)


def test_it_sleeps_at_once_if_a_visit_leaves_the_picture_as_it_was(plain):
    result = skim(plain)
    assert 15.3 <= result.gate.restored_at < 15.8
    assert 16.5 in [round(time, 1) for time in result.skipped]


def test_what_stays_is_shown_until_the_tracker_has_searched_it_twice(tmp_path):
    result = skim(film(tmp_path / "a.mp4", [replace(BETWEEN_KEYS, seconds=99)]))
    assert result.saw(14.6, 14.6 + scene.SECOND_CHANCE + 2 * scene.INTERVAL)
    assert max(result.skipped) > 19


def test_a_face_that_is_followed_keeps_it_awake_however_still(plain):
    result = skim(plain, busy=lambda frame: 11.9 < frame.time < 20)
    assert result.saw(12, 20)
    assert {11.5, 21.5} <= {round(time, 1) for time in result.skipped}


@pytest.mark.parametrize("camera", [{}, {"tuning": OPEN_GROUPS, "codec": "hevc"}], ids=str)
def test_a_face_that_came_without_a_sign_is_seen_from_its_start_and_ends_the_trust(
    tmp_path, camera, monkeypatch
):
    monkeypatch.setattr(PacketSizes, "departs", lambda *_: False)
    video = film(tmp_path / "a.mp4", [replace(BETWEEN_KEYS, seconds=2)], **camera)
    result = skim(video, busy=lambda frame: 14.6 <= frame.time < 16.6)
    assert result.saw(14.6, 16.6)
    assert 14 < max(result.slept) < 16 and max(result.dozed) > 21


def test_sizes_are_learnt_also_while_overload_leaves_only_key_frames(plain):
    gate = Gate(lambda _: FACE)
    with av.open(plain) as video:
        video.streams.video[0].codec_context.skip_frame = "NONKEY"
        frames = IdleDecoder(video, video.streams.video[0], FrameClock(), gate)
        assert any(gate.asleep and not gate.dozing for _ in frames)


def test_what_is_held_when_the_video_ends_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(PacketSizes, "departs", lambda *_: False)
    result = skim(film(tmp_path / "a.mp4", seconds=15.9))
    assert result.slept and result.saw(14.6, 15.3)


@pytest.mark.slow
def test_a_slow_entry_and_a_clock_in_the_picture(tmp_path):
    creeping = Call(22, 18, 0, FACE, (0.2, 0.7), "fade")
    result = skim(film(tmp_path / "a.mp4", [creeping], 30, clock=True, size=(512, 288)))
    assert sum(time < 22 for time in result.slept) > 50
    assert not any(24 < time < 28 for time in result.skipped)


@pytest.mark.slow
def test_a_second_stream_lets_any_bit_rate_sleep(tmp_path):
    calm = skim(video := film(tmp_path / "a.mp4", [], kbits=300), stirring=lambda: False)
    assert len(calm.slept) > 180
    assert not skim(video, stirring=lambda: True).skipped


@pytest.mark.slow
def test_no_more_is_kept_than_the_limit(plain, monkeypatch):
    with av.open(plain) as video:
        sizes = [packet.size for packet in video.demux()]
    monkeypatch.setattr(packets, "MOST_KEPT", sum(sizes[41:50]))
    result = skim(plain, stirring=lambda: False)
    assert not any(round(time * 10) % 20 > 15 for time in result.slept)
    assert result.decoded(4.05, 13.95) > 95


@pytest.mark.slow
@pytest.mark.parametrize("lost", [123, 140, 145, 147])
@pytest.mark.parametrize("dozing", [False, True])
def test_a_visit_outlasts_a_lost_packet(plain, tmp_path, request, lost, dozing):
    if dozing:
        request.getfixturevalue("sizes_tell_nothing")
    drop = f"noise=drop=eq(n\\,{lost})"
    ffmpeg("-i", plain, "-c", "copy", "-bsf:v", drop, tmp_path / "a.mkv")
    result = skim(tmp_path / "a.mkv")
    assert result.skipped and result.saw(14.7, 15.3)


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """Groups of pictures of several lengths, each with the span of its visit if it has one."""
    folder, random, made = tmp_path_factory.mktemp("pieces"), np.random.default_rng(0), []
    for number, seconds in enumerate([2, 2, 2, 2, 1, 3.5, 2, 2, 2, 3]):
        call = Call(random.integers(13) / 10 - 0.01, 0.7, 0, FACE, random.random(2), "cut")
        calls = [call] * (number > 5)
        path = film(folder / f"{number}.mp4", calls, seconds, number, key_interval=10)
        made.append((path, seconds, calls))
    return made


@settings(max_examples=20)
@given(
    order=st.lists(st.integers(0, 9), min_size=1, max_size=8),
    busy=st.sets(st.integers(100, 250), max_size=8),
    dozing=st.booleans(),
)
def test_no_visit_is_lost_in_any_order_of_groups_and_demands(pieces, order, busy, dozing):
    chosen = [pieces[number] for number in [0, 1, 2, 3, 0, 1, *order]]
    video = join(pieces[0][0].with_name("joined.mp4"), [(path, 0, end) for path, end, _ in chosen])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "PREVIEW_AFTER", 0)
        patch.setattr(PacketSizes, "telling", False if dozing else PacketSizes.telling)
        result, start = skim(video, busy=lambda frame: frame.number in busy), 0
    assert result.dozed if dozing else result.slept
    for _, seconds, calls in chosen:
        assert all(result.saw(start + call.start, start + call.start + 0.7) for call in calls)
        start += seconds


@given(st.permutations(range(12)), st.integers(0, 12), st.sets(st.integers(0, 10)))
def test_each_timestamp_is_shown_spared_or_lost_once_and_in_order(stamps, spared, missing):
    unshown, passed, losses = packets.Unshown(), [], []
    unshown.spared = spared
    for stamp in stamps:
        unshown.add(stamp)
    for stamp in sorted(set(stamps) - missing):
        before, lost = unshown.show(stamp)
        passed += [*before, stamp]
        losses.append(lost)
    assert passed == [each for each in range(12) if each < spared or each not in missing]
    assert any(losses) == any(each >= spared for each in missing)
    assert not any(stamp in unshown for stamp in stamps)


@given(
    level=st.floats(10, 30_000),
    spread=st.floats(0, 0.5),
    place=st.integers(0, 48),
    seed=st.integers(0, 1000),
)
def test_sizes_are_trusted_only_if_a_heads_bytes_trip_them(level, spread, place, seed):
    random, sizes = np.random.default_rng(seed), PacketSizes()
    for _ in range(8):
        group = random.normal(level, spread * level**0.75, 49).clip(1).round().tolist()
        sizes.learn(150_000, group, 1920 * 1080, FACE)
    signs = [sizes.departs(n, round(level) + 600 * (n == place)) for n in range(49)]
    assert signs[place] == sizes.telling


@pytest.mark.parametrize(
    ("level", "deviation", "telling"),
    [(20, 0, True), (780, 50, True), (780, 200, False), (780, 2, False), (20_000, 20, False)],
)
def test_which_sizes_tell(level, deviation, telling):
    random, sizes = np.random.default_rng(0), PacketSizes()
    for _ in range(8):
        sizes.learn(150_000, random.normal(level, deviation, 49).tolist(), 1920 * 1080, FACE)
    assert sizes.telling is telling


@pytest.mark.parametrize(("row", "ignored"), [(10, True), (170, False)])
def test_only_a_flicker_where_clocks_are_printed_is_no_change(row, ignored):
    changes, changed = PictureChanges(), []
    for second in range(6):
        pixels = np.full((360, 1280, 3), 100, np.uint8)
        pixels[row : row + 30, 500:530] = 200 * (second % 2)
        changed.append(changes.changed(frame_of(pixels, second, second), FACE))
    assert changed == [True] * 3 + [not ignored] * 3


@pytest.mark.parametrize("tuning", ["", pytest.param(OPEN_GROUPS, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["a.mp4", pytest.param("a.ts", marks=pytest.mark.slow)])
def test_key_frames_alone_have_their_true_times(tmp_path, tuning, name):
    with VideoFile(film(tmp_path / name, seconds=7.9, tuning=tuning)) as video:
        assert [frame.time for frame in video.frames(KeyFrames)] == pytest.approx([0, 2, 4, 6])
        assert video.problem is None


@pytest.mark.slow
def test_without_whole_key_frames_the_others_are_read_after_all(tmp_path):
    with VideoFile(film(tmp_path / "a.mp4", seconds=8, tuning="intra-refresh=1")) as video:
        assert sum(frame.time > 4 for frame in video.frames(KeyFrames)) == 39
