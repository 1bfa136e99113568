"""A network of SFace's shape with random weights, to time where SFace cannot be downloaded.

It is MobileNetV1 on 112 × 112 with a first stride of 1, batch normalisation and PReLU, and a dense
layer from the last 7 × 7 × 1024 values to 128: 9.7 million parameters.
"""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTHS = 32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024


def write(path: Path) -> Path:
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
    layer(3, WIDTHS[0], 3)
    for inputs, width in itertools.pairwise(WIDTHS):
        layer(inputs, inputs, 3, 2 if width > inputs > WIDTHS[0] else 1, group=inputs)
        layer(inputs, width, 1)
    add("Flatten")
    add("Gemm", drawn(128, 7 * 7 * WIDTHS[-1]), np.zeros(128), transB=1)
    source = helper.make_tensor_value_info("data", TensorProto.FLOAT, [1, 3, 112, 112])
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [1, 128])
    graph = helper.make_graph(nodes, "sface_shape", [source], [result], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), path
    )
    return path
