import shutil

import numpy as np
import pytest
from PIL import Image, ImageFilter

from enrolment.scenes import CELL, EIGHT, EILEEN, FIVE, GRACE, PEOPLE, cell_of, photo, scene, video
from facetrail.core.errors import InputError
from facetrail.core.faces import FaceView
from facetrail.core.frame import Frame
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.library.enroller import Enroller
from facetrail.library.enrolment import selection
from facetrail.library.enrolment import video as clips
from facetrail.library.enrolment.picking import picture_in
from facetrail.library.enrolment.report import Reason
from facetrail.library.gallery import Gallery
from facetrail.media.photos import read_photo
from facetrail.pipeline.photos import PhotoIdentifier
from facetrail.recognition.identifier import Identifier
from storage.made_up import vectors


@pytest.fixture
def gallery():
    with Gallery() as gallery:
        yield gallery


@pytest.fixture
def enroller(cnn_models, gallery):
    return Enroller(cnn_models, gallery)


@pytest.fixture
def names(cnn_models, gallery):
    """The names in a photo, from left to right."""
    identifier = PhotoIdentifier(cnn_models, gallery)
    return lambda path: [f.name for f in sorted(identifier.identify(path), key=lambda f: f.box)]


@pytest.fixture(scope="module")
def shown(cnn_models, tmp_path_factory):
    """Whom the stored views show, by a separate gallery of the sample people."""
    with Gallery(tmp_path_factory.mktemp("judge")) as known:
        judge = Enroller(cnn_models, known)
        judge.enrol_folder(PEOPLE)
        identifier = judge.identifier
        identifier.refresh()
        yield lambda gallery, report: [
            identifier.identify(identifier.embed(gallery.view(photo))).closest
            for photo in report.added
        ]


def reasons(report):
    return [note.reason for note in report.notes]


@pytest.mark.parametrize("models", ["builtin_models", "cnn_models"])
@pytest.mark.slow
def test_a_folder_of_people_and_the_same_again(request, gallery, models):
    models = request.getfixturevalue(models)
    counts = {folder.name: len([*folder.iterdir()]) for folder in PEOPLE.iterdir()}
    reports = Enroller(models, gallery).enrol_folder(PEOPLE)
    assert {report.name: len(report.added) for report in reports} == counts
    revision = gallery.revision()
    assert {r.name: r.known for r in Enroller(models, gallery).enrol_folder(PEOPLE)} == counts
    assert gallery.revision() == revision


def test_cached_vectors_are_those_of_the_stored_crops(enroller, gallery):
    enroller.enrol_files("Five", FIVE[:2])
    entries = gallery.entries()
    again = [enroller.identifier.embed(gallery.view(e.photo_id)).to_bytes() for e in entries]
    assert len(entries) == 2
    assert vectors(gallery, enroller.identifier.tag) == again


@pytest.mark.slow
def test_other_models_work_from_the_stored_crops(builtin_models, gallery, names):
    Enroller(builtin_models, gallery).enrol_folder(PEOPLE)
    assert names(GRACE) == ["Grace Hopper"]


def test_a_copy_in_another_format_adds_nothing(enroller, tmp_path):
    enroller.enrol_files("Grace", [GRACE])
    with Image.open(GRACE) as image:
        image.save(tmp_path / "copy.webp", quality=95)
    report = enroller.enrol_files("grace", [tmp_path / "copy.webp"])
    assert (report.name, report.added, report.known) == ("Grace", (), 1)


def test_each_skipped_photo_has_its_reason_and_the_rest_is_enrolled(enroller, tmp_path):
    (tmp_path / "text.jpg").write_text("not a photo")
    (tmp_path / "text.mp4").write_text("not a video")
    Image.new("RGB", (200, 200), "white").save(tmp_path / "wall.png")
    files = [tmp_path / name for name in ("text.jpg", "text.mp4", "wall.png")]
    report = enroller.enrol_files("Grace", [*files, GRACE])
    assert reasons(report) == [Reason.UNREADABLE, Reason.UNREADABLE, Reason.NO_FACE]
    assert all(str(file) in note.text for file, note in zip(files, report.notes, strict=True))
    assert len(report.added) == 1


