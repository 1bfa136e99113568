"""Views and vectors of noise: each can be made again from its number, and found in a file."""

import numpy as np

from facetrail.core.decisions import Verb
from facetrail.core.faces import Detection, FaceView
from facetrail.core.geometry import Box
from facetrail.storage.decisions import kind_of
from facetrail.storage.names import PhotoMatch, put_track_match
from facetrail.storage.sightings import put_sighting


def view(number, side=24):
    random = np.random.default_rng(number)
    crop = random.integers(0, 256, (side, side + 2, 3), np.uint8)
    landmarks = random.uniform(0, side, (5, 2)).astype(np.float32)
    return FaceView(crop, Detection(Box(*random.uniform(1, side / 2, 4).tolist()), 0.9, landmarks))


def vector(number, size=300):
    return np.random.default_rng([number, 1]).bytes(size)


def see(gallery, number, name=None, side=24):
    """Store or update a camera's sighting at this many seconds after 1970, and give its id."""
    with gallery.database.writing() as db:
        sighting = put_sighting(
            db, f"v{number}", "door", (number, number), None, view(number, side)
        )
        recognise(gallery, sighting, name)
        return sighting


def recognise(gallery, sighting, name):
    """As a camera would, by the person's latest photo."""
    with gallery.database.writing() as db:
        put_track_match(db, sighting, name and PhotoMatch(gallery.photo_ids(name)[-1], 0.5))


def decide(gallery, sighting, name):
    """The user's word on a sighting, without the photos that models would make of it."""
    log, verb = gallery.decisions, Verb.NAME if name else Verb.UNKNOWN
    with gallery.changing():
        log.settle(log.append(kind_of(verb), name, log.on_sightings(verb, name, [sighting])))


def vectors(gallery, tag):
    """Of every photo and counter-example in order, or None."""
    ids = [entry.photo_id for entry in gallery.entries()]
    return [*map(gallery.vectors(tag, ids).get, ids)]
