"""The first pass over a video, which finds everything that the second will cover."""

from collections.abc import Collection

from facetrail.core.errors import InputError
from facetrail.core.faces import Detection
from facetrail.core.frame import Frame
from facetrail.detection.cnn import LARGEST_FACE, SWEEP_FACE, CnnDetector
from facetrail.detection.cuts import Cuts
from facetrail.detection.merging import MAX_FACES, distinct, surest_first
from facetrail.redaction.covers import Cover, Glide, Plan, covers_of
from facetrail.redaction.keeping import Keeper
from facetrail.redaction.trails import Stretch, Trails
from facetrail.storage.gallery import Gallery
from facetrail_models.sets import ModelSet

LEAST_SCORE = 0.3  # half the usual; below it, detections are mostly not faces at all
FULL_DETAIL = 1080  # px; a picture with a longer short side is searched at this size
SCALE_STEP = 4  # between sweeps; each finds a range of sizes of over 20, so they overlap well
INSTANT = 0.0005  # s; less than lies between any two frames


class Survey:
    """Add every frame in order, then take the plan."""

    def __init__(
        self,
        models: ModelSet,
        gallery: Gallery | None = None,
        keep: Collection[str] = (),
        min_face: float | None = None,
    ) -> None:
        if models.yunet is None:
            raise InputError(
                f"blur needs the CNN detector, which the model set '{models.name}' lacks: "
                "Viola-Jones would leave too many faces visible. Use --models pretrained"
            )
        self.frames = 0
        self.crowded: list[Cover] = []
        """A cover of the whole picture for each frame with more faces than can be followed."""
        self._min_face = min_face
        self._detector = CnnDetector(models.yunet, LEAST_SCORE)
        self._cuts = Cuts()
        self._trails = Trails()
        self._keeper = Keeper(models, gallery, self._detector, keep) if gallery and keep else None

    def add(self, frame: Frame) -> None:
        self.frames += 1
        faces = self._detect(frame)
        if len(faces) >= MAX_FACES:
            whole = frame.bounds
            self.crowded.append(Glide(frame.time, frame.time + INSTANT, whole, whole))
        detected = self._trails.add(frame, faces, cut=self._cuts.before(frame) is not None)
        if self._keeper:
            self._keeper.look(frame, detected)

    def plan(self) -> Plan:
        covers = [c for trail in self._trails.confirmed() for c in covers_of(trail, self._is_kept)]
        return Plan([*covers, *self.crowded])

    def never_kept(self) -> list[str]:
        """The people to keep who were nowhere recognised surely enough."""
        return self._keeper.never_kept() if self._keeper else []

    def _is_kept(self, stretch: Stretch, time: float) -> bool:
        return self._keeper is not None and self._keeper.is_kept(stretch, time)

    def _detect(self, frame: Frame) -> list[Detection]:
        side = min(frame.width, frame.height)
        size = self._min_face or SWEEP_FACE * max(1.0, side / FULL_DETAIL)
        found = []
        while True:
            self._detector.prepare(frame, size)
            found += self._detector.sweep(frame, [frame.bounds], size)
            if side * SWEEP_FACE / size <= LARGEST_FACE:
                return distinct(surest_first(found))
            size *= SCALE_STEP
