"""Reads the weights in a `.caffemodel` file, which is a `NetParameter` of Caffe's `caffe.proto`."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch
from google.protobuf import descriptor_pb2, message, message_factory
from torch import nn

from facetrail_models.arrays import Floats
from facetrail_models.errors import ModelError

MAX_BYTES = 2**31 - 1  # Protocol Buffers' own limit; VGG-Face has 580 MB

# The fields that hold weights, all read as repeated. Packed floats are one string of bytes on the
# wire, so they are declared as bytes and reach NumPy without 100 million Python numbers.
_SCHEMA = {
    "Net": [("layers", 2, "OldLayer"), ("layer", 100, "Layer")],
    "OldLayer": [("name", 4, "string"), ("blobs", 6, "Blob")],
    "Layer": [("name", 1, "string"), ("blobs", 7, "Blob")],
    "Blob": [
        ("num", 1, "int32"),
        ("channels", 2, "int32"),
        ("height", 3, "int32"),
        ("width", 4, "int32"),
        ("data", 5, "bytes"),
        ("shape", 7, "Shape"),
        ("double_data", 8, "bytes"),
    ],
    "Shape": [("dim", 1, "int64")],
}


def load_caffe_weights(network: nn.Module, path: Path) -> None:
    """Fill each layer from the file's layer of the same name. Its other layers are left out."""
    layers = _read_layers(path)
    for name, layer in network.named_children():
        parameters = list(layer.parameters())
        if parameters and len(layers.get(name, ())) != len(parameters):
            raise ModelError(f"{path} has no weights for {name}; is it for another network?")
        for parameter, blob in zip(parameters, layers.get(name, ()), strict=False):
            shape, values = _contents(blob)
            if _squeezed(shape) != _squeezed(parameter.shape) or len(values) != parameter.numel():
                raise ModelError(
                    f"{path}: {name} has {len(values)} values of shape {shape}, not "
                    f"{list(parameter.shape)}; is it for another network?"
                )
            if not np.isfinite(values).all():
                raise ModelError(f"{path} is damaged: {name} holds values that are not numbers")
            with torch.no_grad():
                parameter.copy_(torch.tensor(values).reshape(parameter.shape))


def _read_layers(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is larger than a .caffemodel file can be (2 GB)")
        net = _net_class().FromString(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except message.DecodeError as error:
        raise ModelError(f"{path} is cut short, or is not a .caffemodel file") from error
    return {layer.name[-1]: layer.blobs for layer in (*net.layers, *net.layer) if layer.name}


def _contents(blob: Any) -> tuple[list[int], Floats]:
    old_shape = [*blob.num, *blob.channels, *blob.height, *blob.width]
    shape = list(blob.shape[-1].dim) if blob.shape else old_shape
    kind = np.dtype("<f8" if blob.double_data else "<f4")
    data = b"".join(blob.double_data or blob.data)
    return shape, np.frombuffer(data, kind, len(data) // kind.itemsize)


def _squeezed(shape: Any) -> list[int]:
    """Old files pad every shape to four sides with ones."""
    return [side for side in shape if side != 1]


@functools.cache
def _net_class() -> Any:
    field: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe_weights.proto", package="caffe")
    for name, fields in _SCHEMA.items():
        entry = file.message_type.add(name=name)
        for label, number, kind in fields:
            added = entry.field.add(name=label, number=number, label=field.LABEL_REPEATED)
            if kind in _SCHEMA:
                added.type, added.type_name = field.TYPE_MESSAGE, f".caffe.{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["caffe.Net"]
