"""Detection with the YuNet CNN, which costs in step with its input's pixels."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from facetrail.core.faces import Detection
from facetrail.core.geometry import Box
from facetrail.core.picture import Picture
from facetrail.detection.detector import Crop, Detector
from facetrail.detection.merging import (
    MAX_FACES,
    SAME_FACE_IOU,
    distinct,
    surest_first,
    voted,
)
from facetrail_models.arrays import Floats, Image
from facetrail_models.yunet import YuNet, padded

LEAST_FACE = 14  # px that the smallest wanted face is shrunk to; YuNet fails below 10
LARGEST_FACE = 280  # px at the network's input; larger faces need a coarser pass
CANDIDATE_SCORE = 0.5  # enough to be worth a closer look
TINY_FACE = 20  # px at the network's input; a real face below it may be no more than faint
FAINT_SCORE = 0.3  # a half-covered or turned face still reaches this
COARSE_SIDE = 128  # px; the whole picture in the pass for faces that fill it
LEAST_SIDE = 160  # px; a smaller input saves next to nothing
CALL_COST = 100 * 100  # px; a call's fixed cost is that of this much input
WHOLE_SHARE = 0.9  # of the picture; past it, searching all of it is no dearer
CLOSER = 1.4  # a small change is searched this much closer, since that costs next to nothing
SMALL_CHANGE = 72 * 72  # px at the network's input
SQUEEZE = 0.97  # a region is shrunk this far where that saves a whole row of padding
STRETCH = 1.2  # a picture is stretched this far to fill its canvas: padding hides faces at its edge
CELL = 96  # px; a `redetect` crop; in 64 px, profiles score far lower
CELL_FACES = 34, 46  # px in it; a small face needs room to move, and a large profile its detail
DARK, MOST_GAIN = 60, 4.0  # a face below this grey level is raised to it, by at most this factor
STRIP = 16  # crops per call
CLOSE, CLOSE_FACE = 128, 64  # px; a `close_look` crop, for exact landmarks
ROOM = 1.67  # a face that is cropped to its edges is found only on a canvas this much larger
PHOTO_SIDES = (160, 640, 1600)  # px; the passes over a photo, for large to small faces


class CnnDetector(Detector):
    def __init__(self, yunet: YuNet, min_score: float = CANDIDATE_SCORE) -> None:
        super().__init__()
        self._min_score = min_score
        self._yunet = yunet

    def prepare(self, picture: Picture, min_face: float) -> None:
        self._yunet.prepare(*_canvas(picture.bounds, _zoom(picture, min_face)))

    def _detect(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        zoom = _zoom(picture, min_face)
        regions = _joined(regions, zoom)
        passes = [(r, zoom * (1 if r.area * zoom**2 > SMALL_CHANGE else CLOSER)) for r in regions]
        if sum(_cost(*how) for how in passes) >= WHOLE_SHARE * _cost(picture.bounds, zoom):
            passes = [(picture.bounds, zoom)]
        if any(min(region[2:]) * zoom > LARGEST_FACE for region in regions):
            passes.append((picture.bounds, COARSE_SIDE / max(picture.bounds[2:])))
        return distinct(surest_first(f for how in passes for f in self._search(picture, *how)))

    def _in_crops(self, crops: Sequence[Crop], *, close: bool) -> list[tuple[int, Detection]]:
        return [
            (start + index, face)
            for start in range(0, len(crops), STRIP)
            for index, face in self._strip(crops[start : start + STRIP], close=close)
        ]

    def _candidates(self, picture: Picture) -> list[Detection]:
        longest = max(picture.width, picture.height)
        candidates = []
        for side in PHOTO_SIDES:
            room = side == PHOTO_SIDES[0]
            zoom = side / longest / ROOM if room else min(1.0, side / longest)
            candidates += self._search(picture, picture.bounds, zoom, room=room)
            if side >= longest:
                break
        return distinct(surest_first(candidates))

    def _search(
        self, picture: Picture, region: Box, zoom: float, *, room: bool = False
    ) -> list[Detection]:
        """Run the network on a canvas that shows the picture around the region's centre."""
        canvas = _canvas(region.grown(ROOM) if room else region, zoom)
        pixels = np.zeros((canvas[1], canvas[0], 3), np.uint8)
        width, height = max(canvas[0] / zoom, region.width), max(canvas[1] / zoom, region.height)
        (x, y), limits = region.centre, (picture.width, picture.height)
        (x, width), (y, height) = map(_fit, (x, y), (width, height), limits)
        window = _paint(pixels, picture, Box.around(x, y, width, height))
        rows = self._run(pixels, min(FAINT_SCORE, self._min_score))
        rows = rows[(rows[:, 4] >= self._min_score) | (rows[:, 2] * rows[:, 3] < TINY_FACE**2)]
        found = _placed(rows, window, canvas)
        if window.grown(1.01).holds(picture.bounds):
            return found
        # Half a face can score as high as a whole one, so the window's edge caps the score.
        return [
            replace(face, score=min(face.score, CANDIDATE_SCORE))
            if _is_cut_off(face.box, window, picture)
            else face
            for face in found
        ]

    def _strip(self, crops: Sequence[Crop], *, close: bool) -> list[tuple[int, Detection]]:
        """Run the network once on the crops side by side."""
        cell = CLOSE if close else CELL
        pixels = np.zeros((cell, cell * len(crops), 3), np.uint8)
        windows = []
        for index, (picture, box) in enumerate(crops):
            face = CLOSE_FACE if close else min(max(box.size / 2, CELL_FACES[0]), CELL_FACES[1])
            side = box.size * cell / face
            crop = pixels[:, index * cell : (index + 1) * cell]
            windows.append(_paint(crop, picture, Box.around(*box.centre, side, side)))
            _brighten(crop)
        found = []
        rows = self._run(pixels, FAINT_SCORE)
        for place, (left, top, width, height) in enumerate(rows[:, :4].tolist()):
            index, x = divmod(left + width / 2, cell)
            # A face at the crop's edge is cut off, and its box would be too.
            offset = max(abs(x - cell / 2), abs(top + height / 2 - cell / 2))
            if 0 <= index < len(crops) and offset < cell / 3:
                window = windows[int(index)]
                shifted = Box(window.left - index * window.width, *window[1:])
                found.append((int(index), _placed(rows[[place]], shifted, (cell, cell))[0]))
        return found

    def _run(self, pixels: Image, min_score: float) -> Floats:
        rows = self._yunet(pixels, min_score)
        if len(rows) < 2:
            return rows
        keep = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, SAME_FACE_IOU)
        best = rows.take(keep[:MAX_FACES], axis=0)
        # Which of several near-equal cells wins flips with noise, so they all vote.
        faces = voted(best, rows)
        faces[:, 4] = best[:, 4]
        return faces


