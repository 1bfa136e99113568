"""Five landmarks for a Viola-Jones window, which comes without any."""

import numpy as np

from facetrail.faces import Detection
from facetrail.geometry import Box
from facetrail.picture import Picture

_USUAL = np.array([[0.31, 0.39], [0.69, 0.39], [0.5, 0.6], [0.34, 0.78], [0.66, 0.78]])


class LandmarkFinder:
    def refine(self, picture: Picture, window: Box) -> Detection:
        """The face in a square Viola-Jones window."""
        return Detection(window, 0.9, _USUAL * window[2:] + window[:2])
