"""Two embedders that are deliberately unlike the real ones, for calibration to cope with."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def skewed(models: Path, folder: Path) -> Path:
    """The test embedder behind a lopsided layer and a ReLU, as a classifier's hidden layer is.

    Its 256 values are never negative, few of them matter, and strangers' cosines are about 0.7.
    """
    random, model = np.random.default_rng(0), onnx.load(models / "embedder.onnx")
    turn = np.linalg.qr(random.normal(size=(128, 128)))[0] / np.arange(1, 129) ** 0.5
    constants = {"mix": turn @ random.normal(size=(128, 256)), "bias": random.normal(0, 0.3, 256)}
    model.graph.initializer.extend(_tensors(constants))
    model.graph.node.extend(
        [
            helper.make_node("Flatten", [model.graph.output.pop().name], ["flat"]),
            helper.make_node("LpNormalization", ["flat"], ["unit"]),
            helper.make_node("Gemm", ["unit", "mix", "bias"], ["mixed"]),
            helper.make_node("Relu", ["mixed"], ["skewed"]),
        ]
    )
    model.graph.output.append(_floats("skewed", [1, 256]))
    return _saved(model, "", models, folder)


def untrained(models: Path, folder: Path) -> Path:
    """Random filters on a wide crop: it sees light and background, and little of the person."""
    filters = np.random.default_rng(0).normal(size=(16, 3, 5, 5))
    nodes = [
        helper.make_node("Conv", ["face", "filters"], ["edges"], pads=[2] * 4),
        helper.make_node("Relu", ["edges"], ["positive"]),
        helper.make_node(
            "AveragePool", ["positive"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]
        ),
    ]
    ends = [_floats("face", [1, 3, 48, 48])], [_floats("cells", [1, 16, 6, 6])]
    graph = helper.make_graph(nodes, "untrained", *ends, _tensors({"filters": filters}))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    spec = 'size = 48\ncolour = "bgr"\nmean = 128\nalignment = "eyes"\nmargin = 0.1\n'
    return _saved(model, spec, models, folder)


def _tensors(arrays: dict[str, np.ndarray]) -> list[onnx.TensorProto]:
    return [numpy_helper.from_array(a.astype(np.float32), name) for name, a in arrays.items()]


def _floats(name: str, shape: list[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _saved(model: onnx.ModelProto, spec: str, models: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "embedder.onnx")
    shutil.copyfile(models / "detector.onnx", folder / "detector.onnx")
    (folder / "models.toml").write_text(f"[embedder]\n{spec}")
    return folder
