"""Names the faces at a webcam, in your own OpenCV loop.

    python examples/webcam.py [CAMERA_OR_VIDEO] [--show]

--show needs a build of OpenCV that has windows: see docs/api.md. Escape closes it.
"""

import argparse

import cv2

import facetrail

parser = argparse.ArgumentParser()
parser.add_argument("source", nargs="?", default="0")
parser.add_argument("--show", action="store_true")
arguments = parser.parse_args()

capture = cv2.VideoCapture(int(source) if (source := arguments.source).isdigit() else source)
if not capture.isOpened():
    parser.error(f"OpenCV cannot open {source}")

greeted = set()
with facetrail.FaceTracker() as tracker:
    while (image := capture.read()[1]) is not None:
        result = tracker.update(image)
        for face in result.faces:
            if (face.id, face.name) not in greeted:
                greeted.add((face.id, face.name))
                print(f"Face {face.id} is {face.name or 'unknown'}")
        if arguments.show:
            cv2.imshow("facetrail", result.draw(landmarks=True))
            if cv2.waitKey(1) == 27:
                break
