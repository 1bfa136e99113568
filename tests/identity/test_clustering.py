"""Hindsight on tracklets that are made by hand, with the real scores."""

import numpy as np

from facetrail import Enroller, Gallery
from facetrail.core.faces import FaceView
from facetrail.core.geometry import Box
from facetrail.detection.choosing import make_detector
from facetrail.identity.clustering import cluster
from facetrail.identity.tracklets import Appearance, Position, Tracklet
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import TEXTURE, stretched
from facetrail.recognition.identifier import Identifier
from facetrail.recognition.template import Template

NAME = "Grace Hopper"


def walking(number, template):
    first, last = (Position(Box(9, 9, 90, 90), number + t, still=False) for t in (0, 0.96))
    return Tracklet(number, first, last, last.time, Appearance(template))


def test_views_that_tell_little_do_not_wash_out_the_name_of_the_tracklet_before(
    cnn_models, samples, tmp_path
):
    path = samples / "people" / NAME / "1.jpg"
    with Gallery(tmp_path) as gallery:
        Enroller(cnn_models, gallery).enrol_files(NAME, [path])
        identifier = Identifier(cnn_models, gallery)
    photo = read_photo(path)
    clear = identifier.embed(FaceView.of(photo, make_detector(cnn_models).find_all(photo)[0]))
    noise = np.random.default_rng(0).normal(0, 0.08, len(clear.values)).astype(np.float32)
    noise[: TEXTURE.start] = 0
    washed_out = []
    for share in np.linspace(0, 0.5, 26):
        values = clear.values + noise
        values[TEXTURE.start :] -= (1 - share) * clear.values[TEXTURE.start :]
        values = stretched(values)
        values[: TEXTURE.start] = clear.values[: TEXTURE.start]
        own, faint = Template.of(clear), Template(values, 9.0, 9.0, 9)
        pooled = identifier.identify(own.merged(faint))
        if pooled.false_match_rate > 0.01 and pooled.log_ratio > 0:
            washed_out.append(cluster([walking(1, own), walking(2, faint)], identifier))
    assert washed_out
    assert {tuple(each.name for each in clusters) for clusters in washed_out} == {(NAME, None)}
