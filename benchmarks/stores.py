"""A synthetic store: every picture is the same sample face, and every vector is random."""

from pathlib import Path

import numpy as np

from common import data_folder
from facetrail import Gallery, load_models
from facetrail.core import samples
from facetrail.core.faces import FaceView
from facetrail.detection.factory import make_detector
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import CNN, TEXTURE
from facetrail.recognition.identifier import Identifier
from facetrail.storage.views import pack_view

PEOPLE, PHOTOS_EACH, SIGHTINGS = 20, 5, 3000  # a large household, and 100 visits a day for a month
PHOTO = samples.PEOPLE / "ORL 5" / "1.jpg"
MODELS = data_folder() / "models"


def fill(home: Path, times: int) -> None:
    models, photo, random = load_models(MODELS), read_photo(PHOTO), np.random.default_rng(0)
    view, identifier = (
        FaceView.of(photo, make_detector(models).find_all(photo)[0]),
        Identifier(models),
    )
    face, exact, lossy = identifier.embed(view), pack_view(view), pack_view(view, exact=False)

    def vector() -> bytes:
        values = face.values.copy()
        for part in CNN, TEXTURE:
            noise = random.standard_normal(values[part].shape)
            values[part] = noise / np.linalg.norm(noise)
        return values.astype("<f2").tobytes()

    with Gallery(home) as gallery, gallery.database.writing() as db:
        people, tag = PEOPLE * times, identifier.tag
        db.executemany(
            "INSERT INTO people VALUES (?1, ?1, ?1, ?1, 1, ?1)", zip(range(1, people + 1))
        )
        for key in range(1, people * PHOTOS_EACH + 1):
            db.execute(
                "INSERT INTO photos (id, person_id, counter_example, digest) "
                "VALUES (?1, ?2, 0, ?1)",
                (key, key % people + 1),
            )
            db.execute("INSERT INTO photo_views VALUES (?, ?)", (key, exact))
            db.execute("INSERT INTO photo_vectors VALUES (?, ?, ?)", (key, tag, vector()))
        for key in range(1, SIGHTINGS * times + 1):
            db.execute(
                "INSERT INTO sightings (id, visit, source, started, ended, person_id) "
                "VALUES (?1, ?1, 'door', 1.7e9 + ?1, 1.7e9 + ?1 + 1, ?2)",
                (key, key % people + 1 if key % 3 else None),
            )
            db.execute("INSERT INTO sighting_views VALUES (?, ?)", (key, lossy))
            db.execute("INSERT INTO sighting_vectors VALUES (?, ?, ?)", (key, tag, vector()))
        db.execute(
            "INSERT INTO matches (sighting_id, photo_id, source) SELECT sightings.id, "
            "min(photos.id), 'track' FROM sightings JOIN photos USING (person_id) GROUP BY 1"
        )
