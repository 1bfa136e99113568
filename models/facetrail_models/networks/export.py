"""Writes a torch network as an ONNX file."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn


def export_onnx(network: nn.Module, shape: tuple[int, ...], path: Path) -> None:
    """One file, for one input of this shape."""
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
    onnx.save(model, path, format="protobuf")
