"""Covers, choices and edits on made-up tracks and the sample clips, and the command itself."""

import json
import shutil
import subprocess

import av
import cv2
import numpy as np
import pytest
from benchmarks.synthetic import Head, frame_of, frames_of, wall
from PIL import Image, ImageCms

from facetrail import Enroller, Gallery, VideoFile, save_timeline, timeline
from facetrail.core.errors import InputError
from facetrail.core.frame import plane_pixels
from facetrail.core.geometry import Box
from facetrail.detection.factory import make_detector
from facetrail.evaluation.truth import read_truth
from facetrail.media.photos import read_photo
from facetrail.recognition.identifier import Identifier
from facetrail.redaction import (
    Choice,
    DetectedFaces,
    PhotoRedactor,
    Redaction,
    Style,
    survey,
    write_video,
)
from facetrail.redaction.covers import SEARCHED
from facetrail.redaction.tracks import OBSERVATION, Observation
from facetrail.tracking import thorough
from servers import ffmpeg

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
GREY = 110  # the solid fill
TIMES = np.arange(100) / 25


def probe(path):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def times_of(path):
    with VideoFile(path) as video:
        return [frame.time for frame in video]


def sound_of(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=0)]


def grey_share(picture, box):
    pixels = picture.grey(picture.snap(box)).astype(int)
    return np.mean(abs(pixels - GREY) <= 4)


def hides(covers, box, share=0.95):
    steps = np.linspace(0.02, 0.98, 9)
    points = [(box.left + x * box.width, box.top + y * box.height) for x in steps for y in steps]
    return np.mean([any(cover.contains(*p) for cover in covers) for p in points]) >= share


def walker(frame):
    return Box(4 * frame, 100, 50, 60)


def detected_of(observations=(), cuts=(), length=None):
    frames = np.zeros(length or len(TIMES), SEARCHED)
    frames["time"], frames["cut"][list(cuts)] = TIMES[:length], True
    return DetectedFaces(frames, np.array(list(observations), OBSERVATION))


def redaction_of(frames, score=0.9, cuts=(), roll=0.0):
    return Redaction(detected_of((Observation(0, n, walker(n), roll, score) for n in frames), cuts))


def test_a_face_is_covered_on_its_way_in_through_a_gap_and_on_its_way_out():
    redaction = redaction_of([*range(25, 35), *range(70, 80)])
    for frame in range(23, 82):
        assert hides(redaction.covers_at(TIMES[frame]), walker(frame)), frame
    assert redaction.covers_at(TIMES[20]) == redaction.covers_at(TIMES[85]) == []
    (doubt,) = redaction.doubts()
    assert "lost" in doubt.reason and TIMES[35] < doubt.time < TIMES[70]


def test_no_cover_reaches_across_a_cut():
    redaction = redaction_of(range(25, 35), cuts=(25, 35))
    assert [f for f in range(100) if redaction.covers_at(TIMES[f])] == list(range(25, 35))


def test_a_faint_track_paints_nothing_and_a_nearly_good_one_is_up_for_review():
    faint, nearly = redaction_of([30], 0.6), redaction_of(range(25, 35), 0.73)
    assert faint.covers_at(TIMES[30]) == nearly.covers_at(TIMES[30]) == faint.doubts() == []
    assert ["not covered" in doubt.reason for doubt in nearly.doubts()] == [True]
    assert redaction_of([30], 0.9).covers_at(TIMES[30])


@pytest.mark.parametrize(
    ("roll", "score", "hidden"), [(0, 0.84, True), (180, 0.84, False), (180, 0.92, True)]
)
def test_an_upright_face_must_be_clear_only_in_a_turned_shot(roll, score, hidden):
    face = [Observation(0, n, Box(300, 300, 80, 100), roll, 0.94) for n in range(60)]
    other = [Observation(1, n, walker(n), 0, score if n == 5 else 0.8) for n in range(60)]
    covers = Redaction(detected_of(face + other)).covers_at(TIMES[20])
    assert hides(covers, walker(20)) == hidden and hides(covers, Box(300, 300, 80, 100))


def test_a_cover_tilts_with_the_head():
    (cover,) = redaction_of(range(25, 35), roll=-30).covers_at(TIMES[30])
    assert cover.roll == pytest.approx(-30) and cover.height > cover.width


