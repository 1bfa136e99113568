import dataclasses

import pytest

from facetrail.library.gallery import Gallery
from facetrail.recognition.cohort import CALIBRATION_SET_FILE, load_sheet
from facetrail.recognition.identifier import Identifier
from facetrail_models.embedder import Embedder


@pytest.fixture
def gallery():
    with Gallery() as opened:
        yield opened


@pytest.fixture(scope="session")
def orl():
    """Eight views each of 32 people. They calibrate, so they test behaviour and not rates."""
    return load_sheet(CALIBRATION_SET_FILE)


@pytest.fixture(scope="session")
def embedded(builtin_models, orl):
    identifier = Identifier(builtin_models)
    return [[identifier.embed(view) for view in views] for views in orl]


@pytest.fixture(scope="session")
def gated(builtin_models):
    """`gated(threshold)` is the built-in set with a published threshold."""

    def make(threshold):
        embedder = builtin_models.embedder
        spec = embedder.spec.model_copy(update={"threshold": threshold})
        return dataclasses.replace(builtin_models, embedder=Embedder(embedder.path, spec))

    return make
