"""Networks are shared among threads, and come from a cache that is never stale or damaged."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import platformdirs
import pytest

from facetrail_models import cache
from facetrail_models.runtime import Network
from facetrail_models.sets import WEIGHTS

SHAPE = 1, 1, 48, 48
BATCHES = np.random.default_rng(0).uniform(0, 255, (64, *SHAPE)).astype(np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return platformdirs.user_cache_path("facetrail") / "networks"


@pytest.mark.parametrize("how", [{}, {"light": True}, {"parallel": True}])
def test_callers_that_overlap_each_get_their_own_answer(how):
    network = Network(WEIGHTS / "landmarks.onnx", SHAPE, **how)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(network, BATCHES)), list(map(network, BATCHES)))


def test_a_thing_is_made_once_for_the_same_inputs(folder):
    assert cache.cached(lambda: b"first", 1) == b"first"
    assert cache.cached(lambda: b"again", 1) == b"first"
    assert cache.cached(lambda: b"other", 2) == b"other"


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: bytes(len(b)), lambda b: b"F" + b[1:]],
    ids=["empty", "cut", "zeros", "flipped"],
)
def test_a_damaged_file_is_made_again(folder, damage):
    cache.cached(lambda: b"first")
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cache.cached(lambda: b"again") == b"again"
    assert cache.cached(lambda: b"third") == b"again"


def test_a_cache_that_cannot_be_written_stops_nothing(folder):
    folder.parent.mkdir(parents=True)
    folder.touch()
    assert cache.cached(lambda: b"first") == b"first"


def test_writers_that_overlap_leave_few_files_and_only_whole_ones(folder):
    def read(number):
        content = bytes([number % 40]) * 50_000
        return cache.cached(lambda: content, number % 40) == content

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(read, sorted(range(160), key=lambda number: number % 40)))
    cache.cached(lambda: b"last")
    assert len(list(folder.iterdir())) == cache.KEPT


@pytest.mark.parametrize("light", [False, True])
def test_a_model_that_is_replaced_in_its_place_is_not_taken_from_the_cache(tmp_path, light):
    path = shutil.copy(WEIGHTS / "landmarks.onnx", tmp_path / "model.onnx")
    before = Network(path, SHAPE, light=light)(BATCHES[0])
    content = bytearray(path.read_bytes())
    place = len(content) * 2 // 3  # among the weights of the largest layer
    content[place : place + 4000] = bytes(4000)
    path.write_bytes(content)
    assert not np.array_equal(Network(path, SHAPE, light=light)(BATCHES[0]), before)


@pytest.mark.slow
def test_identify_loads_no_library_that_it_can_do_without(facetrail, shared, samples, monkeypatch):
    """These took most of its time."""
    command = "identify", samples / "people/Grace Hopper/1.jpg", "--models", shared / "models"
    first = facetrail(*command)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    second = facetrail(*command)
    assert "unknown" in first.stdout
    assert second.stdout == first.stdout
    loaded = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"onnx", "av", "scipy", "sklearn", "openvino_telemetry"}
