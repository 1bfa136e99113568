"""Detection with the YuNet CNN, which costs in step with its input's pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from facetrail.detection.merging import (
    MAX_FACES,
    SAME_FACE_IOU,
    SURE_SCORE,
    distinct,
    surest_first,
)
from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.picture import Picture
from facetrail_models.arrays import Floats, Image
from facetrail_models.yunet import YuNet, padded

SWEEP_FACE = 13  # px that the smallest wanted face keeps in a sweep; YuNet fails below 10
LARGEST_FACE = 280  # px at the network's input; larger faces need a coarser pass
CANDIDATE_SCORE = 0.4  # a sweep's small faces score low; `refind` then sorts them out
FAINT_SCORE = 0.3  # a half-covered or turned face still reaches this
TIGHT_SCORE = 0.5  # enough for a face that fills a photo: it lacks the outline of a head
TILES = (96, 160, 256)  # px; the squares in which parts of a picture are swept
CALL_COST = 100 * 100  # px; a call's fixed cost is that of this much input
CELL, CELL_FACE = 64, 30  # px; a `refind` crop, and the face in it
STRIPS = (1, 2, 4, 8)  # crops per call
CLOSE, CLOSE_FACE = 128, 64  # px; an `examine` crop, and the face in it
PHOTO_SIDES = (160, 640, 1600)  # px; the passes over a photo, for large to small faces


class CnnDetector:
    sweep_interval = 0.2

    def __init__(self, yunet: YuNet) -> None:
        self._yunet = yunet

    def prepare(self, picture: Picture, min_face: float) -> None:
        whole = _canvas(picture.bounds, _sweep_zoom(picture, min_face))
        squares = [(side, side) for side in (*TILES, CLOSE)]
        for canvas in [whole, *squares, *((CELL * count, CELL) for count in STRIPS)]:
            self._yunet.prepare(*canvas)

    def sweep(self, picture: Picture, regions: Sequence[Box], min_face: float) -> list[Detection]:
        zoom = _sweep_zoom(picture, min_face)
        whole = _canvas(picture.bounds, zoom)
        passes = [(region, zoom, _tile(region, zoom) or whole) for region in regions]
        cost = sum(width * height + CALL_COST for *_, (width, height) in passes)
        if cost >= whole[0] * whole[1] + CALL_COST:
            passes = [(picture.bounds, zoom, whole)]
        if any(min(region[2:]) * zoom > LARGEST_FACE for region in regions):
            side = TILES[0]
            passes.append((picture.bounds, side / max(picture.bounds[2:]), (side, side)))
        found = [face for how in passes for face in self._search(picture, *how, CANDIDATE_SCORE)]
        return distinct(surest_first(found))

    def refind(self, picture: Picture, boxes: Sequence[Box]) -> list[Detection]:
        found = []
        for start in range(0, len(boxes), STRIPS[-1]):
            found += self._look_at(picture, boxes[start : start + STRIPS[-1]], CELL, CELL_FACE)
        return distinct(surest_first(found))

    def examine(self, picture: Picture, box: Box) -> Detection | None:
        found = self._look_at(picture, [box], CLOSE, CLOSE_FACE)
        best = max(found, key=lambda face: face.box.iou(box), default=None)
        return best if best and best.box.iou(box) > SAME_FACE_IOU else None

    def find_all(self, picture: Picture) -> list[Detection]:
        longest = max(picture.width, picture.height)
        candidates = []
        for side in PHOTO_SIDES:
            # A face cropped to its edges is found only with some room around it.
            zoom = side / longest * (0.6 if side == PHOTO_SIDES[0] else 1)
            zoom = min(zoom, max(1.0, 0.6 * PHOTO_SIDES[0] / longest))
            width, height = (padded(round(length * zoom)) for length in picture.bounds[2:])
            step = PHOTO_SIDES[0] * (1 if side < PHOTO_SIDES[-1] else 2)
            canvas = -(-width // step) * step, -(-height // step) * step
            candidates += self._search(picture, picture.bounds, zoom, canvas, CANDIDATE_SCORE)
            if side >= longest:
                break
        faces = []
        for candidate in distinct(surest_first(candidates)):
            face = self.examine(picture, candidate.box)
            tight = candidate.box.area > picture.bounds.area / 2
            if face and max(face.score, candidate.score - 0.1) >= (
                TIGHT_SCORE if tight else SURE_SCORE
            ):
                faces.append(face)
        return sorted(distinct(surest_first(faces)), key=lambda face: -face.box.area)

    def _search(
        self, picture: Picture, region: Box, zoom: float, canvas: tuple[int, int], min_score: float
    ) -> list[Detection]:
        """Run the network on a canvas that shows the picture around the region's centre."""
        pixels = np.zeros((canvas[1], canvas[0], 3), np.uint8)
        width, height = canvas[0] / zoom, canvas[1] / zoom
        # Where the picture allows, slide the window inside it rather than look at padding.
        x, y = region.centre
        if width < picture.width:
            x = min(max(x, width / 2), picture.width - width / 2)
        if height < picture.height:
            y = min(max(y, height / 2), picture.height - height / 2)
        window = _paint(pixels, picture, Box.around(x, y, width, height))
        return [_detection(row).placed(window, canvas) for row in self._run(pixels, min_score)]

    def _look_at(
        self, picture: Picture, boxes: Sequence[Box], cell: int, face: int
    ) -> list[Detection]:
        """Run the network once on a strip of crops, each with its box at `face` pixels."""
        count = next(count for count in STRIPS if count >= len(boxes))
        pixels = np.zeros((cell, cell * count, 3), np.uint8)
        windows = []
        for index, box in enumerate(boxes):
            side = box.size * cell / face
            crop = pixels[:, index * cell : (index + 1) * cell]
            windows.append(_paint(crop, picture, Box.around(*box.centre, side, side)))
        found = []
        for row in self._run(pixels, FAINT_SCORE):
            index, x = divmod(float(row[0] + row[2] / 2), cell)
            y = row[1] + row[3] / 2
            # A face at the crop's edge is cut off, and its box would be too.
            if 0 <= index < len(boxes) and max(abs(x - cell / 2), abs(y - cell / 2)) < cell / 3:
                window = windows[int(index)]
                shifted = window._replace(left=window.left - index * window.width)
                found.append(_detection(row).placed(shifted, (cell, cell)))
        return found

    def _run(self, pixels: Image, min_score: float) -> Floats:
        rows = self._yunet(pixels, min_score)
        if len(rows) < 2:
            return rows
        keep = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), 0, SAME_FACE_IOU)
        return rows[np.asarray(keep[:MAX_FACES])]


