"""Animated GIF, WebP, PNG and AVIF are video, and a raw file's preview is not its photo."""

import io
import json
import struct

import numpy as np
import pytest
from PIL import Image, ImageSequence

from facetrail import Gallery, VideoFile
from facetrail.core.errors import InputError
from facetrail.media.folders import is_photo, is_video
from facetrail.media.photos import read_photo

SUFFIXES = [".webp", ".gif", ".png", ".avif"]


def animate(path, pictures, durations, **options):
    first, *rest = pictures
    first.save(path, save_all=True, append_images=rest, duration=durations, **options)
    return path


def greys(*levels):
    return [Image.new("RGB", (65, 49), (level,) * 3) for level in levels]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_frame_is_read_at_its_time_also_after_a_seek(tmp_path, suffix):
    path = animate(tmp_path / f"a{suffix}", greys(0, 80, 160, 240), [100, 500, 40, 300])
    assert is_video(path) and not is_photo(path)
    with VideoFile(path) as video:
        frames = list(video)
        assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.6, 0.64])
        assert [frame.bgr().mean() for frame in frames] == pytest.approx([0, 80, 160, 240], abs=4)
        assert (video.duration, frames[-1].duration) == pytest.approx((0.94, 0.3))
        assert video.problem is None
        video.seek(0.6)
        assert [(frame.number, frame.time) for frame in video] == [(3, 0.6), (4, 0.64)]
    with pytest.raises(InputError, match="is an animation"):
        read_photo(path)
    still = animate(tmp_path / f"b{suffix}", greys(90), [100])
    assert is_photo(still) and not is_video(still)


def test_it_plays_as_in_a_browser(tmp_path):
    """Without the poster, white where it is transparent, and slower than a delay of 0."""
    pictures = [Image.new("RGBA", (32, 32), (9, 9, 9, alpha)) for alpha in (128, 0, 255)]
    path = animate(tmp_path / "a.png", pictures, 0, default_image=True).rename(tmp_path / "a.apng")
    assert is_video(path)
    with VideoFile(path) as video:
        seen = np.array([(frame.time, frame.bgr().mean()) for frame in video])
    assert seen[:, 0].tolist() == [0, 0.1] and seen[:, 1] == pytest.approx([255, 9], abs=2)


def test_one_that_is_cut_short_says_so(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (4, 64, 64), np.uint8)
    path = animate(tmp_path / "a.gif", map(Image.fromarray, noise), 1000)
    path.write_bytes(path.read_bytes()[:-2000])
    with VideoFile(path) as video:
        assert len(list(video)) == 3 and "cut short" in video.problem


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_the_commands_see_a_face_after_the_first_frame(
    facetrail, samples, shared, tmp_path, suffix
):
    (tmp_path / "in").mkdir()
    with Image.open(samples / "people/Grace Hopper/1.jpg") as photo:
        face = photo.convert("RGB").resize((200, 200 * photo.height // photo.width))
    shifted = [face.rotate(0, translate=(step, 0)) for step in range(6)]
    path = animate(tmp_path / f"in/a{suffix}", [Image.new("RGB", face.size), *shifted], 200)

    def run(*arguments):
        done = facetrail(*arguments, "--models", shared / "models")
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("enroll", path, "--name", "Grace")
    assert "1 sighting" in run("index", "in")
    run("replay", path, "--jsonl", "faces.jsonl", "--out", "marked.mp4")
    lines = map(json.loads, (tmp_path / "faces.jsonl").read_text().splitlines())
    assert [[face["name"] for face in line["faces"]] for line in lines][-2:] == [["Grace"]] * 2
    run("blur", "in", "--out", "out", "--style", "solid")
    with Image.open(tmp_path / "out" / path.name) as image:
        frames = [np.array(frame.convert("L")) for frame in ImageSequence.Iterator(image)]
    middle = np.s_[face.height // 3 : face.height // 2, 85:115]
    assert len(frames) == 7 and all(np.ptp(frame[middle]) < 9 for frame in frames[1:])
    run("blur", path, "--out", "out.mp4")
    for result in tmp_path / "out.mp4", tmp_path / "out" / path.name:
        with VideoFile(result) as video:
            assert len(list(video)) == 7 and video.duration == pytest.approx(1.4, abs=0.01)
    with Gallery() as gallery:
        assert gallery.person("Grace").photos


def tiff(*pictures, linked="sub", order="<"):
    """Each is a width, a grey level and its further tags. The rest hang on the first."""
    data, places = bytearray(b"II*\0" if order == "<" else b"MM\0*") + bytes(4), []
    for number, (width, level, more) in reversed(list(enumerate(pictures))):
        pixels, size = len(data), width * width // 2
        data += bytes([level]) * size
        tags = {256: width, 257: width // 2, 258: 8, 262: 1, 273: pixels, 279: size, **more}
        tags |= {330: places[-1]} if linked == "sub" and number < len(pictures) - 1 else {}
        following = places[-1] if linked == "pages" and places else 0
        places.append(len(data))
        entries = (struct.pack(f"{order}HHII", key, 4, 1, tags[key]) for key in sorted(tags))
        data += struct.pack(f"{order}H", len(tags)) + b"".join(entries)
        data += struct.pack(f"{order}I", following)
    data[4:8] = struct.pack(f"{order}I", places[-1])
    return bytes(data)


PREVIEW, SENSOR = (16, 10, {254: 1}), (132, 20, {262: 32803})


@pytest.mark.parametrize(("linked", "order"), [("sub", "<"), ("sub", ">"), ("pages", "<")])
def test_the_full_picture_is_read_and_not_the_preview(tmp_path, linked, order):
    def read(*pictures):
        (path := tmp_path / "a.dng").write_bytes(tiff(*pictures, linked=linked, order=order))
        assert is_photo(path)
        photo = read_photo(path)
        return photo.width, photo.height, photo.pixels.mean()

    assert read(PREVIEW, (128, 30, {})) == read((16, 10, {}), (128, 30, {})) == (128, 64, 30)
    assert read((16, 10, {254: 1, 274: 6}), SENSOR, (128, 30, {254: 1})) == (64, 128, 30)
    assert read((120, 40, {}), (128, 30, {})) == (120, 60, 40)  # two pages of a document


def test_a_compressed_picture_after_a_preview_is_read():
    file, full = io.BytesIO(), Image.new("RGB", (320, 200), "red")
    full.resize((32, 20)).save(
        file, "TIFF", save_all=True, append_images=[full], compression="jpeg"
    )
    assert read_photo(file.getvalue()).pixels.shape == (200, 320, 3)


@pytest.mark.parametrize("pictures", [[PREVIEW, SENSOR], [SENSOR]])
def test_a_raw_file_without_a_full_picture_is_refused(tmp_path, pictures):
    (path := tmp_path / "a.nef").write_bytes(tiff(*pictures))
    assert not is_photo(path)
    with pytest.raises(InputError, match=r"raw file .* export it as JPEG"):
        read_photo(path)
