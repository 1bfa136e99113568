"""Writes where every head points, in every frame.

python examples/pose_to_csv.py VIDEO pose.csv
"""

import csv
import sys
from pathlib import Path

import facetrail

video, out = sys.argv[1:]
with Path(out).open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["time", "id", "yaw", "pitch", "roll"])
    for result in facetrail.replay(video, facetrail.load_models()):
        for face in result.faces:
            angles = [round(angle, 1) for angle in face.pose]
            writer.writerow([round(result.frame.time, 3), face.id, *angles])
