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
from facetrail_models.sets import WEIGHTS

CROP, BUILTIN_CROP = (3, 112, 112), (3, 96, 96)
BATCHES, CALLERS, ROUNDS = (1, 2, 4, 8), 8, 15


def crops(path: Path, count: int) -> np.ndarray:
    shape = BUILTIN_CROP if path.parent == WEIGHTS else CROP
    return np.random.default_rng(0).uniform(0, 255, (count, *shape)).astype(np.float32)


def milliseconds(path: Path) -> list[str]:
    """Of CPU for one crop: in ONNX Runtime, then in OpenVINO by batch. They are timed in turn."""
    counts = (1,) if path.parent == WEIGHTS else BATCHES  # its graph takes one face
    batches = [crops(path, count) for count in counts]
    ways = [(Network(path, batches[0].shape, light=True), batches[0])]
    ways += [(Network(path, batch.shape), batch) for batch in batches]

    def spent(network: Network, batch: np.ndarray) -> float:
        before = time.process_time()
        network(batch)
        return 1000 * (time.process_time() - before) / len(batch)

    rounds = [[spent(*way) for way in ways] for _ in range(ROUNDS)]
    medians = [f"{statistics.median(each):.1f}" for each in zip(*rounds, strict=True)]
    return medians + ["–"] * (len(BATCHES) - len(counts))


def overlapping(path: Path, copies: bool) -> str:
    """The memory that the network adds to a new process, and the CPU time of a crop."""
    import openvino  # noqa: F401

    memory, batch = psutil.Process().memory_info().rss, crops(path, 1)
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
            "Built-in": WEIGHTS / "embedder.onnx",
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
