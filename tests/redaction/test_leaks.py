"""Ways in which `blur` could show someone: mirrors, dissolves, entrances, edits, odd pictures."""

from dataclasses import replace

import cv2
import numpy as np
import platformdirs
import pytest
from benchmarks.synthetic import Head, frame_of, frames_of, wall
from benchmarks.synthetic import write_video as write_clip

from facetrail import Enroller, Gallery, VideoFile, save_timeline, timeline
from facetrail.core.errors import SourceError
from facetrail.core.geometry import Box
from facetrail.evaluation.truth import read_truth
from facetrail.recognition.identifier import Identifier
from facetrail.redaction import (
    Choice,
    PhotoRedactor,
    Redaction,
    survey,
    write_video,
)
from redaction.test_blur import grey_share, hides
from servers import ffmpeg

PEOPLE = "Grace Hopper", "Eileen Collins", "ORL 5"


@pytest.fixture(scope="module")
def heads(samples, cnn_models):
    return [Head.of(samples / "people" / name / "1.jpg", cnn_models) for name in PEOPLE]


@pytest.fixture
def gallery(samples, cnn_models):
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_files("Grace", [samples / "people/Grace Hopper/1.jpg"])
        yield gallery


def redact(pictures, models, gallery, *words, only=False, change=lambda people: people):
    frames = list(frames_of(pictures))
    people, choice = change(timeline(frames, models, gallery)), Choice.of(words, gallery, only=only)
    return Redaction(
        survey(frames, models, embed=True), people, Identifier(models, gallery), choice
    )


def twice(heads, size):
    """Grace, her mirror image at this size, and someone else."""
    pixels = wall(420, 160)
    mirrored = heads[0].draw(pixels, 70, 80, size)
    pixels = pixels[:, ::-1].copy()
    own, other = heads[0].draw(pixels, 70, 80, 64), heads[2].draw(pixels, 210, 80, 64)
    return pixels, own, mirrored._replace(left=420 - mirrored.right), other


@pytest.mark.parametrize(("size", "by_id"), [(64, False), (64, True), (22, False)])
def test_only_hides_a_mirror_image_and_a_self_view(heads, cnn_models, gallery, size, by_id):
    pixels, own, mirrored, other = twice(heads, size)
    faces = timeline(frames_of([pixels] * 10), cnn_models, gallery).faces_at(0.2)
    who = str(max(faces, key=lambda face: face.box.iou(own)).id) if by_id else "Grace"
    covers = redact([pixels] * 10, cnn_models, gallery, who, only=True).covers_at(0.2)
    assert hides(covers, own) and hides(covers, mirrored) and not hides(covers, other, 0.1)


@pytest.mark.parametrize("size", [64, 20])
def test_only_hides_a_mirror_image_in_a_photo(heads, cnn_models, gallery, size):
    pixels, own, mirrored, other = twice(heads, size)
    choice = Choice.of(["Grace"], gallery, only=True)
    covers = PhotoRedactor(cnn_models, gallery, choice).covers(frame_of(pixels, 1, 0))
    assert hides(covers, own) and hides(covers, mirrored) and not hides(covers, other, 0.1)


@pytest.mark.slow
def test_only_hides_both_halves_of_real_mirrored_video(facetrail, shared, cnn_models, tmp_path):
    sofa = shared / "scenes/sofa"
    halves = "trim=end_frame=24,crop=360:360:260:60,split[a][b];[b]hflip[c];[a][c]hstack"
    ffmpeg("-i", sofa / "video.mp4", "-vf", halves, "-an", tmp_path / "mirror.mp4")
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_files("Ada", sorted(sofa.glob("people/cast-5/*")))
        people = timeline(tmp_path / "mirror.mp4", cnn_models, gallery)
    options = "--only", "Ada", "--style", "solid", "--models", shared / "models"
    done = facetrail("blur", "mirror.mp4", "--out", "out.mp4", *options)
    assert done.returncode == 0 and not done.stderr
    face = people.faces_at(0.5)[0].box.grown(0.7)
    with VideoFile(tmp_path / "out.mp4") as video:
        for frame in video:
            for box in face, face._replace(left=frame.width - face.right):
                assert grey_share(frame, box) > 0.95