def _detection(row: Floats) -> Detection:
    return Detection(Box(*row[:4].tolist()), float(row[4]), row[5:].reshape(5, 2))


def _sweep_zoom(picture: Picture, min_face: float) -> float:
    """A picture that would shrink below the middle tile costs too little to be worth it."""
    return max(SWEEP_FACE / min_face, TILES[1] / max(picture.width, picture.height))


def _canvas(region: Box, zoom: float) -> tuple[int, int]:
    return padded(round(region.width * zoom)), padded(round(region.height * zoom))


def _tile(region: Box, zoom: float) -> tuple[int, int] | None:
    return next(((side, side) for side in TILES if max(region[2:]) * zoom <= side), None)


def _paint(canvas: Image, picture: Picture, window: Box) -> Box:
    """Draw a window of the picture on a canvas; return the exact window that it then shows."""
    height, width = canvas.shape[:2]
    zoom = width / window.width
    region = picture.snap(window)
    columns = min(max(round(region.width * zoom), 1), width)
    rows = min(max(round(region.height * zoom), 1), height)
    left = min(max(round((region.left - window.left) * zoom), 0), width - columns)
    top = min(max(round((region.top - window.top) * zoom), 0), height - rows)
    canvas[top : top + rows, left : left + columns] = picture.bgr(region, (columns, rows))
    x, y = region.width / columns, region.height / rows
    return Box(region.left - left * x, region.top - top * y, width * x, height * y)
