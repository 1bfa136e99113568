"""`facetrail train`, and the built-in weights that it made."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from facetrail.detection.viola_jones import ViolaJones
from facetrail.experiments.face_sets import subject, view_of
from facetrail.media.photos import read_photo
from facetrail.recognition.fusion import FusedEmbedder
from facetrail_models.sets import WEIGHTS, load_models

pytestmark = pytest.mark.slow


def rank_one(models, folders):
    """The share of photos that are nearest to their own person's first, by the CNN alone."""
    embedder, detector = FusedEmbedder(models), ViolaJones()
    vectors, people = [], []
    for person, folder in enumerate(folders):
        for photo in map(read_photo, sorted(folder.iterdir())):
            if face := subject(photo, detector):
                vectors.append(embedder.embed(view_of(photo, face)).cnn)
                people.append(person)
    vectors, people = np.array(vectors), np.array(people)
    firsts = np.unique(people, return_index=True)[1]
    right = (vectors @ vectors[firsts].T).argmax(axis=1) == people
    return np.delete(right, firsts).mean()


def test_training_learns_and_ends_the_same_after_a_kill(facetrail, face_set, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    command = "train", face_set("orl"), "--people", 8, "--epochs", 60, "--out", "model"
    model = tmp_path / "model"
    done = facetrail(*command)
    assert done.returncode == 0, done.stderr
    assert rank_one(load_models(model), sorted(face_set("orl").iterdir())[:8]) >= 0.97
    first = (model / "embedder.onnx").read_bytes()
    assert str(Path(sys.prefix)).encode() not in first
    assert "--replace" in facetrail(*command).stderr

    shutil.rmtree(model)
    line = [sys.executable, "-m", "facetrail", *map(str, command)]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as training:
        assert training.stdout.readline().startswith("Epoch")
        training.kill()
    assert "Resuming at step" in facetrail(*command).stdout
    assert (model / "embedder.onnx").read_bytes() == first
    assert sorted(path.name for path in model.iterdir()) == ["embedder.onnx", "models.toml"]


def test_a_trained_lightened_cnn_runs_in_the_pipeline(facetrail, samples):
    pytest.importorskip("torch", reason="needs the train extra")
    network = "--network", "lightened-b", "--epochs", 1
    done = facetrail("train", samples / "people", *network, "--out", "model")
    assert done.returncode == 0, done.stderr
    done = facetrail("replay", samples / "doorbell" / "video.mp4", "--models", "model")
    assert done.returncode == 0 and "unknown (id 1)" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--device mps" if sys.platform == "linux" else "--device cuda", "PyTorch finds no"),
        ("--network mobilenet", "give a FOLDER"),
    ],
)
def test_what_cannot_be_done_is_said_at_once(facetrail, tmp_path, options, message):
    pytest.importorskip("torch", reason="needs the train extra")
    done = facetrail("train", "--weights", "any", "--out", "model", *options.split())
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "model").exists()


def test_without_torch_the_message_says_what_to_install(tmp_path, samples):
    code = "import sys; sys.modules['torch'] = None; from facetrail.cli.main import main; main()"
    command = [sys.executable, "-c", code, "train", samples / "people", "--out", tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "needs torch" in done.stderr and "[train]" in done.stderr


def test_the_built_in_cnn_knows_people_it_never_saw(builtin_models, face_set):
    assert rank_one(builtin_models, sorted(face_set("orl").iterdir())[:20]) >= 0.8


def test_the_built_in_weights_are_small():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 5_000_000