def as_one(people):
    """A timeline that has missed the change of face."""
    named = next(each for each in people.clusters if each.name)
    numbers = tuple(number for each in people.clusters for number in each.numbers)
    return replace(people, clusters=(replace(named, numbers=numbers),))


@pytest.mark.parametrize(
    ("length", "way", "missed"),
    [
        (12, 1, False),
        pytest.param(12, 1, True, marks=pytest.mark.slow),
        pytest.param(4, -1, False, marks=pytest.mark.slow),
        pytest.param(40, 1, False, marks=pytest.mark.slow),
        pytest.param(25, -1, True, marks=pytest.mark.slow),
    ],
)
def test_keep_shows_nothing_of_the_other_face_in_a_dissolve(
    heads, cnn_models, gallery, length, way, missed
):
    one, other = wall(160, 160), wall(160, 160, seed=int(missed))
    box, _ = heads[0].draw(one, 80, 80, 64), heads[1].draw(other, 80, 80, 64)
    shares = np.interp(np.arange(70 + length), (34, 35 + length), (0, 1))[::way]
    pictures = [cv2.addWeighted(one, 1 - share, other, share, 0) for share in shares]
    change = as_one if missed else lambda people: people
    redaction = redact(pictures, cnn_models, gallery, "Grace", change=change)
    hidden = np.array([hides(redaction.covers_at(n / 25), box) for n in range(len(shares))])
    assert hidden[shares > 0.1].all() and hidden[shares == 0].mean() < 0.4


@pytest.mark.parametrize(
    ("turn", "bar"),
    [(0, 0), *(pytest.param(*p, marks=pytest.mark.slow) for p in [(1, 0), (2, 40)])],
)
def test_a_face_is_covered_while_it_slides_in_and_out(heads, cnn_models, turn, bar):
    """From the left, the top, and from behind a black bar on the right."""
    steps, pictures, parts = [*range(-44, 30)], [], []
    for step in [*steps, *steps[::-1]]:
        pixels = wall(160, 160)
        x, y = [(bar + step, 80), (80, bar + step), (160 - bar - step, 80)][turn]
        box = heads[0].draw(pixels, x, y, 60)
        pixels[:, 160 - bar :] = 0
        pictures.append(pixels)
        parts.append((box.intersection(Box(0, 0, 160 - bar, 160)), box.area))
    redaction = Redaction(survey(frames_of(pictures), cnn_models))
    for number, (part, area) in enumerate(parts):
        assert part.area < 0.15 * area or hides(redaction.covers_at(number / 25), part, 0.9), number


@pytest.mark.slow
@pytest.mark.parametrize("edit", ["show", "not a face", "uncover"])
def test_saved_edits_are_listed_and_give_way_to_options(
    facetrail, heads, shared, cnn_models, gallery, tmp_path, edit
):
    pixels = wall(280, 160)
    boxes = heads[0].draw(pixels, 70, 80, 64), heads[2].draw(pixels, 210, 80, 64)
    clip = write_clip(tmp_path / "in.mp4", [pixels] * 10)
    people = timeline(clip, cnn_models, gallery)
    grace, other = sorted(people.subjects, key=lambda each: not each.name)
    with VideoFile(clip) as video:
        detected = survey(video, cnn_models)
    review = Redaction(detected, Redaction(detected, people).with_person(grace.id, hidden=True))
    edited = {
        "show": review.with_person(other.id, hidden=False),
        "not a face": review.timeline.not_a_face(other.id),
        "uncover": review.without_cover(0.2, *boxes[1].centre),
    }
    save_timeline(edited[edit], clip, cnn_models, gallery)

    def blur(*options):
        common = "--style", "solid", "--models", shared / "models"
        done = facetrail("blur", clip, "--out", "out.mp4", *common, *options)
        assert done.returncode == 0, done.stderr
        with VideoFile(tmp_path / "out.mp4") as video:
            frame = next(iter(video))
            return [grey_share(frame, box) > 0.95 for box in boxes], done.stderr

    hidden, said = blur()
    who = "a face, or what was taken for one" if edit == "not a face" else other.label
    assert hidden == [True, False] and "--ignore-edits" in said and f"{who}, 0:00" in said
    assert blur("--keep", "Grace") == ([False, True], "")
    assert blur("--ignore-edits") == ([True, True], "")


