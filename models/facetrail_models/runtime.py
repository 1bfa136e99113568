"""Runs ONNX files with whichever of two runtimes is faster for the job.

OpenVINO compiles for one shape and can use bfloat16, which makes it several times faster on heavy
work. ONNX Runtime takes any shape, and a light call costs half as much there once decoding has
pushed the network out of the processor's caches. Accelerators are reached through it too.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facetrail_models.arrays import Floats
from facetrail_models.devices import Device
from facetrail_models.errors import ModelError

Session: TypeAlias = Callable[[Floats], dict[str, Floats]]


class Network:
    """One ONNX file with one input. Any thread may call it.

    A call runs wholly on the calling thread: no worker threads spin, and callers that overlap
    each get a session of their own.

    A `light` network runs in ONNX Runtime, and -1 in its shape leaves that side free.
    """

    def __init__(
        self, path: Path, shape: Sequence[int], device: Device = Device.CPU, *, light: bool = False
    ) -> None:
        self._open: Callable[[], Session]
        if device == Device.CPU and not light:
            self._open = functools.partial(_openvino_session, path, shape)
        else:
            from facetrail_models.providers import provider_for, provider_session

            provider = provider_for(device)
            self._open = functools.partial(provider_session, path, shape, provider)
        self._lock = threading.Lock()
        self._idle = [self._open()]

    def __call__(self, batch: Floats) -> dict[str, Floats]:
        """Return the outputs by name, in the file's order."""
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


def has_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _openvino_session(path: Path, shape: Sequence[int]) -> Session:
    config = {
        "INFERENCE_NUM_THREADS": 1,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16() else "f32",
    }
    try:
        model = _core().read_model(path.read_bytes())
        # An output also answers to the names of the nodes that were folded into it.
        names = [node.friendly_name.removesuffix("/sink_port_0") for node in model.get_results()]
        model.reshape(list(shape))
        request = _core().compile_model(model, "CPU", config).create_infer_request()
        request.get_input_tensor().data[...] = 0
        request.infer()
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"{path} is damaged, or is not an ONNX model that takes {list(shape)}"
        ) from error
    source = request.get_input_tensor().data
    results = {name: request.get_output_tensor(i).data for i, name in enumerate(names)}

    def run(batch: Floats) -> dict[str, Floats]:
        np.copyto(source, batch, casting="unsafe")
        request.infer(share_outputs=True)
        return {name: result.copy() for name, result in results.items()}

    return run
