"""Our scores against TrackEval's, each reading the same files from the start."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facetrail.core.geometry import Box
from facetrail.core.results import FaceState, TrackedFace
from facetrail.evaluation.scorer import Scorer
from facetrail.evaluation.tracking import TrackingScores
from facetrail.evaluation.truth import read_truth

trackeval = pytest.importorskip("trackeval", reason="needs `pip install --no-deps trackeval`")
QUIET = {"PRINT_CONFIG": False}
METRICS = [
    trackeval.metrics.HOTA(),
    trackeval.metrics.CLEAR(dict(QUIET)),
    trackeval.metrics.Identity(dict(QUIET)),
]


def crowd(rng, people, frames):
    """Truth rows for faces that wander over each other, leave, return and are ignored."""
    rows = []
    for person in range(1, people + 1):
        start = np.r_[rng.uniform(0, 80, 2), rng.uniform(20, 50, 2)]
        boxes = start + np.cumsum(rng.normal(0, (4, 4, 0.2, 0.2), (frames, 4)), axis=0)
        for frame, box in enumerate(boxes, 1):
            flag, kind = [(1, 1), (0, 1), (0, 8), (1, 7), (1, 3)][max(0, rng.integers(-15, 5))]
            if frame == person == 1:
                rows.append([1, 1, *box, 1, 1, 1])
            elif rng.random() < 0.85:
                rows.append([frame, person, *box, flag, kind, 1])
    return np.array(rows)


def flawed_tracks(rng, truth, slip, loss):
    """A tracker that jitters, drops boxes, invents some, takes new ids and trades them."""
    ids = {person: int(person) for person in truth[:, 1]}
    fresh = iter(range(1000, 10**6))
    rows = {}
    for frame, person, *box in truth[truth[:, 0].argsort(kind="stable"), :6]:
        if rng.random() < 0.02:
            ids[person] = next(fresh)
        if rng.random() < 0.02:
            other = rng.choice(list(ids))
            ids[person], ids[other] = ids[other], ids[person]
        for track, chance in (ids[person], 1 - loss), (500 + ids[person] % 3, 0.08):
            if rng.random() < chance:
                moved = np.abs(box + rng.normal(0, slip * box[2], 4))
                rows[frame, track] = [frame, track, *moved, 1, -1, -1, -1]
    return np.array(list(rows.values())).reshape(-1, 10)


def both(truth, tracks):
    length = int(truth[:, 0].max())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "ours/data").mkdir(parents=True)
        np.savetxt(folder / "gt.txt", truth, "%.17g", ",")
        np.savetxt(folder / "ours/data/clip.txt", tracks, "%.17g", ",")
        dataset = trackeval.datasets.MotChallenge2DBox(
            QUIET
            | {"GT_FOLDER": name, "TRACKERS_FOLDER": name, "TRACKERS_TO_EVAL": ["ours"]}
            | {"SEQ_INFO": {"clip": length}, "SKIP_SPLIT_FOL": True}
            | {"GT_LOC_FORMAT": "{gt_folder}/gt.txt"}
        )
        raw = dataset.get_raw_seq_data("ours", "clip")
        data = dataset.get_preprocessed_seq_data(raw, "pedestrian")
        scorer = Scorer(read_truth(folder / "gt.txt"))
    faces = defaultdict(list)
    for frame, track, *box in (tracks[:, :6] - (0, 0, 1, 1, 0, 0)).tolist():
        faces[frame].append(TrackedFace(int(track), Box(*box), FaceState.DETECTED))
    for frame in range(1, length + 1):
        scorer.add_faces(frame, frame / 30, faces[frame])
    return scorer.scores().tracking, [metric.eval_sequence(data) for metric in METRICS]


def assert_equal(ours, theirs):
    hota, clear, identity = theirs
    assert (ours.switches, ours.fragmentations) == (clear["IDSW"], clear["Frag"])
    assert (ours.hota, ours.idf1, ours.mota, ours.recall, ours.precision) == pytest.approx(
        (hota["HOTA"].mean(), identity["IDF1"], clear["MOTA"], clear["CLR_Re"], clear["CLR_Pr"]),
        abs=1e-12,
    )


@given(
    seed=st.integers(0, 2**32),
    people=st.integers(1, 8),
    frames=st.integers(1, 60),
    slip=st.sampled_from([0, 0.03, 0.1, 0.3]),
    loss=st.sampled_from([0, 0.1, 0.6, 1]),
)
def test_random_crowds(seed, people, frames, slip, loss):
    rng = np.random.default_rng(seed)
    truth = crowd(rng, people, frames)
    assert_equal(*both(truth, flawed_tracks(rng, truth, slip, loss)))


def test_overlaps_of_exactly_one_half_and_ties():
    truth = np.array([[f, i, 0, 0, 20, 20, 1, 1, 1] for f in range(1, 9) for i in (1, 2)])
    tracks = np.array(
        [[f, i + f // 3, 0, 0, 10, 20, 1, -1, -1, -1] for f in range(1, 9) for i in (1, 2, 3)]
    )
    ours, theirs = both(truth, tracks)
    assert ours.recall == 1
    assert_equal(ours, theirs)


def test_clips_add_up_as_in_trackeval():
    rng = np.random.default_rng(1)
    crowds = [crowd(rng, people, 40) for people in (1, 3, 6)]
    clips = [both(truth, flawed_tracks(rng, truth, 0.08, 0.1)) for truth in crowds]
    combined = [
        metric.combine_sequences({n: theirs[index] for n, (_, theirs) in enumerate(clips)})
        for index, metric in enumerate(METRICS)
    ]
    assert_equal(TrackingScores.total([ours for ours, _ in clips]), combined)


@pytest.mark.parametrize("clip", ["chokepoint", "girl"])
@pytest.mark.slow
def test_real_truth(shared, clip):
    files = sorted((shared / "video" / clip).glob("gt*.txt"))
    truth = np.vstack([np.loadtxt(path, delimiter=",") for path in files])
    ours, theirs = both(truth, flawed_tracks(np.random.default_rng(2), truth, 0.08, 0.05))
    assert ours.switches > 0 and 0 < ours.idf1 < 1
    assert_equal(ours, theirs)
