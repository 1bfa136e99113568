import dataclasses

import numpy as np
import platformdirs
import pytest

from facetrail.recognition import calibration
from facetrail.recognition.calibration import calibrate, calibration_for
from facetrail.recognition.fusion import CLEAN, HARD_LIGHT, FusedEmbedder


def same(a, b):
    return all(map(np.array_equal, a, b))


@pytest.mark.slow
def test_an_embedder_that_tells_nothing_gets_no_weight(builtin_models):
    class Noise:
        spec, tag, dimensions, random = (
            builtin_models.embedder.spec,
            "",
            120,
            np.random.default_rng(0),
        )

        def __call__(self, face):
            vector = self.random.normal(size=self.dimensions)
            return vector / np.linalg.norm(vector)

    embedder = FusedEmbedder(dataclasses.replace(builtin_models, embedder=Noise()))
    assert calibrate(embedder).weights.min() > 0.99


def test_texture_counts_more_in_hard_light_and_beside_a_weaker_cnn(builtin_models, cnn_models):
    weak, strong = (
        calibration_for(FusedEmbedder(models)).weights[0] for models in (builtin_models, cnn_models)
    )
    assert weak[0] > strong[0] + 0.1
    assert strong[HARD_LIGHT - CLEAN] > strong[0] + 0.1


@pytest.mark.parametrize("damage", [b"", b"not an array", "cut", "other arrays"])
def test_calibration_runs_once_and_again_if_its_cache_is_damaged(
    builtin_models, monkeypatch, tmp_path, damage
):
    embedder = FusedEmbedder(builtin_models)
    expected, runs = calibration_for(embedder), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(calibration, "calibrate", lambda _: runs.append(1) or expected)
    for _ in range(2):
        assert same(calibration_for(embedder), expected)
    assert len(runs) == 1
    (file,) = platformdirs.user_cache_path("facetrail").glob("calibrations/*")
    if damage == "other arrays":
        with file.open("wb") as opened:
            np.savez(opened, np.ones(3))
    else:
        file.write_bytes(file.read_bytes()[:-9] if damage == "cut" else damage)
    assert same(calibration_for(embedder), expected)
    assert len(runs) == 2


@pytest.mark.slow
def test_calibration_repeats_exactly_and_needs_no_cache(builtin_models, monkeypatch, tmp_path):
    embedder = FusedEmbedder(builtin_models)
    expected = calibration_for(embedder)
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert same(calibration_for(embedder), expected)
