"""Runs ONNX files on a GPU or neural engine, through ONNX Runtime's providers."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from facetrail_models.arrays import Floats
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError, ModelError

_PROVIDERS = {
    Device.CUDA: ("CUDAExecutionProvider", "onnxruntime-gpu"),
    Device.COREML: ("CoreMLExecutionProvider", "onnxruntime"),
    Device.DIRECTML: ("DmlExecutionProvider", "onnxruntime-directml"),
}


def provider_for(device: Device) -> str:
    provider, package = _PROVIDERS[device]
    if find_spec("onnx") and find_spec("onnxruntime"):
        import onnxruntime

        if provider in onnxruntime.get_available_providers():
            return provider
    raise DeviceError(
        f"the device '{device}' is not available: it needs the packages onnx and {package}, "
        f"on a system where ONNX Runtime has {provider}"
    )


def provider_session(
    path: Path, shape: Sequence[int], provider: str
) -> Callable[[Floats], dict[str, Floats]]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # DirectML does not support it
    options.log_severity_level = 3
    # ONNX Runtime's and protobuf's errors share no base class below Exception.
    try:
        session = onnxruntime.InferenceSession(_reshaped(path, shape), options, [provider])
    except Exception as error:
        raise ModelError(
            f"{path} is damaged, or is not an ONNX model that takes {list(shape)}"
        ) from error
    # A provider that cannot start is replaced by the CPU with no more than a warning.
    if session.get_providers()[0] != provider:
        raise DeviceError(f"{provider} is installed but could not start; check its drivers")
    session.disable_fallback()
    source = session.get_inputs()[0].name
    names = [output.name for output in session.get_outputs()]

    def run(batch: Floats) -> dict[str, Floats]:
        values = np.ascontiguousarray(np.broadcast_to(batch, shape), np.float32)
        return dict(zip(names, session.run(names, {source: values}), strict=True))

    return run


def _reshaped(path: Path, shape: Sequence[int]) -> bytes:
    """The model with this input shape, and with all other shapes left to be inferred."""
    import onnx

    model = onnx.load(path)
    weights = {weight.name for weight in model.graph.initializer}
    source = next(value for value in model.graph.input if value.name not in weights)
    for dimension, size in zip(source.type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = size
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())
