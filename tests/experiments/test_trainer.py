"""The parts of training: growing a network, fitting its last layer, checkpoints and export."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from safetensors.torch import save_file  # noqa: E402

from facetrail.core.errors import InputError  # noqa: E402
from facetrail.experiments import model_folder  # noqa: E402
from facetrail.experiments.discriminant import fit_layer  # noqa: E402
from facetrail.experiments.samples import FaceSample  # noqa: E402
from facetrail.experiments.training import (  # noqa: E402
    Checkpoint,
    TrainingOptions,
    pair_accuracy,
)
from facetrail.experiments.variations import SLACK, Variations, as_input  # noqa: E402
from facetrail_models.errors import ModelError  # noqa: E402
from facetrail_models.networks import lightened  # noqa: E402
from facetrail_models.networks.catalogue import FROM_NOTHING, RECIPES  # noqa: E402
from facetrail_models.sets import WEIGHTS, load_models  # noqa: E402

pytestmark = pytest.mark.slow

MOBILENET = replace(RECIPES["mobilenet"], batch=8)
GROWN = replace(FROM_NOTHING["lightened-b"], batch=2, fitted_last=False)


def made_up(recipe, people, photos=2):
    """Each person is a pattern of blobs, and each photo adds noise to it."""
    rng, side = np.random.default_rng(0), round(recipe.spec.size * (1 + 2 * SLACK))
    shape = (8, 8) if recipe.spec.colour == "grey" else (8, 8, 3)
    patterns = [cv2.resize(rng.uniform(60, 200, shape), (side, side)) for _ in range(people)]
    crops = np.repeat(patterns, photos, axis=0)
    samples = [FaceSample(Path(), f"{n // photos:02}") for n in range(len(crops))]
    return model_folder.TrainingFaces(rng.normal(crops, 8).astype(np.uint8), samples)


def train(recipe, faces, folder, report=print, weights=None, epochs=2, validate=False, **options):
    run = TrainingOptions(epochs, 0, torch.device("cpu"), lambda items, _: items, report)
    network = model_folder.new_network(recipe, weights, 0)
    options = {"validate": validate, "replace": False} | options
    return model_folder.trained(network, recipe, faces, run, folder / "state.pt", **options)


def same(a, b):
    return all(map(torch.equal, a.state_dict().values(), b.state_dict().values()))


@pytest.fixture
def timm_file(tmp_path):
    torch.manual_seed(1)
    network = MOBILENET.build()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("build", [lightened.lightened_a, lightened.lightened_b])
def test_a_widened_and_finished_draft_computes_what_it_did(build):
    torch.manual_seed(0)
    faces, network = torch.rand(2, 1, 128, 128), lightened.draft(build, 4)
    with torch.no_grad():
        network(faces)  # moves the normalisation off its start
        expected = network.eval()(faces)
        for narrower in 2, 1:
            network = lightened.widened(network, lightened.draft(build, narrower))
        network = lightened.finished(network, build)
        assert torch.allclose(network(faces), expected, atol=1e-3 * expected.std())
    assert str(network) == str(build())
    assert not torch.equal(*network.conv3.weight.transpose(0, 1)[:2])


def test_a_run_that_stops_in_every_stage_ends_the_same(tmp_path):
    def stop(line):
        if line.startswith("Epoch"):
            raise KeyboardInterrupt

    faces = made_up(GROWN, 2)
    whole = train(GROWN, faces, tmp_path)
    (tmp_path / "state.pt").unlink()
    for _ in range(4):
        with pytest.raises(KeyboardInterrupt):
            train(GROWN, faces, tmp_path, stop)
    assert same(train(GROWN, faces, tmp_path, stop), whole)


def test_another_run_s_checkpoint_is_neither_used_nor_lost(tmp_path):
    recipe = replace(RECIPES["fusion-cnn"], batch=4)
    faces = made_up(recipe, 2)
    train(recipe, faces, tmp_path)
    for other, epochs in (replace(faces, crops=faces.crops[::-1]), 2), (faces, 3):
        with pytest.raises(InputError, match="other photos or options; pass --replace"):
            train(recipe, other, tmp_path, epochs=epochs)
    lines = []
    train(recipe, faces, tmp_path, lines.append, epochs=3, replace=True)
    assert lines[0].startswith("Epoch 1.0")
    whole = (tmp_path / "state.pt").read_bytes()
    for damaged in b"", b"hello", whole[: len(whole) // 2]:
        (tmp_path / "state.pt").write_bytes(damaged)
        with pytest.raises(InputError, match="cannot be read"):
            Checkpoint(tmp_path / "state.pt", "").load()


def test_people_who_are_held_out_change_no_weight(tmp_path):
    recipe, lines = replace(RECIPES["fusion-cnn"], batch=8), []
    faces = made_up(recipe, 10)
    first = train(recipe, faces, tmp_path, lines.append, validate=True)
    assert "held-out pairs" in lines[-1]
    faces.crops[2:4] = faces.crops[18:20] = 99
    assert same(train(recipe, faces, tmp_path, validate=True, replace=True), first)
    with pytest.raises(InputError, match="needs two such people"):
        train(recipe, made_up(recipe, 9), tmp_path, validate=True)


def test_the_fitted_layer_ignores_what_varies_within_a_person():
    torch.manual_seed(0)
    people, layer = np.arange(400) // 4, torch.nn.Linear(20, 32)
    rows = 5 + torch.randn(100, 20)[people] + torch.randn(400, 20) * torch.tensor([0.2, 3] * 10)
    fit_layer(layer, rows[:200], people[:200])
    assert pair_accuracy(rows[200:] - 5, people[200:]) < 0.7
    assert pair_accuracy(layer(rows[200:]).detach(), people[200:]) > 0.8


@pytest.mark.parametrize("photos", [1, 2])
def test_a_mobilenet_s_compact_file_computes_what_it_did(timm_file, tmp_path, photos):
    faces, spec = made_up(MOBILENET, 4, photos), MOBILENET.spec
    network = train(MOBILENET, faces, tmp_path, weights=timm_file)
    start = model_folder.new_network(MOBILENET, timm_file, 0)
    assert same(network.blocks[1], start.blocks[1]) and not same(network.blocks[2], start.blocks[2])
    face = Variations(spec, 0).plain(faces.crops[0])
    expected = network(torch.from_numpy(as_input(face[None], spec))).detach()[0].numpy()
    model_folder.write_folder(network, MOBILENET, tmp_path)
    embedder = load_models(tmp_path).embedder
    for view in face, face[:, ::-1]:
        assert embedder(view) @ expected / np.linalg.norm(expected) > 0.999
    shipped = (WEIGHTS / "embedder.onnx").stat().st_size
    assert embedder.path.stat().st_size == pytest.approx(shipped, rel=0.01)


def test_a_wrong_start_is_named(timm_file):
    save_file({"conv_stem.weight": torch.zeros(64, 3, 7, 7)}, timm_file)
    with pytest.raises(ModelError, match=r"no conv_stem\.weight of MobileNetV2"):
        model_folder.new_network(MOBILENET, timm_file, 0)
    timm_file.write_text("<html>")
    with pytest.raises(ModelError, match=r"as a \.safetensors file"):
        model_folder.new_network(MOBILENET, timm_file, 0)