def test_a_poor_view_is_refused_and_makes_no_person(enroller, gallery):
    picture = read_photo(GRACE)
    good = FaceView.of(picture, enroller.selector.detector.find_all(picture)[0])
    murky = np.asarray(Image.fromarray(good.crop // 40).filter(ImageFilter.GaussianBlur(8)))
    report = enroller.enrol_views("Grace", [FaceView(murky, good.face)])
    assert "too blurred or too dark" in report.notes[0].text
    assert not report.enrolled
    assert gallery.people() == []


def test_a_group_alone_is_never_guessed_at(enroller, gallery, tmp_path):
    groups = [photo(tmp_path / f"{n}.png", (FIVE[n], 240), EIGHT[n]) for n in range(2)]
    report = enroller.enrol_files("Five", groups)
    assert reasons(report) == [Reason.SEVERAL_FACES] * 2
    assert [cell_of(place.box) for place in report.notes[0].choices] == [0, 1]
    assert gallery.people() == []


@pytest.mark.parametrize("earlier", [False, True])
def test_other_photos_decide_a_group(enroller, gallery, shown, tmp_path, earlier):
    group = photo(tmp_path / "group.png", (EIGHT[0], 240), FIVE[1], GRACE)
    if earlier:
        enroller.enrol_files("Five", FIVE[:1])
    report = enroller.enrol_files("Five", [group, FIVE[0]])
    assert shown(gallery, report) == ["ORL 5"] * (1 if earlier else 2)


def test_a_group_without_the_person_gives_nothing(enroller, tmp_path):
    report = enroller.enrol_files("Five", [FIVE[0], photo(tmp_path / "a.png", EIGHT[0], EIGHT[1])])
    assert (len(report.added), reasons(report)) == (1, [Reason.SEVERAL_FACES])


def test_faces_in_the_background_are_ordinary(enroller, gallery, shown, tmp_path):
    selfie = photo(tmp_path / "selfie.png", (FIVE[1], 110), (EIGHT[0], 300))
    assert len(enroller.selector.detector.find_all(read_photo(selfie))) == 2
    assert shown(gallery, enroller.enrol_files("Eight", [selfie])) == ["ORL 8"]


def test_the_person_may_be_the_one_in_the_background(enroller, gallery, shown, tmp_path):
    selfie = photo(tmp_path / "selfie.png", (FIVE[1], 110), (EIGHT[0], 300))
    assert shown(gallery, enroller.enrol_files("Five", [selfie, FIVE[0]])) == ["ORL 5"] * 2


def test_a_misfiled_photo_is_left_out_unless_the_user_insists(enroller, names):
    enroller.enrol_files("Grace", [GRACE])
    report = enroller.enrol_files("Five", [*FIVE[:3], GRACE])
    (note,) = report.notes
    assert (note.reason, note.source, len(report.added)) == (Reason.ODD_ONE_OUT, str(GRACE), 3)
    assert "looks like Grace" in note.text
    assert names(GRACE) == ["Grace"]
    assert enroller.enrol_face("Five", read_photo(GRACE), note.choices[0].box).added


def test_one_person_in_two_subfolders_is_pointed_out(enroller, tmp_path):
    for name, file in ("Bob", FIVE[0]), ("Robert", FIVE[1]):
        (tmp_path / name).mkdir()
        shutil.copy(file, tmp_path / name)
    _, robert = enroller.enrol_folder(tmp_path)
    assert (len(robert.added), reasons(robert)) == (1, [Reason.LOOKS_LIKE])
    assert robert.notes[0].text.endswith("looks like Bob")


def test_a_recogniser_that_shares_the_identifier_still_sees_a_change(cnn_models, gallery):
    enroller = Enroller(cnn_models, gallery, identifier=Identifier(cnn_models, gallery))
    enroller.enrol_files("Five", FIVE[:1])
    enroller.enrol_files("Five", FIVE[:1])
    assert enroller.identifier.refresh()


def test_limits(enroller, monkeypatch):
    with pytest.raises(InputError, match="at most 1000"):
        enroller.enrol_files("Five", [FIVE[0]] * 1001)
    monkeypatch.setattr(selection, "MAX_NEW_VIEWS", 2)
    report = enroller.enrol_files("Five", FIVE)
    assert (len(report.added), reasons(report)) == (2, [Reason.PARTLY_USED])


@pytest.mark.parametrize("box", [Box(CELL, 0, CELL, CELL), Box(CELL + 155, 160, 10, 10)])
def test_a_box_may_be_loose_or_a_mere_mark(enroller, gallery, shown, tmp_path, box):
    picture = read_photo(photo(tmp_path / "group.png", FIVE[0], EIGHT[0]))
    assert shown(gallery, enroller.enrol_face("Eight", picture, box)) == ["ORL 8"]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box(0, 0, 2 * CELL, CELL), "more than one face"),
        (Box(0, 0, 50, 50), "no face in the box 0,0,50,50"),
        (Box(900, 0, 50, 50), "outside the picture of 640×320"),
    ],
)
def test_a_box_that_picks_nobody(enroller, tmp_path, box, cause):
    picture = read_photo(photo(tmp_path / "group.png", FIVE[0], EIGHT[0]))
    with pytest.raises(InputError, match=cause):
        enroller.enrol_face("Eight", picture, box)


