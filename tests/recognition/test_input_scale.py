"""An embedder that gets its pixels in the wrong range is refused, and a weak one is not."""

import pickle
import re
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from facetrail.recognition.identifier import Identifier
from facetrail.recognition.input_scale import check_input_scale
from facetrail_models.errors import InputScaleError
from facetrail_models.sets import WEIGHTS, load_models

pytestmark = pytest.mark.slow


def trained_on(mean, scale, shared, folder):
    """The test embedder behind a layer that undoes this scaling, with no `models.toml`."""
    model = onnx.load(shared / "models" / "embedder.onnx")
    pixels, model.graph.input[0].name = model.graph.input[0].name, "scaled"
    model.graph.node.insert(0, helper.make_node("Div", ["scaled", "our scale"], ["centred"]))
    model.graph.node.insert(1, helper.make_node("Add", ["centred", "our mean"], [pixels]))
    for name, value in ("our mean", mean), ("our scale", scale):
        values = np.float32(value).reshape(1, -1, 1, 1)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, folder / "embedder.onnx")
    shutil.copy(shared / "models" / "detector.onnx", folder)
    return folder


def follow_advice(message, folder, others=""):
    lines = re.findall(r"'(\w+ = .+?)'", message)
    (folder / "models.toml").write_text("\n".join(["[embedder]", *lines, others]))


@pytest.mark.parametrize(
    ("mean", "scale", "table"),
    [
        (0, 1 / 255, ""),
        ((123.675, 116.28, 103.53), 1 / 57.6, ""),
        (0, 1, "mean = 127.5\nscale = 0.0078125"),
    ],
)
def test_the_advice_gives_the_embedder_its_strength_back(shared, tmp_path, mean, scale, table):
    folder = trained_on(mean, scale, shared, tmp_path)
    (folder / "models.toml").write_text(f"[embedder]\n{table}")
    with pytest.raises(InputScaleError) as refusal:
        Identifier(load_models(folder))
    follow_advice(str(refusal.value), folder)
    assert Identifier(load_models(folder)).scorer.strength > 0.9


def test_an_embedder_that_wrong_pixels_only_weaken(tmp_path):
    shutil.copy(WEIGHTS / "embedder.onnx", tmp_path)
    (tmp_path / "models.toml").write_text("[embedder]\nsize = 96\nmargin = -0.05")
    with pytest.raises(InputScaleError) as refusal:
        check_input_scale(load_models(tmp_path).embedder)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)  # from a worker
    follow_advice(str(refusal.value), tmp_path, "size = 96\nmargin = -0.05")
    check_input_scale(load_models(tmp_path).embedder)


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_a_weak_embedder_is_accepted(tmp_path, noise):
    """The built-in one, with this share of noise in its filters."""
    folder, random = shutil.copytree(WEIGHTS, tmp_path / "weak"), np.random.default_rng(1)
    model = onnx.load(folder / "embedder.onnx")
    for tensor in model.graph.initializer:
        if (values := numpy_helper.to_array(tensor)).ndim == 4:
            spread = values.std(axis=(1, 2, 3), keepdims=True)
            mixed = (1 - noise**2) ** 0.5 * values + noise * random.normal(0, spread, values.shape)
            tensor.CopyFrom(numpy_helper.from_array(mixed.astype(values.dtype), tensor.name))
    onnx.save(model, folder / "embedder.onnx")
    assert Identifier(load_models(folder)).scorer.strength == 0


def test_commands_refuse_it_and_enrol_nobody(shared, tmp_path, facetrail, samples):
    folder = trained_on(127.5, 1 / 127.5, shared, tmp_path)
    doctor = facetrail("doctor", "--models", folder)
    assert (
        doctor.returncode == 1 and "Fix: put 'mean = 127.5' and 'scale = 0.007843'" in doctor.stdout
    )
    done = facetrail("enroll", samples / "people", "--models", folder)
    (line,) = done.stderr.splitlines()
    assert done.returncode and "scaled wrongly" in line and "models.toml" in line
    assert "Grace" not in facetrail("people").stdout
