"""Scenes and clips of visits. Each is a file, which lives as long as its row in the store.

They show bystanders too. So one is stored only while everyone in it has a sighting, and a trigger
erases it with the first of those sightings that goes.
"""

import contextlib
import shutil
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from facetrail.core.errors import StoreError
from facetrail.storage.database import AMONG, ERASED_AT_ONCE, Database, among
from facetrail.storage.folder import SNAPSHOTS_FOLDER, write_snapshot
from facetrail.storage.reserve import SLACK

LONGEST = 200.0  # s of one clip; the trigger looks no further
FREE_SHARE, MOST_FREE = 0.05, 10**9  # of the disk, and bytes, that snapshots leave to others


class Kind(StrEnum):
    """In the order in which they are dropped for room."""

    CLIP = "clip"
    SCENE = "scene"


@dataclass(frozen=True)
class Snapshot:
    kind: Kind
    started: float
    ended: float
    shows: frozenset[str]
    """The visits that can be seen in it."""
    content: bytes = field(repr=False)


class Snapshots:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database, self._folder = database, database.path.parent

    def put(self, visit: str, snapshot: Snapshot, epoch: float) -> None:
        """In place of the visit's last. `epoch` is added to its times."""
        with self._database.writing() as db:
            query = f"SELECT count(*) FROM sightings WHERE visit {AMONG}"
            if db.execute(query, [among(snapshot.shows)]).fetchone()[0] < len(snapshot.shows):
                return
            if self._database.disk_is_short():
                raise StoreError("the disk is full")
            file, own = (
                write_snapshot(self._folder, visit, snapshot.content),
                "FROM sightings WHERE visit = ?",
            )
            query = f"DELETE FROM snapshots WHERE sighting_id = (SELECT id {own})"
            db.execute(f"{query} AND kind = ?", (visit, snapshot.kind))
            db.execute("DELETE FROM erased_files WHERE file = ?", (file,))
            span = snapshot.started + epoch, snapshot.ended + epoch
            db.execute(
                f"INSERT INTO snapshots SELECT NULL, id, ?, source, ?, ?, ?, ? {own}",
                (snapshot.kind, *span, len(snapshot.content), file, visit),
            )

    def get(self, sighting_id: int, kind: Kind) -> bytes | None:
        for _ in range(2):  # a better scene may just have replaced it
            with contextlib.suppress(FileNotFoundError):
                path = self.path(sighting_id, kind)
                return path.read_bytes() if path else None
        return None

    def path(self, sighting_id: int, kind: Kind) -> Path | None:
        query = "SELECT file FROM snapshots WHERE sighting_id = ? AND kind = ?"
        with self._database.reading() as db:
            row = db.execute(query, (sighting_id, kind)).fetchone()
        return self._folder / SNAPSHOTS_FOLDER / str(row[0]) if row else None

    def latest_scene(self, camera: str) -> tuple[int, int] | None:
        """A number that changes with the scene, and its sighting's id."""
        query = """
            SELECT id, sighting_id FROM snapshots WHERE source = ? AND +kind = 'scene'
            ORDER BY started DESC LIMIT 1
        """
        with self._database.reading() as db:
            row: tuple[int, int] | None = db.execute(query, (camera,)).fetchone()
        return row

    def make_room(self, limit: float) -> Counter[Kind]:
        """Drop clips and then scenes, oldest first, until the rest fits the limit and the disk."""
        with self._database.reading() as db:
            (used,) = db.execute("SELECT total(size) FROM snapshots").fetchone()
        disk, dropped = shutil.disk_usage(self._folder), Counter[Kind]()
        lacking = min(FREE_SHARE * disk.total, MOST_FREE) - disk.free
        excess = min(max(used - limit, lacking, SLACK * self._database.disk_is_short()), used)
        query = "SELECT id, kind, size FROM snapshots ORDER BY kind, started LIMIT ?"
        while excess > 0:
            with self._database.writing(erasing=True) as db:
                if not (rows := db.execute(query, (ERASED_AT_ONCE,)).fetchall()):
                    break
                for key, kind, size in rows:
                    if excess > 0:
                        db.execute("DELETE FROM snapshots WHERE id = ?", (key,))
                        dropped[Kind(kind)], excess = dropped[Kind(kind)] + 1, excess - size
        return dropped
