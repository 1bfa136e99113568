"""Quick forms of `benchmarks/naming_photos.py`, on people who are not in the cohort."""

import random

import numpy as np
import pytest

from facetrail.core.faces import FaceView, GalleryEntry
from facetrail.detection.factory import make_detector
from facetrail.experiments.face_sets import subject, view_of
from facetrail.media.photos import read_photo
from facetrail.recognition.gallery_copy import GalleryCopy
from facetrail.recognition.identifier import Identifier

pytestmark = pytest.mark.slow


def views_in(paths, models):
    detector = make_detector(models)
    faces = ((photo, subject(photo, detector)) for photo in map(read_photo, paths))
    return [FaceView.of(photo, face) for photo, face in faces if face]


def named_with_one_enrolled(models, gallery, people, strangers, enrolled_from):
    """The shares of their own other photos, and of other people's, that get each person's name."""
    identifier = Identifier(models, gallery)
    embedded = [[identifier.embed(view) for view in views] for views in [*people, strangers]]
    right, wrong = [], []
    for person, views in enumerate(people):
        gallery.add("Someone", views[:enrolled_from])
        identifier.refresh()
        for other, faces in enumerate(embedded):
            named = [bool(identifier.identify(face).name) for face in faces]
            right += named[enrolled_from:] if other == person else []
            wrong += named if other != person else []
        gallery.forget("Someone")
    return np.mean(right), np.mean(wrong)


@pytest.mark.parametrize(("models", "least"), [("cnn_models", 0.93), ("builtin_models", 0.15)])
def test_one_person_enrolled_from_press_photos(request, face_set, gallery, models, least):
    models = request.getfixturevalue(models)
    unseen = sorted(path.name for path in face_set("lfw").iterdir() if path.is_dir())[1::2]
    photos = [sorted((face_set("lfw") / name).iterdir()) for name in unseen[:400]]
    people = [views_in(paths[:6], models) for paths in photos if len(paths) >= 6][:15]
    strangers = views_in([paths[0] for paths in photos if len(paths) == 1][:120], models)
    right, wrong = named_with_one_enrolled(models, gallery, people, strangers, 3)
    assert right >= least
    assert wrong <= 0.002


@pytest.mark.parametrize(("models", "least"), [("cnn_models", 0.9), ("builtin_models", 0.3)])
def test_one_person_enrolled_at_the_strangers_own_camera(request, face_set, gallery, models, least):
    models = request.getfixturevalue(models)
    people = [
        views_in([*sorted(folder.glob("*+0+0.jpg")), *sorted(folder.glob("*+0[+-]15.jpg"))], models)
        for folder in sorted(face_set("pointing04").iterdir())
    ]
    right, wrong = named_with_one_enrolled(models, gallery, people, [], 1)
    assert right >= least
    assert wrong <= 0.002


def test_fusion_beats_the_cnn_alone_in_hard_light(builtin_models, face_set):
    identifier = Identifier(builtin_models)
    folders = [f for f in sorted(face_set("yaleb").iterdir()) if len(list(f.iterdir())) == 64]

    def embed(lamp):
        photos = (read_photo(next(folder.glob(f"*{lamp}.png"))) for folder in folders)
        return [identifier.embed(view_of(photo, None)) for photo in photos]

    known = embed("A+000E+00")
    probes = [face for lamp in ("A+070E+00", "A-085E+20", "A-095E+00") for face in embed(lamp)]
    people = np.arange(len(probes)) % len(known)
    cnn = np.array([[a.cnn @ b.cnn for b in known] for a in probes])
    alone, fused = (
        np.mean(s.argmax(axis=1) == people) for s in (cnn, identifier.similarities(probes, known))
    )
    assert fused > max(alone + 0.1, 0.8)


GROUPS = {
    "infants": ("fgnet", lambda path: int(path.stem[4:6]) < 5, 0),
    "children": ("fgnet", lambda path: 5 <= int(path.stem[4:6]) <= 12, 0.7),
    "adults": ("fgnet", lambda path: int(path.stem[4:6]) >= 18, 0.85),
    "masked": ("mfr2", lambda path: "masked" in path.stem, 0.6),
    "profiles": ("pointing04", lambda path: path.stem[-2:] in ("75", "90"), 0.6),
}


@pytest.mark.parametrize("group", GROUPS)
def test_the_rate_holds_among_people_who_look_alike(cnn_models, face_set, group):
    name, wanted, least = GROUPS[group]
    blank, chance = Identifier(cnn_models), random.Random(0)
    folders = (sorted(filter(wanted, f.iterdir())) for f in sorted(face_set(name).iterdir()))
    people = [list(map(blank.embed, views_in(paths, cnn_models))) for paths in folders if paths]
    people, right, wrong = dict(enumerate(filter(None, people))), [], []
    for size in [1, 5] * 30:
        enrolled = {
            person: chance.sample(people[person], min(3, len(people[person]) - 1) or 1)
            for person in chance.sample(list(people), size)
        }
        photos = [(person, face) for person, faces in enrolled.items() for face in faces]
        entries = {
            GalleryEntry(n + 1, p, str(p), False): f.to_bytes() for n, (p, f) in enumerate(photos)
        }
        identify = Identifier(cnn_models, GalleryCopy(1, blank.tag, entries)).identify
        for person, faces in people.items():
            names = [identify(face).name for face in faces if face not in enrolled.get(person, ())]
            right += [each == str(person) for each in names if person in enrolled]
            wrong += [bool(each) for each in names if person not in enrolled]
    assert np.mean(wrong) <= 0.003
    assert np.mean(right) >= least
