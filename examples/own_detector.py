"""Follows and names the faces that another detector finds: here, one of OpenCV's Haar cascades.

python examples/own_detector.py VIDEO
"""

import sys

import cv2

import facetrail

cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
calls = 0


def detect(image):
    """From a BGR picture to the left, top, width and height of each face."""
    global calls
    calls += 1
    return cascade.detectMultiScale(image, 1.2, minSize=(40, 40))


names = {}
with facetrail.FaceTracker(detector=detect) as tracker, facetrail.VideoFile(sys.argv[1]) as video:
    for frame in video:
        names |= {face.id: face.name for face in tracker.update(frame).faces}
print(f"The detector ran on {calls} of {frame.number} frames, and the faces are {names}")
