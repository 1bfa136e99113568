"""What is installed on each platform, and that the product works with no more than that."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from facetrail.media.photos import read_photo
from facetrail_models.sets import load_models

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize(
    ("system", "machine", "openvino", "newest_onnxruntime"),
    [
        ("linux", "x86_64", True, "1.32.0"),
        ("linux", "aarch64", False, "1.32.0"),
        ("win32", "AMD64", True, "1.32.0"),
        ("win32", "ARM64", False, "1.32.0"),
        ("darwin", "arm64", True, "1.32.0"),
        ("darwin", "x86_64", False, "1.23.2"),
    ],
)
def test_no_platform_needs_a_runtime_that_has_no_wheel(
    system, machine, openvino, newest_onnxruntime
):
    platform = {"sys_platform": system, "platform_machine": machine}
    needed = [
        one
        for one in map(Requirement, PROJECT["dependencies"])
        if one.marker is None or one.marker.evaluate(platform)
    ]
    assert any(one.name == "openvino" for one in needed) == openvino
    assert {newest_onnxruntime in one.specifier for one in needed if one.name == "onnxruntime"} == {
        True
    }


def test_every_dependency_has_a_lower_bound():
    extras = PROJECT["optional-dependencies"].values()
    lines = [line for group in (PROJECT["dependencies"], *extras) for line in group]
    assert not [line for line in lines if ">=" not in str(Requirement(line).specifier)]


def test_embeddings_are_the_same_without_openvino(shared, cnn_models, samples, monkeypatch):
    """So a store moves between platforms with its embeddings."""
    monkeypatch.setitem(sys.modules, "openvino", None)
    plain = load_models(shared / "models").embedder
    face = read_photo(samples / "people" / "ORL 5" / "1.jpg").bgr(None, (112, 112))
    assert plain.tag == cnn_models.embedder.tag
    assert np.dot(plain(face), cnn_models.embedder(face)) > 0.998


@pytest.mark.slow
def test_the_demo_names_its_people_without_openvino(shared, tmp_path):
    script = "import sys; sys.modules['openvino'] = None; import facetrail.cli.main as m; m.main()"
    command = [sys.executable, "-c", script, "demo", "--models", shared / "models"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Grace Hopper" in done.stdout.split("\n\n")[1]
