"""Writes a torch network as an ONNX file."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn


def export_onnx(
    network: nn.Module, shape: tuple[int, ...], path: Path, *, compact: bool = False
) -> None:
    """One file, for one input of this shape. A `compact` one still computes in 32 bits."""
    network = network.to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    # The exporter reports every torchvision operator that it could not register.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (torch.zeros(shape),),
            input_names=["input"],
            output_names=["output"],
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # Its notes hold stack traces, with the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    if compact:
        _narrow_weights(graph)
    onnx.save(model, path, format="protobuf")


def _narrow_weights(graph: onnx.GraphProto) -> None:
    """Store a convolution's weights in 16 bits, and a matrix in 8 with a scale for each row."""
    nodes = []
    for tensor in list(graph.initializer):
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.ndim not in (2, 4):
            continue
        stored, wide = f"{name}.stored", f"{name}.levels" if values.ndim == 2 else name
        nodes.append(helper.make_node("Cast", [stored], [wide], to=onnx.TensorProto.FLOAT))
        if values.ndim == 2:
            scales = np.abs(values).max(axis=1, keepdims=True).clip(1e-12) / 127
            graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
            nodes.append(helper.make_node("Mul", [wide, f"{name}.scales"], [name]))
            values = np.rint(values / scales).astype(np.int8)
        else:
            values = values.astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(values, stored))
    for node in reversed(nodes):
        graph.node.insert(0, node)