@pytest.mark.slow
def test_a_video_gives_varied_views_and_the_same_again(enroller, gallery, shown, tmp_path):
    clip = video(tmp_path / "five.mp4", [scene(path) for path in FIVE])
    report = enroller.enrol_files("Five", [clip])
    assert 3 <= len(report.added) <= clips.KEPT_SAMPLES
    assert set(shown(gallery, report)) == {"ORL 5"}
    assert not enroller.enrol_files("Five", [clip]).added


@pytest.mark.slow
def test_someone_who_appears_briefly_in_the_same_place_is_left_out(
    enroller, gallery, shown, tmp_path
):
    clip = video(tmp_path / "five.mp4", [scene(path) for path in [*FIVE, EIGHT[0], *FIVE[:2]]])
    assert set(shown(gallery, enroller.enrol_files("Five", [clip]))) == {"ORL 5"}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.slow
def test_a_video_of_two_people_needs_a_photo_or_a_pick(
    enroller, gallery, shown, tmp_path, together
):
    scenes = [scene(FIVE[0], EIGHT[0])] if together else [scene(FIVE[0]), scene(EIGHT[0])]
    clip = video(tmp_path / "two.mp4", scenes, 15)
    (note,) = enroller.enrol_files("Eight", [clip]).notes
    assert (note.reason, gallery.people()) == (Reason.SEVERAL_FACES, [])

    picked = [
        enroller.enrol_face(f"Pick {number}", picture_in(clip, place.frame), place.box)
        for number, place in enumerate(note.choices)
    ]
    assert sorted(shown(gallery, report) for report in picked) == [["ORL 5"], ["ORL 8"]]
    report = enroller.enrol_files("Eight", [clip, EIGHT[1]])
    assert len(report.added) > 1
    assert set(shown(gallery, report)) == {"ORL 8"}


@pytest.mark.slow
def test_only_the_start_of_a_long_video_is_read(enroller, monkeypatch, tmp_path):
    monkeypatch.setattr(clips, "MAX_SECONDS", 0.95)
    report = enroller.enrol_files("Five", [video(tmp_path / "a.mp4", [scene(FIVE[0])], 20)])
    assert report.added
    assert report.notes[0].text.startswith("only the first 1 s of")


@pytest.mark.slow
def test_nothing_comes_from_damaged_frames(enroller, gallery, monkeypatch, tmp_path):
    clip = video(tmp_path / "five.mp4", [scene(FIVE[0])])
    always = property(lambda frame: True, lambda frame, value: None)
    monkeypatch.setattr(Frame, "damaged", always, raising=False)
    assert not enroller.enrol_files("Five", [clip]).enrolled
    with pytest.raises(InputError, match="damaged"):
        enroller.enrol_face("Five", picture_in(clip, 2), Box(0, 0, CELL, CELL))
    with pytest.raises(InputError, match="damaged"):
        enroller.enrol_photos("Five", {"frame": picture_in(clip, 2)})
    assert gallery.people() == []


@pytest.mark.slow
def test_a_real_webcam_clip(enroller, shared):
    report = enroller.enrol_files("Host", [shared / "video" / "webcam" / "video.mkv"])
    assert 2 <= len(report.added) <= clips.KEPT_SAMPLES
    assert not report.notes


