"""Synthetic stores: every picture is the same sample face, and every vector is random."""

from collections.abc import Iterable, Iterator
from itertools import islice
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
CHUNK = 1000  # rows
PHOTO = samples.PEOPLE / "ORL 5" / "1.jpg"
MODELS = data_folder() / "models"


def sample_view() -> FaceView:
    photo = read_photo(PHOTO)
    return FaceView.of(photo, make_detector(load_models(MODELS)).find_all(photo)[0])


def vectors(identifier: Identifier) -> Iterator[bytes]:
    """As the store keeps them. They have the sample face's quality and colour."""
    random = np.random.default_rng(0)
    values = np.tile(identifier.embed(sample_view()).values, (CHUNK, 1))
    while True:
        for part in CNN, TEXTURE:
            noise = random.standard_normal(values[:, part].shape, np.float32)
            values[:, part] = noise / np.linalg.norm(noise, axis=1, keepdims=True)
        yield from (row.tobytes() for row in values.astype("<f2"))


def add_sightings(gallery: Gallery, tag: str, rows: Iterable[bytes]) -> None:
    """Of unknown faces with these vectors, without pictures."""
    numbered = enumerate(rows, 1)
    while some := list(islice(numbered, CHUNK)):
        with gallery.database.writing() as db:
            db.executemany(
                "INSERT INTO sightings (id, visit, source, started, ended) "
                "VALUES (?1, printf('%032d', ?1), 'door', 1.7e9 + ?1, 1.7e9 + ?1 + 1)",
                ((key,) for key, _ in some),
            )
            query = "INSERT INTO sighting_vectors VALUES (?, ?, ?)"
            db.executemany(query, ((key, tag, row) for key, row in some))


def fill(home: Path, times: int) -> None:
    view, identifier = sample_view(), Identifier(load_models(MODELS))
    exact, lossy, random = pack_view(view), pack_view(view, exact=False), vectors(identifier)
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
            db.execute("INSERT INTO photo_vectors VALUES (?, ?, ?)", (key, tag, next(random)))
        for key in range(1, SIGHTINGS * times + 1):
            db.execute(
                "INSERT INTO sightings (id, visit, source, started, ended, person_id) "
                "VALUES (?1, ?1, 'door', 1.7e9 + ?1, 1.7e9 + ?1 + 1, ?2)",
                (key, key % people + 1 if key % 3 else None),
            )
            db.execute("INSERT INTO sighting_views VALUES (?, ?)", (key, lossy))
            db.execute("INSERT INTO sighting_vectors VALUES (?, ?, ?)", (key, tag, next(random)))
        db.execute(
            "INSERT INTO matches (sighting_id, photo_id, source) SELECT sightings.id, "
            "min(photos.id), 'track' FROM sightings JOIN photos USING (person_id) GROUP BY 1"
        )
