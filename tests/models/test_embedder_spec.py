import shutil
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail_models.embedder import EmbedderSpec
from facetrail_models.errors import ModelError
from facetrail_models.sets import WEIGHTS, load_models

NUMBERS = st.floats(1e-9, 255)
TABLE = """[embedder]
size = 48
colour = "grey"
mean = 0.0
scale = 1.0
alignment = "five-points"
"""


@pytest.fixture
def load(tmp_path):
    """A small network for grey pictures, with one change to its `models.toml`."""

    def changed(old, new):
        assert old in TABLE
        shutil.copyfile(WEIGHTS / "landmarks.onnx", tmp_path / "embedder.onnx")
        (tmp_path / "models.toml").write_text(TABLE.replace(old, new))
        return load_models(tmp_path)

    return changed


@pytest.mark.parametrize(
    ("old", "new"), [("grey", "GREY"), ("grey", "gray"), ("colour", "color"), ("five", "Five")]
)
def test_other_spellings_give_the_same_embedder(load, old, new):
    assert load(old, new).embedder.tag == load(old, old).embedder.tag


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mean = 0.0", "mean = [1, 2, 3]", "one mean, not three"),
        ("mean = 0.0", "mean = nan", "mean.*finite"),
        ("scale = 1.0", "scale = inf", "scale.*finite"),
        ("mean = 0.0", 'color = "rgb"', "embedder.color"),
    ],
)
def test_values_that_would_spoil_every_vector_are_refused(load, old, new, message):
    with pytest.raises(ModelError, match=message):
        load(old, new)


@given(NUMBERS | st.tuples(NUMBERS, NUMBERS, NUMBERS), NUMBERS, st.none() | st.floats(-1, 1))
def test_a_written_table_reads_back(mean, scale, threshold):
    spec = EmbedderSpec(colour="bgr", mean=mean, scale=scale, threshold=threshold)
    assert EmbedderSpec(**tomllib.loads(spec.to_toml())["embedder"]) == spec
