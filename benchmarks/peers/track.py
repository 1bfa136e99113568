"""One peer on one video. Runs in the peers' Python.

Writes MOTChallenge text, and prints the frames and CPU seconds as JSON.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Follow = Callable[[NDArray[Any]], list[tuple[int, NDArray[Any]]]]
"""From a BGR frame to the id and the corners (left, top, right, bottom) of each face."""

MIN_SCORE = 0.1  # ByteTrack continues tracks with weak boxes, and scored best when given these
TOLERANCE = 0.6  # face_recognition's default distance between two views of one person


def yunet_with(peer: str, detector: str, rate: float) -> Follow:
    """YuNet at full size on every frame, then a tracker at its defaults. Nobody is named."""
    import supervision
    import trackers

    yunet = cv2.FaceDetectorYN.create(detector, "", (320, 320), MIN_SCORE)
    kind = trackers.ByteTrackTracker if peer == "bytetrack" else trackers.OCSORTTracker
    tracker = kind(frame_rate=rate)

    def follow(frame: NDArray[Any]) -> list[tuple[int, NDArray[Any]]]:
        yunet.setInputSize(frame.shape[1::-1])
        _, rows = yunet.detect(frame)
        rows = np.empty((0, 15), np.float32) if rows is None else rows
        corners = np.c_[rows[:, :2], rows[:, :2] + rows[:, 2:4]]
        tracks = tracker.update(supervision.Detections(corners, confidence=rows[:, -1]))
        return [pair for pair in zip(tracks.tracker_id, tracks.xyxy, strict=True) if pair[0] >= 0]

    return follow


def dlib_faces() -> Follow:
    """HOG detection and an encoding of every face. A face takes the id of the closest one seen."""
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    import face_recognition

    known: list[NDArray[Any]] = []

    def follow(frame: NDArray[Any]) -> list[tuple[int, NDArray[Any]]]:
        rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        places = face_recognition.face_locations(rgb)
        encodings = face_recognition.face_encodings(rgb, places)
        faces: dict[int, NDArray[Any]] = {}
        for (top, right, bottom, left), encoding in zip(places, encodings, strict=True):
            distances = face_recognition.face_distance(known, encoding)
            distances[list(faces)] = np.inf
            if not known or distances.min() > TOLERANCE:
                known.append(encoding)
                distances = np.r_[distances, 0]
            faces[int(distances.argmin())] = np.array([left, top, right, bottom])
        return list(faces.items())

    return follow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["bytetrack", "ocsort", "face_recognition"])
    parser.add_argument("video")
    parser.add_argument("detector", help="YuNet's ONNX file")
    parser.add_argument("mot", type=Path, help="where to write the tracks")
    parser.add_argument("--frames", type=int, help="stop after this many")
    options = parser.parse_args()

    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    video = cv2.VideoCapture(options.video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not video.isOpened():
        parser.error(f"cannot read {options.video}")
    if options.peer == "face_recognition":
        follow = dlib_faces()
    else:
        follow = yunet_with(options.peer, options.detector, video.get(cv2.CAP_PROP_FPS))
    height, width = (video.get(p) for p in (cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH))
    follow(np.zeros((int(height), int(width), 3), np.uint8))  # the first inference is start-up

    tracks = []
    started = time.process_time()
    while len(tracks) != options.frames and (frame := video.read()[1]) is not None:
        tracks.append(follow(frame))
    seconds = time.process_time() - started

    with options.mot.open("w", encoding="utf-8") as file:
        for number, faces in enumerate(tracks, 1):
            for id, (left, top, right, bottom) in faces:
                mot = left + 1, top + 1, right - left, bottom - top  # it counts pixels from 1
                box = ",".join(f"{value:.1f}" for value in mot)
                print(f"{number},{id + 1},{box},1,-1,-1,-1", file=file)
    print(json.dumps({"frames": len(tracks), "cpu_seconds": seconds}))


if __name__ == "__main__":
    main()
