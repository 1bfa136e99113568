"""Model folders with embedders that are made on the spot, each beside the test detector."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import cache_folder, data_folder

SFACE_WIDTHS = 32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024


def skewed() -> Path:
    """The test embedder behind a lopsided layer and a ReLU, as a classifier's hidden layer is.

    Its 256 values are never negative, few of them matter, and strangers' cosines are about 0.7.
    """
    random, model = np.random.default_rng(0), onnx.load(data_folder() / "models/embedder.onnx")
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
    return _saved(model, "skewed")


def untrained() -> Path:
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
    return _saved(model, "untrained", spec)


def sface_shape() -> Path:
    """A network of SFace's shape with random weights, to time where SFace cannot be downloaded.

    It is MobileNetV1 on 112 × 112 with a first stride of 1, batch normalisation and PReLU, and a
    dense layer from the last 7 × 7 × 1024 values to 128: 9.7 million parameters.
    """
    random, nodes, weights = np.random.default_rng(0), [], []

    def add(kind: str, *values: np.ndarray, **how: object) -> None:
        name = f"n{len(nodes)}"
        own = [numpy_helper.from_array(v.astype("f4"), f"{name}_{i}") for i, v in enumerate(values)]
        inputs = [nodes[-1].output[0] if nodes else "data", *(each.name for each in own)]
        nodes.append(helper.make_node(kind, inputs, [name], **how))
        weights.extend(own)

    def drawn(*shape: int) -> np.ndarray:
        return random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)

    def layer(inputs: int, width: int, side: int, stride: int = 1, group: int = 1) -> None:
        kernels = drawn(width, inputs // group, side, side)
        add("Conv", kernels, strides=[stride] * 2, pads=[side // 2] * 4, group=group)
        add("BatchNormalization", *random.uniform([0.9, 0, 0, 0.9], [1, 0.1, 0.1, 1], (width, 4)).T)
        add("PRelu", random.uniform(0, 0.3, (width, 1, 1)))

    add("Sub", np.array([127.5]))
    add("Mul", np.array([1 / 128]))
    layer(3, SFACE_WIDTHS[0], 3)
    for inputs, width in itertools.pairwise(SFACE_WIDTHS):
        layer(inputs, inputs, 3, 2 if width > inputs > SFACE_WIDTHS[0] else 1, group=inputs)
        layer(inputs, width, 1)
    add("Flatten")
    add("Gemm", drawn(128, 7 * 7 * SFACE_WIDTHS[-1]), np.zeros(128), transB=1)
    ends = [_floats("data", [1, 3, 112, 112])], [_floats(nodes[-1].output[0], [1, 128])]
    graph = helper.make_graph(nodes, "sface_shape", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    return _saved(model, "sface_shape")


def _tensors(arrays: dict[str, np.ndarray]) -> list[onnx.TensorProto]:
    return [numpy_helper.from_array(a.astype(np.float32), name) for name, a in arrays.items()]


def _floats(name: str, shape: list[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _saved(model: onnx.ModelProto, name: str, spec: str = "") -> Path:
    (folder := cache_folder() / name).mkdir(exist_ok=True)
    onnx.save(model, folder / "embedder.onnx")
    shutil.copyfile(data_folder() / "models/detector.onnx", folder / "detector.onnx")
    (folder / "models.toml").write_text(f"[embedder]\n{spec}")
    return folder


def model_folder(choice: str) -> str:
    """`test`, the name of one of these embedders, or what `--models` takes."""
    made = {make.__name__: make for make in (skewed, untrained, sface_shape)}
    if choice in made:
        return str(made[choice]())
    return str(data_folder() / "models") if choice == "test" else choice
