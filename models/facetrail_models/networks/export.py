"""Writes a torch network as an ONNX file."""

import logging
import warnings
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

LARGE = 20_000  # weights; rounding a smaller layer saves little, and moves the output as much


def export_onnx(
    network: nn.Module, shape: tuple[int, ...], path: Path, *, bits: Literal[8, 16, 32] = 32
) -> None:
    """One file, for one input of this shape. It computes in 32 bits, however it is stored."""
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
    if bits < 32:
        _narrow_weights(graph, bits)
    onnx.save(model, path, format="protobuf")


def _narrow_weights(graph: onnx.GraphProto, bits: int) -> None:
    """Only a large matrix or 1 × 1 convolution gets 8 bits, with a scale for each row."""
    nodes = []
    for tensor in list(graph.initializer):
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.ndim not in (2, 4):
            continue
        coarse = bits == 8 and values.size >= LARGE and values.shape[2:] in ((), (1, 1))
        stored, wide = f"{name}.stored", f"{name}.levels" if coarse else name
        nodes.append(helper.make_node("Cast", [stored], [wide], to=onnx.TensorProto.FLOAT))
        if coarse:
            scales = np.abs(values).max(axis=1, keepdims=True).clip(1e-12) / 127
            graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
            nodes.append(helper.make_node("Mul", [wide, f"{name}.scales"], [name]))
            values = np.rint(values / scales).astype(np.int8)
        else:
            values = values.astype(np.float16)
        tensor.CopyFrom(numpy_helper.from_array(values, stored))
    for node in reversed(nodes):
        graph.node.insert(0, node)
