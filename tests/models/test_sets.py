import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from facetrail.media.photos import read_photo
from facetrail_models import providers
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError, ModelError
from facetrail_models.runtime import Network, _compiled
from facetrail_models.sets import WEIGHTS, load_models


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(WEIGHTS, tmp_path / "models")


@pytest.mark.parametrize("name", ["embedder.onnx", "detector.onnx"])
@pytest.mark.parametrize("keep", [0, 100, 50_000])
def test_a_damaged_file_is_named(folder, name, keep):
    (folder / name).write_bytes((WEIGHTS / "embedder.onnx").read_bytes()[:keep])
    with pytest.raises(ModelError, match=f"{name} is damaged"):
        load_models(folder)


def test_another_network_in_the_detector_s_place_is_named(folder, shared):
    shutil.copy(shared / "models" / "embedder.onnx", folder / "detector.onnx")
    with pytest.raises(ModelError, match=r"detector\.onnx is"):
        load_models(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[embedder]\nsise = 64", r"embedder\.sise"),
        ("[embedder]\ncolour = 'cmyk'", r"embedder\.colour"),
        ("[embedder\n", "line 1"),
        ("[embedder]\nsize = 32", r"takes \[1, 3, 32, 32\]"),
    ],
)
def test_a_mistake_in_models_toml_is_named(folder, text, message):
    (folder / "models.toml").write_text(text)
    with pytest.raises(ModelError, match=message):
        load_models(folder)


def test_models_toml_may_come_from_notepad(folder, builtin_models):
    text = (folder / "models.toml").read_text("utf-8")
    (folder / "models.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_models(folder).embedder.tag == builtin_models.embedder.tag


@pytest.mark.parametrize("gain", [1, 0.2])
def test_both_runtimes_agree_on_a_face(builtin_models, samples, gain):
    """One of them computes in bfloat16 where the processor can."""
    spec = builtin_models.embedder.spec
    grey = read_photo(samples / "people" / "ORL 5" / "1.jpg").grey(None, (spec.size, spec.size))
    batch = (np.round(grey * gain) - np.reshape(spec.mean, (1, 3, 1, 1))) * spec.scale
    a, b = (
        Network(WEIGHTS / "embedder.onnx", batch.shape, light=light)(batch)[0]
        for light in (False, True)
    )
    assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) > 0.998


def test_a_sound_file_that_openvino_cannot_compile_runs_in_onnx_runtime(folder, builtin_models):
    pytest.importorskip("openvino")
    model = onnx.load(folder / "embedder.onnx")
    (output,) = model.graph.output
    vector, output.name = output.name, "multiplied"
    model.graph.node.extend(
        [
            onnx.helper.make_node("Slice", [vector, "zero", "one", "one"], ["first"]),
            onnx.helper.make_node("Det", ["first"], ["determinant"]),
            onnx.helper.make_node("Abs", ["determinant"], ["factor"]),
            onnx.helper.make_node("Mul", [vector, "factor"], [output.name]),
        ]
    )
    for value, name in enumerate(("zero", "one")):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([value]), name))
    onnx.save(model, folder / "embedder.onnx")
    with pytest.raises(Exception, match="Det"):
        _compiled(model.SerializeToString(), b"", (1, 3, 96, 96))
    face = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    assert load_models(folder).embedder(face) @ builtin_models.embedder(face) > 0.99


@pytest.fixture
def only_a_detector(shared, tmp_path):
    return Path(shutil.copy(shared / "models" / "detector.onnx", tmp_path)).parent


def test_a_folder_with_only_a_detector(only_a_detector, builtin_models, shared):
    models = load_models(only_a_detector)
    assert models.yunet and models.embedder.tag == builtin_models.embedder.tag
    shutil.copy(shared / "models" / "liveness.onnx", only_a_detector)
    assert load_models(only_a_detector).liveness.path.parent == only_a_detector


@pytest.mark.slow
def test_a_folder_with_only_a_detector_names_people(only_a_detector, facetrail, samples):
    chosen = "--models", only_a_detector
    assert "with the built-in embedder" in facetrail("doctor", *chosen).stdout
    photos = sorted((samples / "people" / "ORL 5").iterdir())
    assert not facetrail("enroll", "--name", "Five", *photos[1:], *chosen).returncode
    assert "Five" in facetrail("identify", photos[0], *chosen).stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("arcface.onnx", "give arcface.onnx that name"), ("models.toml", "describes one")],
)
def test_the_builtin_embedder_does_not_stand_in_for_a_lost_one(only_a_detector, name, message):
    (only_a_detector / name).write_text("[embedder]\nsize = 128")
    with pytest.raises(ModelError, match=message):
        load_models(only_a_detector)


def test_a_missing_device_is_an_error_and_not_the_cpu():
    with pytest.raises(DeviceError, match="onnxruntime-directml"):
        load_models("builtin", Device.DIRECTML)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_an_error_and_not_the_cpu():
    with pytest.raises(DeviceError, match="could not start"):
        providers.provider_session(
            (WEIGHTS / "landmarks.onnx").read_bytes(), (1, 1, 48, 48), "DmlExecutionProvider"
        )
