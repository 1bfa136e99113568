"""Our default recogniser on a split: the known photos are enrolled, and the others looked up."""

import tempfile
from pathlib import Path

import numpy as np

from facetrail.core.faces import FaceView
from facetrail.experiments.fusion.classifiers import Split
from facetrail.experiments.workbench import Workbench
from facetrail.recognition.alignment import aligned_view
from facetrail.recognition.fusion import Embedding
from facetrail.recognition.identifier import Identifier
from facetrail.storage.gallery import Gallery
from facetrail_models.arrays import Floats

NOBODY = -1


def closest_people(bench: Workbench, people: Floats, split: Split) -> Floats:
    """The closest person for each asked sample, or `NOBODY` where no face was found.

    The paper's test has no strangers, so the closest counts even where it would not be named.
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
