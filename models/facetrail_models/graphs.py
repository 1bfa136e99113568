"""Rewrites ONNX graphs. Import it only to fill the cache: `onnx` takes most of a second to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

HEADS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
"""The columns of YuNet's one output, which has a row per cell, stride by stride."""

_WIDTH = sum(HEADS.values())
_SCORES = np.arange(_WIDTH) < 2
_RESHAPING = ("Sigmoid", "Reshape", "Transpose")


def reshaped(content: bytes, shape: Sequence[int]) -> bytes:
    """The model with this input shape, and with all other shapes left to be inferred."""
    model = onnx.load_from_string(content)
    weights = {weight.name for weight in model.graph.initializer}
    source = next(value for value in model.graph.input if value.name not in weights)
    for dimension, size in zip(source.type.tensor_type.shape.dim, shape, strict=True):
        dimension.Clear()
        if size > 0:
            dimension.dim_value = size
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    # Weights that are listed as inputs count as variable, which keeps layers from being fused.
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())


def streamlined_yunet(content: bytes, strides: Sequence[int]) -> bytes:
    """YuNet with one output, which gives the same numbers in fewer, wider steps.

    The file ends in twelve heads of 1 to 10 channels. Each runs as five layers too narrow for the
    processor's vectors, which is a third of the cost of a small call. A variant with other heads,
    such as an 8-bit one, keeps them.
    """
    model = onnx.load_from_string(content)
    graph = model.graph
    makers = {output: node for node in graph.node for output in node.output}
    weights = {weight.name: weight for weight in graph.initializer}
    heads = {
        stride: [_head(f"{kind}_{stride}", makers, weights) for kind in HEADS] for stride in strides
    }

    def add(kind: str, *inputs: str | np.ndarray, **how: Any) -> str:
        name, names = f"facetrail_{len(graph.node)}", []
        for place, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{name}_{place}")
            if not isinstance(value, str):
                graph.initializer.append(numpy_helper.from_array(value, names[-1]))
        graph.node.append(helper.make_node(kind, names, [name], **how))
        return name

    def stacked(layers: Sequence[NodeProto]) -> list[np.ndarray]:
        return [
            np.concatenate([numpy_helper.to_array(weights[layer.input[part]]) for layer in layers])
            for part in (1, 2)
        ]

    if all(map(_can_merge, heads.values())):
        parts = []
        for layers in heads.values():
            mixing, smoothing = zip(*layers, strict=True)
            part = add("Conv", mixing[0].input[0], *stacked(mixing))
            part = add("Conv", part, *stacked(smoothing), group=_WIDTH, pads=[1] * 4)
            part = add("Transpose", part, perm=[0, 2, 3, 1])
            parts.append(add("Reshape", part, np.array([1, -1, _WIDTH], np.int64)))
        logits = add("Concat", *parts, axis=1)
        output = add("Where", _SCORES, add("Sigmoid", logits), logits)
    else:
        parts = [add("Concat", *(f"{kind}_{s}" for kind in HEADS), axis=2) for s in strides]
        output = add("Concat", *parts, axis=1)
    _keep_only(graph, output)
    return bytes(model.SerializeToString())


def _head(
    output: str, makers: dict[str, NodeProto], weights: dict[str, TensorProto]
) -> list[NodeProto]:
    """A 1 × 1 and a depthwise 3 × 3 convolution, in that order; nothing if the head is other."""
    node = makers[output]
    while node.op_type in _RESHAPING:
        node = makers[node.input[0]]
    layers = [makers.get(node.input[0], node), node]
    if not all(
        layer.op_type == "Conv" and len(set(layer.input[1:]) & set(weights)) == 2
        for layer in layers
    ):
        return []
    mixing, smoothing = (weights[layer.input[1]].dims for layer in layers)
    return layers if (mixing[2:], smoothing[1:]) == ([1, 1], [1, 3, 3]) else []


def _can_merge(heads: Sequence[Sequence[NodeProto]]) -> bool:
    return all(heads) and len({layers[0].input[0] for layers in heads}) == 1


def _keep_only(graph: onnx.GraphProto, output: str) -> None:
    """ONNX Runtime would still run the nodes that no output depends on."""
    needed = {output}
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            del graph.node[index]
        else:
            needed.update(node.input)
    del graph.output[:], graph.value_info[:]
    graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
