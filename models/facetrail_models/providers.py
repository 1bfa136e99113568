"""Runs ONNX files through ONNX Runtime's providers: the CPU, a GPU or a neural engine."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime

from facetrail_models.arrays import Floats
from facetrail_models.cache import cached
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError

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
    content: bytes, shape: Sequence[int], provider: str
) -> Callable[[Floats], Floats]:
    """Any number of threads may call it at once."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # shapes vary, and DirectML does not support it
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    model = cached(lambda: _reshaped(content, shape), hashlib.sha256(content).digest(), shape)
    session = onnxruntime.InferenceSession(bytes(model), options, [provider])
    # A provider that cannot start is replaced by the CPU with no more than a warning.
    if session.get_providers()[0] != provider:
        raise DeviceError(f"{provider} is installed but could not start; check its drivers")
    session.disable_fallback()
    source, result = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    # DirectML alone forbids calls that overlap.
    turn = threading.Lock() if provider.startswith("Dml") else contextlib.nullcontext()

    def run(batch: Floats) -> Floats:
        feed = {source: np.ascontiguousarray(batch, np.float32)}
        with turn:
            return np.asarray(session.run(result, feed)[0])

    return run


def _reshaped(content: bytes, shape: Sequence[int]) -> bytes:
    from facetrail_models.graphs import reshaped

    return reshaped(content, shape)
