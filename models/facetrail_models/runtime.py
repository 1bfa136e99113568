"""Runs ONNX files with whichever of two runtimes is faster for the job.

OpenVINO compiles for one shape and can use bfloat16, which makes it several times faster on heavy
work. ONNX Runtime takes any shape, and a light call costs half as much there once decoding has
pushed the network out of the processor's caches. Accelerators are reached through it too, and
it does all the work on platforms where OpenVINO is not installed.
"""

import functools
import importlib.util
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facetrail_models.arrays import Floats
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError

Session: TypeAlias = Callable[[Floats], Floats]


class Network:
    """One ONNX file with one input, of whose outputs the first counts. Any thread may call it.

    A call runs wholly on the calling thread: no worker threads spin, and callers that overlap
    each get a session of their own.

    A `light` network runs in ONNX Runtime, and -1 in its shape leaves that side free. `content`
    stands in for the file's own.
    """

    def __init__(
        self,
        path: Path,
        shape: Sequence[int],
        device: Device = Device.CPU,
        *,
        light: bool = False,
        content: bytes | None = None,
    ) -> None:
        self._open: Callable[[], Session]
        if device == Device.CPU and not light and has_openvino():
            self._open = functools.partial(_openvino_session, path, shape, content)
        else:
            from facetrail_models.providers import provider_for, provider_session

            provider = provider_for(device)
            self._open = functools.partial(provider_session, path, shape, provider, content)
        self._lock = threading.Lock()
        self._idle = [self._open()]

    def __call__(self, batch: Floats) -> Floats:
        with self._lock:
            session = self._idle.pop() if self._idle else None
        session = session or self._open()
        try:
            return session(batch)
        finally:
            with self._lock:
                self._idle.append(session)


@functools.cache
def _core() -> Any:
    import openvino

    return openvino.Core()


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


@functools.cache
def has_bfloat16() -> bool:
    return has_openvino() and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _openvino_session(path: Path, shape: Sequence[int], content: bytes | None) -> Session:
    config = {
        "INFERENCE_NUM_THREADS": 1,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16() else "f32",
    }
    try:
        model = _core().read_model(content or path.read_bytes())
        model.reshape(list(shape))
        request = _core().compile_model(model, "CPU", config).create_infer_request()
        request.get_input_tensor().data[...] = 0
        request.infer()
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged, or is not an ONNX model that takes {list(shape)}"
        ) from error
    source, result = request.get_input_tensor().data, request.get_output_tensor(0).data

    def run(batch: Floats) -> Floats:
        np.copyto(source, batch, casting="unsafe")
        request.infer(share_outputs=True)
        return np.array(result)

    return run
