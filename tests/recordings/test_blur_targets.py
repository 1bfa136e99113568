"""What `blur` must reach on real footage. Run with `-s` to see the figures."""

import subprocess
import sys
from collections import defaultdict

import cv2
import numpy as np
import pytest

from facetrail import Gallery, VideoFile, replay
from facetrail.core.faces import FaceView
from facetrail.core.picture import cut
from facetrail.detection.base import make_detector
from facetrail.evaluation.truth import read_truth
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import view_quality
from facetrail.redaction.painting import COVER_YUV

CODING_NOISE = 6  # grey levels by which H.264 may miss the cover's colour
EVERY = 8  # frames between the views that are enrolled from, and tried on the output


@pytest.fixture(scope="module")
def clip(shared):
    return shared / "video/chokepoint/video.mp4"


@pytest.fixture(scope="module")
def truth(clip):
    return read_truth(clip.with_name("gt.txt")).frames


@pytest.fixture(scope="module")
def faces(clip, truth, cnn_models):
    """By frame, each person's face with its landmarks and its view."""
    detector, found = make_detector(cnn_models), defaultdict(list)
    with VideoFile(clip) as video:
        for frame in video:
            for true in truth.get(frame.number, ()) if frame.number % EVERY == 0 else ():
                if face := detector.examine(frame, true.box):
                    found[frame.number].append((str(true.id), face, FaceView.of(frame, face)))
    return found


@pytest.fixture(scope="module")
def gallery(faces, tmp_path_factory):
    """All 24 people, each from their three best views in this very clip."""
    views = defaultdict(list)
    for name, _, view in (face for frame in faces.values() for face in frame):
        views[name].append(view)
    with Gallery(tmp_path_factory.mktemp("people")) as gallery:
        for name, seen in views.items():
            gallery.add(name, sorted(seen, key=view_quality)[-3:])
        assert len(gallery.people()) == 24
        yield gallery


@pytest.fixture
def blur(clip, shared, gallery, tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.setenv("FACETRAIL_HOME", str(gallery.folder))
        out = tmp_path / "covered.mp4"
        command = ["blur", clip, "--out", out, "--models", shared / "models", *arguments]
        subprocess.run([sys.executable, "-m", "facetrail", *command], check=True)
        return out

    return run


def measure(video, truth):
    """Each person's covered shares, box by box, and the cover's area over that of the boxes."""
    shares, cover_area, face_area = defaultdict(list), 0, 0
    with VideoFile(video) as frames:
        for frame in frames:
            planes = frame.luma, *(cv2.resize(p, frame.luma.shape[::-1]) for p in frame.chroma)
            low, high = ([value + side * CODING_NOISE for value in COVER_YUV] for side in (-1, 1))
            covered = cv2.inRange(cv2.merge(planes), tuple(low), tuple(high))
            faces = np.zeros_like(covered)
            for true in truth.get(frame.number, ()):
                box = true.box.intersection(frame.bounds)
                shares[str(true.id)].append(cut(covered, box, None).mean() / 255)
                cut(faces, box, None)[...] = 1
            cover_area += np.count_nonzero(covered)
            face_area += np.count_nonzero(faces)
    return shares, cover_area / face_area


def well_covered(shares, names):
    return np.mean([share >= 0.95 for name in names for share in shares[name]])


def test_every_face_is_covered_and_nobody_is_recognised(blur, truth, faces, gallery, cnn_models):
    out = blur()
    shares, area = measure(out, truth)
    identifier, before, after = Identifier(cnn_models, gallery), set(), set()
    with VideoFile(out) as video:
        for frame in video:
            for name, face, original in faces.get(frame.number, ()):
                for named, view in (before, original), (after, FaceView.of(frame, face)):
                    named |= {name} & {identifier.identify(identifier.embed(view)).name}
    replayed = {face.name for result in replay(out, cnn_models, gallery) for face in result.faces}
    print(f"\ncovered {well_covered(shares, shares):.2%}, area {area:.2f} times the faces'")
    print(f"recognised at the true places: {len(before)} people before, {len(after)} after")
    assert well_covered(shares, shares) >= 0.995
    assert area <= 4
    assert len(before) == 24
    assert not after
    assert replayed <= {None}


def test_keeping_half_leaves_the_others_as_well_covered(blur, truth, gallery):
    names = sorted((person.name for person in gallery.people()), key=int)
    kept, others = names[::2], names[1::2]
    shares, _ = measure(blur("--keep", *kept), truth)
    overall = np.mean([share < 0.5 for name in kept for share in shares[name]])
    print(f"\nothers covered {well_covered(shares, others):.2%}; kept visible {overall:.0%}")
    assert well_covered(shares, others) >= 0.995
    assert overall > 0.3
