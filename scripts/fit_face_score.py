"""Fits `FACE_SCORE`, which parts faces from things, and checks it on other files.

    python scripts/fit_face_score.py MODELS FACES

FACES is a folder with the unpacked `wider`, `animals` and `takes`. Every detection that could start
a track gets the score that the tracker would weigh. Faces are WIDER FACE's; things are what lies
on no face there, on an animal, or on a signer's hands and clothes. Half of the photos of faces
go to the fit.
"""

import itertools
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facetrail import VideoFile, load_models
from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Photo, Picture, resize
from facetrail.detection.detector import Detector
from facetrail.detection.factory import make_detector
from facetrail.detection.merging import CLEAR_SCORE, SURE_SCORE
from facetrail.media.photos import read_photo
from facetrail.media.tables import read_table
from facetrail.tracking.track import LEAST_SCORE

MIN_FACE = 24  # px, as in video
KEPT = 0.95  # of single detections of faces lie above the score; a track has many tries

Sample = tuple[str, int, float]
"""What it is, the number of its file, and its score."""


def scored(detector: Detector, picture: Picture) -> list[tuple[Detection, float]]:
    boxes = [face.box for face in detector.detect(picture, [picture.bounds], MIN_FACE)]
    found = []
    for face in detector.redetect(picture, boxes, [0] * len(boxes)):
        if face.score >= SURE_SCORE and face.box.size >= 0.8 * MIN_FACE:
            close = detector.close_look(picture, face.box, 0)
            second = max(close.score if close else 0, LEAST_SCORE)
            found.append((face, statistics.fmean([face.score, second])))
    return found


def samples(detector: Detector, folder: Path) -> Iterator[Sample]:
    truth = defaultdict(list)
    columns = "file", "left", "top", "width", "height"
    for row in read_table(folder / "wider/boxes.csv", columns):
        truth[row.text("file")].append(Box(*map(row.number, columns[1:])))
    for number, (name, boxes) in enumerate(truth.items()):
        for face, score in scored(detector, read_photo(folder / "wider" / name)):
            if any(face.box.iou(box) > 0.4 for box in boxes):
                yield "faces", number, score
            elif not any(map(face.box.shared, boxes)):
                yield "clutter", number, score
    for number, path in enumerate(sorted((folder / "animals").iterdir())):
        photo = read_photo(path)
        for zoom, step in itertools.product((1, 0.75, 0.55, 0.35), (1, -1)):
            size = round(photo.width * zoom), round(photo.height * zoom)
            view = Photo(resize(photo.pixels[:, ::step].copy(), size))
            yield from (("animals", number, score) for _, score in scored(detector, view))
    for number, path in enumerate(sorted(folder.glob("takes/signer*/*"))):
        with VideoFile(path) as video:
            for frame in itertools.islice(video, 0, None, 3):
                # Each clip shows one person, whose face is the surest detection.
                yield from (("hands", number, score) for _, score in scored(detector, frame)[1:])


def main() -> None:
    models, folder = sys.argv[1:]
    found = list(samples(make_detector(load_models(models)), Path(folder)))
    fit = [score for kind, number, score in found if kind == "faces" and number % 2 == 0]
    threshold = float(np.quantile(fit, 1 - KEPT))
    print(f"FACE_SCORE = {threshold:.2f}, from {len(fit)} faces")
    for kind in "faces", "clutter", "animals", "hands":
        # No thing enters the fit, so all of them serve as a check.
        scores = np.array([s for k, n, s in found if k == kind and (n % 2 or kind != "faces")])
        above, clear = (scores > threshold).sum(), (scores >= CLEAR_SCORE).sum()
        print(f"{kind}: {len(scores)} detections, {above} above it, {clear} clear")


if __name__ == "__main__":
    main()
