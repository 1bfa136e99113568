"""Folders of images, arrays and cameras, as Python's `replay` takes them."""

import itertools

import cv2
import numpy as np
import pytest

import facetrail
from facetrail import FacetrailError, Frame, ImageFolder, VideoFile
from facetrail.evaluation.clips import find_clips
from media.cameras import Camera


def images(folder, names):
    """Each is as bright as ten times its place in the list."""
    folder.mkdir(parents=True, exist_ok=True)
    for place, name in enumerate(names):
        cv2.imwrite(str(folder / name), np.full((17, 23, 3), 10 * place % 250, np.uint8))
    return folder


def read(video):
    return [(frame.number, round(frame.bgr().mean() / 10)) for frame in video]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["9.jpg", "10.png", "11.JPG"], [1, 2, 3]),
        (["cam2_0000.png", "cam2_0001.png", "cam2_0003.png"], [1, 2, 4]),
        (["0010.png", "0020.png", "0040.png"], [1, 2, 3]),
        (["a1.png", "a2.png", "b1.png"], [1, 2, 3]),
    ],
)
def test_images_come_in_the_order_of_their_numbers(tmp_path, names, numbers, caplog):
    images(tmp_path, [*names, "cover.png", "._1.png"])
    video = ImageFolder(tmp_path)
    assert read(video) == list(zip(numbers, range(3), strict=True))
    assert bool(video.problem) == (numbers[-1] > 3)
    assert caplog.messages == [f"Left out {tmp_path / 'cover.png'}: not a numbered image"]


@pytest.mark.parametrize("inner", ["", "img1"])
def test_the_rate_is_that_of_seqinfo_unless_one_is_given(tmp_path, inner):
    images(tmp_path / "img1", ["000001.jpg", "000002.jpg"])
    assert ImageFolder(tmp_path / inner).rate == 30
    (tmp_path / "seqinfo.ini").write_bytes(b"\xef\xbb\xbf[Sequence]\r\nframeRate = 14\r\n")
    assert [frame.time for frame in ImageFolder(tmp_path / inner)] == [0, 1 / 14]
    assert ImageFolder(tmp_path / inner, 5).duration == 0.4
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=fast")
    with pytest.raises(FacetrailError, match="frameRate"):
        ImageFolder(tmp_path / inner)


def test_a_damaged_image_is_reported_and_moves_no_other(tmp_path):
    (images(tmp_path, ["1.png", "2.png", "3.png"]) / "2.png").write_text("damaged")
    video = ImageFolder(tmp_path)
    assert read(video) == [(1, 0), (3, 2)]
    assert "2.png is not a photo" in video.problem


@pytest.mark.parametrize(("name", "first"), [("David", "0300.png"), ("Freeman3", "0001.png")])
def test_only_the_images_that_otb_has_truth_for_are_scored(tmp_path, name, first):
    images(tmp_path / name / "img", [f"{number:04}.png" for number in range(1, 771)])
    (tmp_path / name / "groundtruth_rect.txt").write_text("1,1,9,9\n" * 470 + "0,0,0,0\n")
    video = find_clips(tmp_path)[0].open()
    assert (video.images[1].name, len(video.images)) == (first, 471)
    assert first in video.problem


@pytest.mark.slow
def test_arrays_and_images_give_the_faces_of_their_video(samples, builtin_models, tmp_path):
    with VideoFile(samples / "cut/video.mp4") as video:
        frames = list(itertools.islice(video, 6))
    for frame in frames:
        cv2.imwrite(str(tmp_path / f"{frame.number}.png"), frame.bgr())

    def reusing_one_buffer():
        buffer = np.empty_like(frames[0].bgr())
        for frame in frames:
            buffer[...] = frame.bgr()
            yield buffer, 1.7e9 + frame.time

    expected, *others = (
        sorted(face.box for face in list(facetrail.replay(source, builtin_models))[-1].faces)
        for source in (frames, reusing_one_buffer(), tmp_path)
    )
    assert len(expected) == 2
    assert all(a.iou(b) > 0.8 for got in others for a, b in zip(got, expected, strict=True))


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 1), (9, 7, 3), (9, 7, 4)])
def test_an_array_is_copied_whatever_its_form(shape):
    pixels = np.full(shape, 200, np.uint8)
    frames = Frame.from_array(pixels, 1, 0), Frame.from_array(pixels[::-1], 1, np.float32(0))
    pixels[...] = 0
    assert all(frame.bgr() == pytest.approx(np.full((9, 7, 3), 200), abs=2) for frame in frames)


GREY = np.zeros((48, 64), np.uint8)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([GREY], "pair of its pixels and its time"),
        ([(GREY.astype(float), 0)], "uint8"),
        ([(None, 0)], "uint8"),
        ([(GREY, float("nan"))], "number of seconds"),
        ([(GREY, 1), (GREY, 1)], "no later than the one before"),
    ],
)
def test_bad_frames_are_refused(frames, cause, builtin_models):
    with pytest.raises(FacetrailError, match=cause):
        list(facetrail.replay(frames, builtin_models))


def test_a_camera_is_replayed_until_the_loop_is_left(builtin_models):
    with Camera() as camera:
        results = facetrail.replay(camera.url("rtsp"), builtin_models)
        assert [result.frame.width for result in itertools.islice(results, 3)] == [64] * 3
        results.close()
        with pytest.raises(FacetrailError, match="refuses this username and password"):
            next(facetrail.replay(camera.url("rtsp", "wrong"), builtin_models))
        with pytest.raises(FacetrailError, match="has no end"):
            facetrail.timeline(camera.url("rtsp"), builtin_models)


def test_a_folder_whose_name_is_a_number_is_no_webcam(tmp_path, monkeypatch, builtin_models):
    monkeypatch.chdir(images(tmp_path / "001", ["1.png", "2.png"]).parent)
    assert len(list(facetrail.replay("001", builtin_models))) == 2
