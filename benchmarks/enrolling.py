"""How often enrolment doubts one person's photos, and how often it misses different people's.

    python benchmarks/enrolling.py [MODELS]

It prints a table for several false-match rates. The constants in `library/enrolment/selection.py`
were chosen on the LFW rows; the other sets check them.
"""

import random
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from common import data_folder, print_markdown
from facetrail import load_models
from facetrail.core.faces import FaceView
from facetrail.core.threads import limit_threads
from facetrail.detection.detector import Detector
from facetrail.detection.factory import make_detector
from facetrail.library.enrolment.choosing import belonging
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.quality import MIN_QUALITY

SETS = {"lfw": 70, "orl": 20, "pointing04": 15, "fgnet": 20}  # and how many people of each
RATES = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5
PHOTOS, TRIALS = 6, 300

People = list[list[Embedding]]


def embedded(folder: Path, detector: Detector, identifier: Identifier) -> Iterator[Embedding]:
    """The face in the middle of some of a person's photos, if it is good enough to enrol."""
    for path in random.sample(sorted(folder.iterdir()), PHOTOS):
        photo = read_photo(path)
        for face in detector.find_all(photo):
            if face.box.contains(*photo.bounds.centre):
                embedding = identifier.embed(FaceView.of(photo, face))
                yield from [embedding] * (embedding.quality >= MIN_QUALITY)
                break


def shares(people: People, identifier: Identifier, rate: float) -> list[str]:
    def fit(faces: list[Embedding]) -> list[bool]:
        return belonging([[face] for face in faces], [], identifier, rate)

    def strangers(count: int) -> list[list[Embedding]]:
        return [[*map(random.choice, random.sample(people, count))] for _ in range(TRIALS)]

    own = [*map(fit, people)]
    columns = (
        [not one for fits in own for one in fits],
        [not any(fits) for fits in own],
        [not all(fit(random.sample(random.choice(people), 2))) for _ in range(TRIALS)],
        [all(fit(faces)) for faces in strangers(2)],
        [any(fit(faces)) for faces in strangers(6)],
        [all(fit(faces)) for faces in strangers(6)],
    )
    return [f"{100 * sum(column) / len(column):.1f}%" for column in columns]


def rows(choice: str, scratch: Path) -> Iterator[list[object]]:
    models = load_models(choice)
    detector, identifier = make_detector(models), Identifier(models)
    for name, count in SETS.items():
        with zipfile.ZipFile(data_folder() / "faces" / f"{name}.zip") as archive:
            archive.extractall(scratch)
        folders = sorted(filter(Path.is_dir, (scratch / name).iterdir()))
        if name == "lfw":
            folders = folders[1::2]  # the half that the built-in set was not trained on
        folders = [folder for folder in folders if len([*folder.iterdir()]) >= PHOTOS][:count]
        people = [[*embedded(folder, detector, identifier)] for folder in folders]
        for rate in RATES:
            yield [name, rate, *shares([one for one in people if len(one) > 2], identifier, rate)]


if __name__ == "__main__":
    random.seed(0)
    limit_threads(1)
    headings = (
        "Set, Rate, True photos doubted, True sets of six, True pairs, Two strangers pass, "
        "Six strangers: some pass, All six pass"
    )
    with tempfile.TemporaryDirectory() as scratch:
        choice = sys.argv[1] if len(sys.argv) > 1 else str(data_folder() / "models")
        print_markdown(headings.split(", "), rows(choice, Path(scratch)))