def test_a_video_without_faces_has_no_cover(cnn_models):
    redaction = Redaction(survey(frames_of([np.full((96, 128, 3), 90, np.uint8)] * 3), cnn_models))
    assert redaction.covers_at(0) == redaction.doubts() == []


@pytest.fixture(scope="module")
def clip(samples, cnn_models, tmp_path_factory):
    """The sample with cuts: `redact(choice)`, and `hidden(redaction)`, each person's share."""

    class Clip:
        path, truth = samples / "cut/video.mp4", read_truth(samples / "cut/gt.txt")

        def redact(self, choice=None, edited=None):
            return Redaction(detected, edited or people, identifier, choice)

        def hidden(self, redaction):
            shares = {}
            for frame in frames:
                for true in (t for t in self.truth.frames.get(frame.number, ()) if t.counts):
                    box = true.box.intersection(frame.bounds)
                    name = self.truth.names.get(true.id) or f"stranger {true.id}"
                    shares.setdefault(name, []).append(hides(redaction.covers_at(frame.time), box))
            return {name: np.mean(each) for name, each in shares.items()}

        def id_of(self, name):
            return next(subject.id for subject in people.subjects if subject.name == name)

    with Gallery(tmp_path_factory.mktemp("people")) as gallery, VideoFile(Clip.path) as video:
        Enroller(cnn_models, gallery).enrol_folder(samples / "people")
        Clip.frames = frames = list(video)
        detected = survey(frames, cnn_models, embed=True)
        people = timeline(Clip.path, cnn_models, gallery)
        Clip.gallery, identifier = gallery, Identifier(cnn_models, gallery)
        yield Clip()


@pytest.mark.slow
@pytest.mark.parametrize("by_id", [False, True])
def test_the_chosen_person_alone_is_kept_or_alone_is_hidden(clip, by_id):
    word = str(clip.id_of("ORL 5")) if by_id else "orl 5"
    kept = clip.hidden(clip.redact(Choice.of([word], clip.gallery)))
    assert kept.pop("ORL 5") < 0.15 and set(kept.values()) == {1}
    only = clip.hidden(clip.redact(Choice.of([word], clip.gallery, only=True)))
    assert only.pop("ORL 5") == 1 and np.mean(list(only.values())) < 0.25


@pytest.mark.slow
def test_edits_switch_a_person_and_remove_a_cover_and_can_be_undone(clip):
    id = clip.id_of("ORL 5")
    shown = clip.redact().with_person(id, hidden=False)
    shares = clip.hidden(clip.redact(edited=shown))
    assert shares.pop("ORL 5") < 0.15 and set(shares.values()) == {1}
    assert not clip.redact(edited=shown).is_hidden(id)
    assert clip.redact(edited=shown.undone()).is_hidden(id)
    assert [s.name for s in shown.subjects] == [s.name for s in shown.undone().subjects]
    assert clip.redact(Choice(ids=frozenset([id]), only=True), shown).is_hidden(id)
    hidden = clip.redact().with_person(id, hidden=True)
    assert clip.hidden(clip.redact(Choice(ids=frozenset([id])), hidden))["ORL 5"] == 1

    first, *others = clip.redact().covers_at(1.0)
    removed = clip.redact().without_cover(1.0, first.x, first.y)
    assert clip.redact(edited=removed).covers_at(1.0) == others