def _placed(rows: Floats, window: Box, size: tuple[int, int]) -> list[Detection]:
    """The network's rows for a window that was resized to `size`, in the picture's pixels."""
    x, y = window.width / size[0], window.height / size[1]
    landmarks = rows[:, 5:].reshape(-1, 5, 2) * (x, y) + window[:2]
    return [
        Detection(
            Box(window.left + left * x, window.top + top * y, width * x, height * y),
            score,
            points,
            max(x, y),
        )
        for (left, top, width, height, score), points in zip(
            rows[:, :5].tolist(), landmarks, strict=True
        )
    ]


def _zoom(picture: Picture, min_face: float) -> float:
    """A picture that would shrink below the middle tile costs too little to be worth it."""
    return max(LEAST_FACE / min_face, LEAST_SIDE / max(picture.width, picture.height))


def _canvas(region: Box, zoom: float) -> tuple[int, int]:
    width, height = (padded(max(round(side * zoom * SQUEEZE), 64)) for side in region[2:])
    return width, height


def _cost(region: Box, zoom: float) -> int:
    width, height = _canvas(region, zoom)
    return width * height + CALL_COST


def _joined(regions: Sequence[Box], zoom: float) -> list[Box]:
    """Join regions wherever one call for both costs less than two."""
    joined: list[Box] = []
    for region in sorted(regions, key=lambda region: -region.area):
        for index, other in enumerate(joined):
            both = other.union(region)
            if _cost(both, zoom) <= _cost(other, zoom) + _cost(region, zoom):
                joined[index] = both
                break
        else:
            joined.append(region)
    return joined


def _fit(centre: float, length: float, limit: float) -> tuple[float, float]:
    """Slide or shorten one side of a window so that it shows as little padding as it can."""
    if limit <= length <= limit * STRETCH:
        length = limit
    if length <= limit:
        centre = min(max(centre, length / 2), limit - length / 2)
    return centre, length


def _is_cut_off(box: Box, window: Box, picture: Picture) -> bool:
    around = box.grown(1.2).intersection(picture.bounds)
    return around.shared(window) < 0.99 * around.area


def _brighten(crop: Image) -> None:
    """YuNet scores a face in deep shadow no higher than it does a hand."""
    third = len(crop) // 3
    level = sum(cv2.mean(crop[third:-third, third:-third])) / 3
    if level < DARK:
        crop[:] = cv2.convertScaleAbs(crop, alpha=DARK / max(level, DARK / MOST_GAIN))


def _paint(canvas: Image, picture: Picture, window: Box) -> Box:
    """Draw a window of the picture on a canvas; return the exact window that it then shows."""
    height, width = canvas.shape[:2]
    across, down = width / window.width, height / window.height
    region = picture.snap(window)
    columns = min(max(round(region.width * across), 1), width)
    rows = min(max(round(region.height * down), 1), height)
    left = min(max(round((region.left - window.left) * across), 0), width - columns)
    top = min(max(round((region.top - window.top) * down), 0), height - rows)
    canvas[top : top + rows, left : left + columns] = picture.bgr(region, (columns, rows))
    x, y = region.width / columns, region.height / rows
    return Box(region.left - left * x, region.top - top * y, width * x, height * y)
