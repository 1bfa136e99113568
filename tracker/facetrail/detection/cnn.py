"""Detection with the YuNet CNN."""

import cv2

from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.picture import Picture
from facetrail_models.yunet import YuNet


class CnnDetector:
    def __init__(self, yunet: YuNet) -> None:
        self._yunet = yunet

    def find_all(self, picture: Picture) -> list[Detection]:
        zoom = min(1.0, 640 / max(picture.width, picture.height))
        size = round(picture.width * zoom), round(picture.height * zoom)
        rows = self._yunet(picture.bgr(None, size), 0.7)
        keep = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, 0.3)
        found = [
            Detection(Box(*row[:4].tolist()), float(row[4]), row[5:].reshape(5, 2))
            for row in rows[list(keep)]
        ]
        return sorted((f.placed(picture.bounds, size) for f in found), key=lambda f: -f.box.area)