def test_covers_are_not_written_on_a_file_that_has_changed_since(heads, cnn_models, tmp_path):
    pixels, out = wall(280, 160), tmp_path / "out.mp4"
    heads[0].draw(pixels, 70, 80, 64)
    with VideoFile(write_clip(tmp_path / "in.mp4", [pixels] * 3)) as video:
        redaction = Redaction(survey(video, cnn_models))
        write_clip(video.path, [pixels[:, ::-1].copy()] * 3)
        with pytest.raises(SourceError, match="has changed"):
            write_video(out, video, redaction)
    assert not out.exists()


def test_the_cache_holds_no_embedding_and_they_are_made_again(heads, cnn_models, tmp_path):
    with VideoFile(write_clip(tmp_path / "in.mp4", [twice(heads, 50)[0]] * 6)) as video:
        fresh, again = (survey(video, cnn_models, embed=True).views["values"] for _ in range(2))
    assert len(fresh) == 6 and np.array_equal(fresh, again)
    files = list((platformdirs.user_cache_path("facetrail") / "surveys").iterdir())
    assert files and not any(fresh[0, -16:].tobytes() in file.read_bytes() for file in files)


SPOILT = {
    "slanted": "rotate=135*PI/180:ow=640:oh=640",
    "glaring": "lutrgb=r=val*0.2+110:g=val*0.2+110:b=val*0.2+110,format=yuv420p,noise=alls=3",
    "dim": "lutrgb=r=val*0.12:g=val*0.12:b=val*0.12,format=yuv420p,noise=alls=3",
    "squeezed": "scale=320:360,setsar=1",
    "flashing": "eq=brightness=0.55:contrast=1.3:enable='eq(mod(n,12),6)'",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", SPOILT)
def test_everyone_is_covered_in_a_spoilt_picture(shared, cnn_models, tmp_path, kind):
    sofa, clip = shared / "scenes/sofa", tmp_path / "in.mp4"
    part = f"trim=start_frame=275:end_frame=311,setpts=N/24/TB,scale=640:360,{SPOILT[kind]}"
    ffmpeg("-i", sofa / "video.mp4", "-vf", f"{part},format=yuv420p", "-r", "24", "-an", clip)
    with VideoFile(clip) as video:
        redaction = Redaction(survey(video, cnn_models))
    truth = read_truth(sofa / "gt.txt").frames
    for number, time in enumerate(redaction.detected.times, 276):
        for true in (each for each in truth[number] if each.counts):
            middle = complex(*true.box.centre) / 2
            if kind == "slanted":
                middle = (middle - (320 + 180j)) * np.exp(0.75j * np.pi) + (320 + 320j)
            x, y = middle.real / (2 if kind == "squeezed" else 1), middle.imag
            assert hides(redaction.covers_at(time), Box.around(x, y, 24, 24), 1), number


@pytest.mark.slow
def test_a_time_lapse_has_every_face_covered_and_little_else(shared, cnn_models, tmp_path):
    crowd, clip = shared / "video/chokepoint", tmp_path / "in.mp4"
    ffmpeg("-i", crowd / "video.mp4", "-vf", "framestep=15,setpts=N/30/TB", "-r", "30", clip)
    with VideoFile(clip) as video:
        redaction = Redaction(survey(video, cnn_models))
    truth, covered, faces = read_truth(crowd / "gt.txt").frames, 0.0, 0.0
    for index, time in enumerate(redaction.detected.times):
        covers = redaction.covers_at(time)
        boxes = [true.box for true in truth.get(15 * index + 1, ()) if true.counts]
        assert all(hides(covers, box.grown(0.7)) for box in boxes), index
        covered += sum(np.pi / 4 * cover.width * cover.height for cover in covers)
        faces += sum(box.area for box in boxes)
    assert 0 < covered < 4 * faces
