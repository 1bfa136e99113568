"""Tracking scores on the clips with truth, and with --peers those of every-frame trackers."""

import argparse
import statistics
import tempfile
from pathlib import Path

from common import data_folder, enrol_six, print_markdown, video_of
from facetrail import Gallery, Recogniser, Settings
from facetrail.cli.options import open_models
from facetrail.evaluation.tracking import TrackingScores
from peers import run_peer, score_mot
from variations import CLIPS, OTB, score

STARTS = 6  # runs of each clip, which start 0 to 5 frames in
PARTS = {
    "all": Settings(),
    "no flow": Settings(flow=False),
    "no Kalman filter": Settings(kalman=False),
    "neither": Settings(flow=False, kalman=False),
    "N = 1": Settings(detect_every=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true", help="also ByteTrack and OC-SORT")
    parser.add_argument("--parts", action="store_true", help="also with each part turned off")
    arguments = parser.parse_args()
    data, plain = data_folder(), ("chokepoint", *OTB)
    headings = ["IDF1", "HOTA", "MOTA", "Recall", "Precision", "Id switches", "IDF1, range"]
    with tempfile.TemporaryDirectory() as scratch:
        for label, models in ("Test models", str(data / "models")), ("Built-in set", "builtin"):
            home = Path(enrol_six(Path(scratch, label), models))
            with Gallery(home) as gallery, Recogniser(open_models(models, 1), gallery) as ours:
                clips = (*plain, *CLIPS[4:6]) if models == "builtin" else CLIPS
                rows = (
                    [clip, *_cells([score(data, clip, ours, skip=n) for n in range(STARTS)])]
                    for clip in clips
                )
                print_markdown([label, *headings], rows)
                if arguments.parts and models != "builtin":
                    rows = (
                        [part, *(_brief(score(data, clip, ours, settings)) for clip in plain)]
                        for part, settings in PARTS.items()
                    )
                    print_markdown(["IDF1 (id switches)", *plain], rows)
        if arguments.peers:
            rows = (
                [peer, *(_brief(_peer(peer, clip, Path(scratch, "mot.txt"))) for clip in plain)]
                for peer in ("bytetrack", "ocsort")
            )
            print_markdown(["IDF1 (id switches)", *plain], rows)


def _peer(peer: str, clip: str, mot: Path) -> TrackingScores:
    run = run_peer(peer, video_of(clip), data_folder() / "models" / "detector.onnx", mot)
    return score_mot(mot, video_of(clip).with_name("gt.txt"), run.frames)


def _cells(runs: list[TrackingScores]) -> list[object]:
    """The means of the runs."""
    shares = [
        100 * statistics.fmean(getattr(run, name) for run in runs)
        for name in ("idf1", "hota", "mota", "recall", "precision")
    ]
    switches, idf1 = [run.switches for run in runs], [100 * run.idf1 for run in runs]
    return [
        *(f"{share:.1f}" for share in shares),
        f"{statistics.fmean(switches):.1f} (at most {max(switches)})",
        f"{min(idf1):.1f}–{max(idf1):.1f}",
    ]


def _brief(scores: TrackingScores) -> str:
    return f"{100 * scores.idf1:.1f} ({scores.switches})"


if __name__ == "__main__":
    main()
