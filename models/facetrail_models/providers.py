"""Runs ONNX files through ONNX Runtime's providers: the CPU, a GPU or a neural engine."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from facetrail_models.arrays import Floats
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError, ModelError

_PROVIDERS = {
    Device.CPU: ("CPUExecutionProvider", "onnxruntime"),
    Device.CUDA: ("CUDAExecutionProvider", "onnxruntime-gpu"),
    Device.COREML: ("CoreMLExecutionProvider", "onnxruntime"),
    Device.DIRECTML: ("DmlExecutionProvider", "onnxruntime-directml"),
}


def provider_for(device: Device) -> str:
    provider, package = _PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise DeviceError(
            f"the device '{device}' is not available: it needs the package {package}, "
            f"on a system where that has {provider}"
        )
    return provider


def provider_session(
    path: Path, shape: Sequence[int], provider: str, content: bytes | None = None
) -> Callable[[Floats], Floats]:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # shapes vary, and DirectML does not support it
    options.log_severity_level = 3
    # ONNX Runtime's and protobuf's errors share no base class below Exception.
    try:
        model = _reshaped(content or path.read_bytes(), shape)
        session = onnxruntime.InferenceSession(model, options, [provider])
    except Exception as error:
        raise ModelError(
            f"{path} is damaged, or is not an ONNX model that takes {list(shape)}"
        ) from error
    # A provider that cannot start is replaced by the CPU with no more than a warning.
    if session.get_providers()[0] != provider:
        raise DeviceError(f"{provider} is installed but could not start; check its drivers")
    session.disable_fallback()
    source, result = session.get_inputs()[0].name, [session.get_outputs()[0].name]

    def run(batch: Floats) -> Floats:
        return np.asarray(session.run(result, {source: np.ascontiguousarray(batch, np.float32)})[0])

    return run


def _reshaped(content: bytes, shape: Sequence[int]) -> bytes:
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
