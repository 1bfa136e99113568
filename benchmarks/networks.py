"""What an embedder costs: by runtime, in batches, and for eight callers that overlap."""

import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import sface_shape
from common import data_folder, print_markdown
from facetrail_models.runtime import Network

CROP = 3, 112, 112
BATCHES, CALLERS, ROUNDS = (1, 2, 4, 8), 8, 15


def crops(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0, 255, (count, *CROP)).astype(np.float32)


def milliseconds(path: Path) -> list[str]:
    """Of CPU for one crop: in ONNX Runtime, then in OpenVINO by batch. They are timed in turn."""
    ways = [(Network(path, (1, *CROP), light=True), crops(1))]
    ways += [(Network(path, (count, *CROP)), crops(count)) for count in BATCHES]

    def spent(network: Network, batch: np.ndarray) -> float:
        before = time.process_time()
        network(batch)
        return 1000 * (time.process_time() - before) / len(batch)

    rounds = [[spent(*way) for way in ways] for _ in range(ROUNDS)]
    return [f"{statistics.median(each):.1f}" for each in zip(*rounds, strict=True)]


def overlapping(path: Path, copies: bool) -> str:
    """The memory that the network adds to a new process, and the CPU time of a crop."""
    import openvino  # noqa: F401

    memory, batch = psutil.Process().memory_info().rss, crops(1)
    network = Network(path, batch.shape, parallel=copies)
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(network, [batch] * 2 * CALLERS))
        before = time.process_time()
        calls = len(list(pool.map(network, [batch] * ROUNDS * CALLERS)))
    spent = 1000 * (time.process_time() - before) / calls
    return f"{(psutil.Process().memory_info().rss - memory) / 1e6:.0f} MB, {spent:.1f} ms"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        paths = {
            "Test": data_folder() / "models" / "embedder.onnx",
            "SFace's shape": sface_shape.write(Path(scratch, "shaped.onnx")),
        }
        print_markdown(
            ["ms a crop", "ONNX Runtime", *(f"OpenVINO, batch of {count}" for count in BATCHES)],
            ([name, *milliseconds(path)] for name, path in paths.items()),
        )
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            print_markdown(
                [f"{CALLERS} callers", "Shared", "A copy each"],
                (
                    [name, *(pool.apply(overlapping, (path, copies)) for copies in (False, True))]
                    for name, path in paths.items()
                ),
            )


if __name__ == "__main__":
    main()