def test_a_drawn_cover_follows_what_is_under_it_up_to_a_cut_and_can_be_removed():
    plate, pictures = cv2.resize(wall(192, 96, 3), (48, 32)), []
    for frame in range(30):
        pictures.append(wall(320, 240, seed=frame // 20))
        pictures[-1][100:132, 40 + 3 * frame : 88 + 3 * frame] = plate
    detected = detected_of(length=30)
    drawn = Redaction(detected).with_cover(frames_of(pictures), Box(40, 100, 48, 32))
    redaction = Redaction(detected, drawn)
    assert hides(redaction.covers_at(TIMES[19]), Box(97, 100, 48, 32))
    assert redaction.covers_at(TIMES[20]) == []
    removed = Redaction(detected, redaction.without_cover(TIMES[10], 94, 116))
    assert removed.covers_at(TIMES[0]) == []
    with pytest.raises(InputError, match="no cover"):
        removed.without_cover(TIMES[10], 94, 116)


@pytest.mark.slow
def test_the_command_uses_saved_decisions(
    clip, facetrail, shared, cnn_models, tmp_path, monkeypatch
):
    monkeypatch.setenv("FACETRAIL_HOME", str(clip.gallery.folder))
    short, corner = tmp_path / "short.mp4", Box(10, 10, 60, 40)
    ffmpeg("-i", clip.path, "-t", "0.6", short)
    with VideoFile(short) as video:
        frames, people = list(video), timeline(short, cnn_models, clip.gallery)
    edited = Redaction(survey(frames, cnn_models), people).with_cover(frames, corner)
    save_timeline(edited, short, cnn_models, clip.gallery)
    done = facetrail(
        "blur", short, "--out", "o.mp4", "--style", "solid", "--models", shared / "models"
    )
    assert done.returncode == 0, done.stderr
    with VideoFile(tmp_path / "o.mp4") as video:
        assert grey_share(next(iter(video)), corner) > 0.95


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_faces_any_way_up_are_covered_beside_upright_ones(samples, cnn_models, turn):
    head, pixels = Head.of(samples / "people/Grace Hopper/1.jpg", cnn_models), wall(320, 160)
    upright = head.draw(pixels, 80, 80, 40)
    head.draw(pixels, 240, 80, 40)
    pixels[:, 160:] = np.rot90(pixels[:, 160:].copy(), turn)
    in_video = Redaction(survey(frames_of([pixels] * 4), cnn_models)).covers_at(0)
    for covers in in_video, PhotoRedactor(cnn_models).covers(frame_of(pixels, 1, 0)):
        assert hides(covers, upright) and hides(covers, Box.around(240, 80, 40, 40))


@pytest.mark.slow
def test_a_photo_of_more_faces_than_one_detection_holds_has_all_covered(samples, cnn_models):
    head, pixels = Head.of(samples / "people/ORL 5/1.jpg", cnn_models), wall(800, 640)
    boxes = [head.draw(pixels, 20 + 40 * (n % 20), 24 + 48 * (n // 20), 24) for n in range(260)]
    covers = PhotoRedactor(cnn_models, min_face=14).covers(frame_of(pixels, 1, 0))
    assert all(any(cover.contains(*box.centre) for cover in covers) for box in boxes)
    assert max(cover.width for cover in covers) < 400


def test_only_the_chosen_face_of_a_photo_is_hidden(samples, cnn_models):
    pixels, people = wall(320, 160), ("Grace Hopper", "ORL 5")
    heads = [Head.of(samples / "people" / name / "1.jpg", cnn_models) for name in people]
    chosen, other = (head.draw(pixels, x, 80, 64) for head, x in zip(heads, (80, 240), strict=True))
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_files("G", [samples / "people/Grace Hopper/1.jpg"])
        redactor = PhotoRedactor(cnn_models, gallery, Choice.of(["g"], gallery, only=True))
    covers = redactor.covers(frame_of(pixels, 1, 0))
    assert hides(covers, chosen) and not hides(covers, other, 0.1)


def test_a_frame_with_too_many_faces_to_follow_is_covered_whole(samples, cnn_models, monkeypatch):
    monkeypatch.setattr(thorough, "MAX_FACES", 2)
    with VideoFile(samples / "cut/video.mp4") as video:
        frame = next(iter(video))
    assert hides(Redaction(survey([frame], cnn_models)).covers_at(0), frame.bounds, 1)


@pytest.mark.slow
def test_a_folder_of_photos_loses_its_faces_and_metadata(
    facetrail, samples, shared, cnn_models, tmp_path
):
    (tmp_path / "in/deep").mkdir(parents=True)
    source, exif = samples / "people/Grace Hopper/1.jpg", Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "Elsewhere"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with Image.open(source) as image:
        lying = image.rotate(90, expand=True)
        lying.save(tmp_path / "in/a.jpg", exif=exif, icc_profile=profile, comment="Elsewhere")
        lying.save(tmp_path / "in/deep/b.webp", exif=exif)
        image.save(tmp_path / "in/c.gif")
    with (tmp_path / "in/a.jpg").open("ab") as file:
        file.write(source.read_bytes())  # as phones append previews
    shutil.copy(samples / "people/ORL 5/1.jpg", tmp_path / "in/kept.jpg")
    (tmp_path / "in/broken.jpg").write_text("no photo")
    with Gallery() as gallery:
        Enroller(cnn_models, gallery).enrol_folder(samples / "people")
    options = "--style", "solid", "--models", shared / "models", "--keep", "ORL 5"
    done = facetrail("blur", "in", "--out", "out", *options)
    assert done.returncode == 1 and "broken.jpg" in done.stderr and "4 of 5" in done.stdout
    photo, face = read_photo(source), make_detector(cnn_models).find_all(read_photo(source))[0]
    for name in "a.jpg", "deep/b.webp", "c.gif.png":
        out = tmp_path / "out" / name
        assert b"Elsewhere" not in out.read_bytes() and b"Exif" not in out.read_bytes()
        assert (
            read_photo(out).bounds == photo.bounds and grey_share(read_photo(out), face.box) > 0.95
        )
    assert (tmp_path / "out/a.jpg").read_bytes().count(b"\xff\xd8\xff") == 1
    with Image.open(tmp_path / "out/a.jpg") as image:
        assert image.info["icc_profile"] == profile
    kept = read_photo(tmp_path / "out/kept.jpg").pixels
    assert cv2.absdiff(kept, read_photo(tmp_path / "in/kept.jpg").pixels).mean() < 2


@pytest.mark.slow
def test_the_command_takes_a_size_a_shape_and_a_colour(
    facetrail, samples, shared, cnn_models, tmp_path
):
    source = samples / "people/Grace Hopper/1.jpg"
    command = "blur", source, "--out", "out.png", "--models", shared / "models"
    done = facetrail(*command, "--size", "0.8", "--shape", "rectangle", "--colour", "#00ff80")
    assert done.returncode == 0, done.stderr
    covers = PhotoRedactor(cnn_models).covers(read_photo(source))
    painted = (read_photo(tmp_path / "out.png").pixels == (128, 255, 0)).all(axis=2).sum()
    assert painted == pytest.approx(sum(c.width * c.height for c in covers) * 0.8**2, rel=0.03)
    for wrong, cause in [
        (("--size", "9"), "0.7 to 3"),
        (("--colour", "skin"), "no colour"),
        (("--colour", "red", "--style", "blur"), "solid"),
    ]:
        done = facetrail(*command, *wrong)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_a_cut_out_keeps_its_transparency_and_nothing_behind_it(samples, cnn_models, tmp_path):
    head, pixels = Head.of(samples / "people/Grace Hopper/1.jpg", cnn_models), wall(320, 160)
    shown, _ = (head.draw(pixels, x, 80, 48) for x in (80, 240))
    rgba = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGBA)
    rgba[:, 160:, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "in.png")
    PhotoRedactor(cnn_models).write(tmp_path / "in.png", tmp_path / "out.png", Style.SOLID)
    with Image.open(tmp_path / "out.png") as image:
        out = np.array(image)
    assert grey_share(read_photo(tmp_path / "out.png"), shown) > 0.95
    assert np.array_equal(out[:20, :160], rgba[:20, :160]) and not out[:, 160:].any()


@needs_ffmpeg
@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_hdr_keeps_its_ten_bits_and_its_tags(tmp_path, name):
    source, out = tmp_path / "hdr.mp4", tmp_path / name
    tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    ffmpeg(
        *("-f", "lavfi", "-i", f"color=s=128x96:d=0.2,format=yuv420p10le,geq=402:510:514,{tags}"),
        *("-c:v", "libx265", "-x265-params", f"master-display={display}:max-cll=1000,400", source),
    )
    with VideoFile(source) as video:
        face = Observation(0, 0, Box(84, 40, 30, 36), 0, 0.95)
        write_video(out, video, Redaction(detected_of([face], length=5)), Style.SOLID)

    def decoded(path):
        with av.open(str(path)) as container:
            frame = next(container.decode(video=0))
        kinds = "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"
        tags = frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range
        described = frame.format.name, tags, [bytes(frame.side_data[kind]) for kind in kinds]
        return described, plane_pixels(frame, 0).astype(int)

    (before, picture), (after, luma) = decoded(source), decoded(out)
    assert after == before and times_of(out) == pytest.approx(times_of(source), abs=1e-3)
    assert abs(luma - picture)[:, :32].max() <= 1 and abs(luma[58, 99] - 4 * GREY) <= 4


@needs_ffmpeg
def test_a_picture_with_odd_sides_is_not_softened(tmp_path):
    source, out = tmp_path / "odd.mkv", tmp_path / "out.mp4"
    stripes = "color=s=66x50:d=0.04,scale=65:49,format=yuv420p,geq=40+160*mod(X\\,2):128:128"
    ffmpeg("-f", "lavfi", "-i", stripes, "-c:v", "ffv1", source)
    with VideoFile(source) as video:
        write_video(out, video, Redaction(detected_of(length=1)))
    with VideoFile(source) as before, VideoFile(out) as after:
        assert cv2.absdiff(next(iter(before)).luma, next(iter(after)).luma[:49, :65]).mean() < 3


@needs_ffmpeg
def test_a_file_is_surveyed_once_and_again_when_it_has_changed(samples, cnn_models, tmp_path):
    def surveyed():
        steps = []
        with VideoFile(clip) as video:
            detected = survey(video, cnn_models, progress=steps.append)
        return bool(steps), Redaction(detected).covers_at(0)

    clip = tmp_path / "clip.mp4"
    ffmpeg("-i", samples / "cut/video.mp4", "-frames:v", "3", clip)
    searched, covers = surveyed()
    assert searched and covers and surveyed() == (False, covers)
    ffmpeg("-y", "-i", samples / "cut/video.mp4", "-frames:v", "3", "-vf", "hflip", clip)
    searched, mirrored = surveyed()
    assert searched and mirrored != covers


@pytest.mark.slow
@needs_ffmpeg
def test_sound_and_timing_stay_and_all_else_is_dropped(facetrail, samples, shared, tmp_path):
    doorbell, source = samples / "doorbell/video.mp4", tmp_path / "phone.mp4"
    ffmpeg(
        *("-i", doorbell, "-i", samples / "people/Grace Hopper/1.jpg"),
        *("-map", "0:v", "-map", "0:a", "-map", "0:v", "-map", "1", "-c", "copy"),
        *("-c:v:0", "libx264", "-filter:v:0", r"select=not(mod(n\,5))+not(mod(n\,3))"),
        *("-fps_mode:v:0", "vfr", "-disposition:v:0", "default", "-disposition:v:1", "0"),
        *("-disposition:v:2", "attached_pic", "-metadata", "location=+48.8577+002.2950/"),
        *("-metadata", "title=Elsewhere", "-metadata:s:a", "handler_name=Elsewhere", source),
    )
    assert len(probe(source)["streams"]) == 4 and "+48.8577" in str(probe(source))
    options = "--style", "solid", "--models", shared / "models"
    done = facetrail("blur", source, "--out", "out.mp4", *options)
    out = tmp_path / "out.mp4"
    assert done.returncode == 0, done.stderr
    assert [stream["codec_type"] for stream in probe(out)["streams"]] == ["video", "audio"]
    assert "48.85" not in str(probe(out)) and b"Elsewhere" not in out.read_bytes()
    assert sound_of(out) == sound_of(source)
    assert times_of(out) == pytest.approx(times_of(source), abs=1e-3)
    truth = read_truth(doorbell.with_name("gt.txt")).frames
    with VideoFile(out) as video:
        for frame in video:
            for true in truth.get(round(frame.time * 25) + 1, ()):
                assert not true.counts or grey_share(frame, true.box) > 0.95


@needs_ffmpeg
def test_a_face_that_fills_a_large_picture_is_covered(samples, cnn_models, tmp_path):
    photo, clip = samples / "people/ORL 5/1.jpg", tmp_path / "close.mp4"
    ffmpeg("-i", photo, "-vf", "scale=-2:1080,pad=1920:1080:-1:0", "-pix_fmt", "yuv420p", clip)
    with VideoFile(clip) as video:
        detected = survey(video, cnn_models)
    assert hides(Redaction(detected).covers_at(0), Box.around(960, 600, 400, 400))


@pytest.mark.slow
def test_refusals_write_nothing(facetrail, samples, shared, tmp_path):
    video = shutil.copy(samples / "doorbell/video.mp4", tmp_path / "in.mp4")
    models = "--models", shared / "models"
    for arguments, cause in [
        (("--out", "out.mp4", "--models", "builtin"), "needs the CNN detector"),
        (("--out", "out.mp4", "--keep", "Nobody", *models), "'Nobody' is enrolled"),
        (("--out", "in.mp4", *models), "is an input"),
        (("--out", "out.mp4", "--only", "99", *models), "no id 99"),
        (("--out", "out.mp4", "--only", "1", "--keep", "2"), "not both"),
    ]:
        done = facetrail("blur", video, *arguments)
        assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.mp4"]
    assert video.read_bytes() == (samples / "doorbell/video.mp4").read_bytes()
