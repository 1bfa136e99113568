"""What the paper's method is compared with: its classic baselines, and our own recogniser."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import pairwise_distances_argmin

from facetrail.core.faces import FaceView
from facetrail.experiments.fusion.classifiers import Split
from facetrail.experiments.workbench import Workbench
from facetrail.library.gallery import Gallery
from facetrail.recognition.alignment import aligned_view
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail_models.arrays import Floats, Image

COMPONENTS = 150  # eigenfaces kept
SHORTLIST = 25  # LBPH histograms that are compared exactly
_CHUNK = 256  # images; bounds the memory of OpenCV's copies

NOBODY = -1  # the answer where no face was found


def answer(crops: Image, people: Floats, split: Split) -> dict[str, Floats]:
    """Under "features/classifier", who each asked sample is, by nearest neighbour."""
    owners = people[split.known]
    pixels = crops.reshape(len(crops), -1).astype(np.float32)
    spare = len(owners) - len(np.unique(owners))
    pca = PCA(min(COMPONENTS, len(owners) - 1), svd_solver="randomized", random_state=0)
    faces = pca.fit(pixels[split.known]).transform(pixels)
    nearest = {"pca": pairwise_distances_argmin(faces[split.asked], faces[split.known])}
    if spare:  # LDA learns from how one person's photos differ
        # With as many components as `spare`, the scatter within a person is nearly singular.
        few = faces[:, : max(1, spare // 3)]
        fisher = LinearDiscriminantAnalysis().fit(few[split.known], owners).transform(few)
        nearest["lda"] = pairwise_distances_argmin(fisher[split.asked], fisher[split.known])
    nearest["lbph"] = nearest_lbph(crops[split.known], crops[split.asked])
    return {f"{name}/nearest": owners[indices] for name, indices in nearest.items()}


def nearest_lbph(known: Image, asked: Image) -> Floats:
    """As OpenCV's `LBPHFaceRecognizer.predict`, which would take minutes on a large set.

    Its chi-square distance is close to the distance between the histograms' square roots, so one
    matrix product gives a shortlist.
    """
    gallery = np.concatenate(
        [_roots(known[at : at + _CHUNK]) for at in range(0, len(known), _CHUNK)]
    )
    nearest = []
    for at in range(0, len(asked), _CHUNK):
        probes = _roots(asked[at : at + _CHUNK])
        for probe, shortlist in zip(
            probes**2, np.argsort(-(probes @ gallery.T))[:, :SHORTLIST], strict=True
        ):
            rivals = gallery[shortlist] ** 2
            distances = [cv2.compareHist(rival, probe, cv2.HISTCMP_CHISQR_ALT) for rival in rivals]
            nearest.append(shortlist[np.argmin(distances)])
    return np.array(nearest)


def _roots(crops: Image) -> Floats:
    model = cv2.face.LBPHFaceRecognizer.create()
    model.train(list(crops), np.zeros(len(crops), np.int32))
    return np.asarray(np.sqrt(np.concatenate(model.getHistograms())))


def closest_people(bench: Workbench, people: Floats, split: Split) -> Floats:
    """By our default recogniser: the closest person for each asked sample, or `NOBODY`.

    The known photos are enrolled. The paper's test has no strangers, so the closest counts even
    where it would not be named.
    """
    found = np.flatnonzero(bench.found)
    rows = bench.embed(found, "default", lambda view, _: bench.identifier.embed(view).values)
    embedded = dict(zip(found.tolist(), map(Embedding, rows), strict=True))
    known = split.known[bench.found[split.known]]
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder)) as gallery:
        for person in np.unique(people[known]):
            own = known[people[known] == person].tolist()
            vectors = {bench.identifier.tag: [embedded[number].to_bytes() for number in own]}
            gallery.add(str(person), [_token(number) for number in own], vectors)
        identifier = Identifier(bench.models, gallery)
        names = [
            identifier.identify(embedded[number]).closest if number in embedded else None
            for number in bench.progress(split.asked.tolist(), "Recognising")
        ]
    return np.array([int(name or NOBODY) for name in names])


def _token(number: int) -> FaceView:
    """Stands for a photo in the gallery, which never looks at a view that has its vector."""
    return aligned_view(np.frombuffer(number.to_bytes(4), np.uint8).reshape(2, 2))
