"""Runs ONNX files with whichever of two runtimes is faster for the job.

OpenVINO compiles for one shape and can use bfloat16, which makes it several times faster on heavy
work. ONNX Runtime takes any shape, and a light call costs half as much there once decoding has
pushed the network out of the processor's caches. Accelerators are reached through it too, and
it does all the work on platforms where OpenVINO is not installed, and for a network that OpenVINO
cannot run.
"""

import collections
import functools
import hashlib
import importlib.util
import logging
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facetrail_models.arrays import Floats
from facetrail_models.cache import cached
from facetrail_models.devices import Device
from facetrail_models.errors import DeviceError, ModelError

log = logging.getLogger(__name__)

ONEDNN_CAP, OPENVINO_CAP = "ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA"  # on the instructions used

Session: TypeAlias = Callable[[Floats], Floats]


class Network:
    """One ONNX file with one input, of whose outputs the first counts. Any thread may call it.

    A call runs wholly on the calling thread, so no worker threads spin. All callers share one
    compiled network. In ONNX Runtime they run side by side. OpenVINO can do that only on threads
    of its own, so there they take turns or, if it is `parallel`, each get a copy. That is for a
    network whose weights are small beside the values that any running call needs.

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
        parallel: bool = False,
        content: bytes | None = None,
    ) -> None:
        self._run: Session
        # The runtimes' and protobuf's errors share no base class below Exception.
        try:
            content = content or path.read_bytes()
            self.digest = hashlib.sha256(content)
            heavy = device == Device.CPU and not light and has_openvino()
            if heavy and (run := _in_openvino(content, self.digest.digest(), shape, parallel)):
                self._run = run
            else:
                from facetrail_models.providers import provider_for, provider_session

                self._run = provider_session(content, shape, provider_for(device))
                if -1 not in shape:  # a wrong shape shows only in use
                    self._run(np.zeros(shape, np.float32))
        except (DeviceError, ImportError):
            raise
        except Exception as error:
            raise ModelError(
                f"{path} is damaged, or is not an ONNX model that takes {list(shape)}"
            ) from error

    def __call__(self, batch: Floats) -> Floats:
        return self._run(batch)


@functools.cache
def _core() -> Any:
    import openvino

    # OpenVINO reads only its own cap, and then asks oneDNN for kernels that oneDNN's cap forbids.
    if cap := os.getenv(ONEDNN_CAP):
        os.environ.setdefault(OPENVINO_CAP, cap)
    return openvino.Core()


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


@functools.cache
def has_bfloat16() -> bool:
    return has_openvino() and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _config() -> dict[str, object]:
    return {
        "INFERENCE_NUM_THREADS": 1,
        "NUM_STREAMS": 1,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16() else "f32",
    }


def _in_openvino(
    content: bytes, digest: bytes, shape: Sequence[int], parallel: bool
) -> Session | None:
    """None if it fails, which says nothing of the file: OpenVINO lacks some of ONNX's operators."""
    try:
        model = _compiled(content, digest, shape)
        run = _copies(model) if parallel else _openvino_session(model)
        run(np.zeros(shape, np.float32))  # some kernels are made only when they are first needed
    except RuntimeError as error:
        log.info("ONNX Runtime is tried for a network that OpenVINO cannot run: %s", error)
        return None
    return run


def _compiled(content: bytes, digest: bytes, shape: Sequence[int]) -> memoryview:
    """The network as OpenVINO exports it, which loads in a third of the time of compiling."""
    import openvino

    def compile_() -> bytes:
        model = _core().read_model(content)
        model.reshape(list(shape))
        return bytes(_core().compile_model(model, "CPU", _config()).export_model().getvalue())

    name = _core().get_property("CPU", "FULL_DEVICE_NAME")
    processor = name, os.getenv(ONEDNN_CAP), os.getenv(OPENVINO_CAP)
    return cached(compile_, digest, shape, openvino.get_version(), processor, _config())


def _openvino_session(model: memoryview) -> Session:
    request = _core().import_model(bytes(model), "CPU", _config()).create_infer_request()
    source, turn = request.get_input_tensor().data, threading.Lock()

    def run(batch: Floats) -> Floats:
        with turn:
            np.copyto(source, batch, casting="unsafe")
            return np.array(request.infer(share_outputs=True)[0])

    return run


def _copies(model: memoryview) -> Session:
    idle = collections.deque([_openvino_session(model)])

    def run(batch: Floats) -> Floats:
        try:
            session = idle.pop()
        except IndexError:
            session = _openvino_session(model)
        try:
            return session(batch)
        finally:
            idle.append(session)

    return run