def test_a_correction_takes_the_name_off_that_face_alone(enroller, names):
    """Two people under one name make the mistake that the user then corrects."""
    for path in FIVE[0], EIGHT[0]:
        enroller.enrol_face("Five", picture := read_photo(path), picture.bounds)
    assert names(EIGHT[1]) == ["Five"]
    enroller.correct("Five", enroller.selector.picked(read_photo(EIGHT[1]), None, "a photo"))
    assert (names(EIGHT[1]), names(FIVE[0])) == ([None], ["Five"])


def test_one_name_goes_on_the_likeliest_face_alone(enroller, names, tmp_path):
    enroller.enrol_files("Five", FIVE[:1])
    assert names(FIVE[1]) == ["Five"]
    group = photo(tmp_path / "group.png", (FIVE[1], 240), FIVE[0], EILEEN)
    assert names(group) == [None, "Five", None]


@pytest.mark.parametrize("models", ["builtin_models", "cnn_models"])
@pytest.mark.slow
def test_a_tight_crop_a_grey_and_a_huge_photo_give_the_clean_photos_name(request, gallery, models):
    models = request.getfixturevalue(models)
    Enroller(models, gallery).enrol_files("Grace", [GRACE])
    identifier, clean = PhotoIdentifier(models, gallery), read_photo(GRACE)
    (face,) = identifier.identify(clean)
    kinds = {
        "tight": clean.bgr(clean.snap(face.box)),
        "grey": np.dstack([clean.grey()] * 3),
        "huge": clean.bgr(None, (clean.width * 13, clean.height * 13)),
    }
    found = {kind: [f.name for f in identifier.identify(Photo(kinds[kind]))] for kind in kinds}
    assert found == {kind: ["Grace"] for kind in kinds}


def test_a_strangers_photo_among_a_persons_is_left_out(enroller):
    report = enroller.enrol_files("Five", [*FIVE[:3], EILEEN])
    assert [(note.reason, note.source) for note in report.notes] == [
        (Reason.ODD_ONE_OUT, str(EILEEN))
    ]


@pytest.fixture(scope="module")
def six_people(face_set):
    return [min(folder.iterdir()) for folder in sorted(face_set("orl").glob("s1?"))[:6]]


@pytest.mark.parametrize("models", ["builtin_models", "cnn_models"])
def test_six_people_are_not_enrolled_as_one(request, gallery, six_people, models):
    report = Enroller(request.getfixturevalue(models), gallery).enrol_files("Ada", six_people)
    assert reasons(report) == [Reason.DIFFERENT_PEOPLE] * 6
    assert gallery.people() == []


@pytest.mark.parametrize("each", [1, 2, 3])
def test_of_two_people_in_as_many_photos_neither_is_taken(enroller, gallery, each):
    report = enroller.enrol_files("Ada", FIVE[:each] + EIGHT[:each])
    assert (reasons(report), gallery.people()) == ([Reason.DIFFERENT_PEOPLE] * 2 * each, [])


def test_the_person_in_most_photos_is_taken(enroller, gallery, shown):
    report = enroller.enrol_files("Five", [*EIGHT[:2], *FIVE[:4], GRACE])
    assert shown(gallery, report) == ["ORL 5"] * 4
    assert reasons(report) == [Reason.ODD_ONE_OUT] * 3


def test_other_people_do_not_join_one_photo_at_a_time(enroller, gallery):
    """That is how the service gets them."""
    paths = GRACE, EILEEN, FIVE[0], EIGHT[0]
    reports = [enroller.enrol_photos("Grace", {"it": read_photo(path)}) for path in paths]
    assert [*map(reasons, reports)] == [[]] + [[Reason.ODD_ONE_OUT]] * 3
    assert gallery.person("Grace").photos == 1


def test_a_face_that_the_user_insists_on_gets_a_note_and_vouches_for_more(enroller):
    enroller.enrol_files("Five", FIVE[:2])
    report = enroller.enrol_face("Five", picture := read_photo(EIGHT[0]), picture.bounds)
    assert (len(report.added), reasons(report)) == (1, [Reason.UNLIKE])
    assert len(enroller.enrol_files("Five", EIGHT[1:2]).added) == 1


def test_a_weak_embedder_says_what_it_doubts(builtin_models, gallery):
    report = Enroller(builtin_models, gallery).enrol_files("Five", [*FIVE[:3], EILEEN])
    assert [(note.reason, note.source) for note in report.notes] == [(Reason.UNLIKE, str(EILEEN))]
