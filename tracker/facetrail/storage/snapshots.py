"""Scenes and clips of visits. They are rows of the store, so none can be left behind as a file.

They show bystanders too. So one is stored only while everyone in it has a sighting, and a trigger
erases it with the first of those sightings that goes.
"""

import json
import math
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from facetrail.storage.database import Database

LONGEST = 200.0  # s of one clip; the trigger looks no further
ERASED_BYTES = 8_000_000  # in one transaction, or else one row: its log must fit the reserve
FREE_SHARE, MOST_FREE = 0.05, 10**9  # of the disk, and bytes, that footage leaves to others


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


def put(db: sqlite3.Connection, visit: str, footage: Snapshot, epoch: float) -> None:
    """In the caller's transaction, in place of the visit's last. `epoch` is added to its times."""
    query = "SELECT count(*) FROM sightings WHERE visit IN (SELECT value FROM json_each(?))"
    if db.execute(query, (json.dumps([*footage.shows]),)).fetchone()[0] == len(footage.shows):
        span, content = (footage.started + epoch, footage.ended + epoch), footage.content
        db.execute(
            "INSERT OR REPLACE INTO footage "
            "SELECT NULL, id, ?, source, ?, ?, ?, ? FROM sightings WHERE visit = ?",
            (footage.kind, *span, len(content), content, visit),
        )


def erase_some(db: sqlite3.Connection, sightings: Sequence[int]) -> bool:
    """Call it before these sightings are erased, until it says that nothing more showed them."""
    query = "SELECT DISTINCT id, size FROM footage_showing WHERE shown IN "
    rows = db.execute(f"{query} (SELECT value FROM json_each(?))", (json.dumps(sightings),))
    return bool(_erase(db, rows.fetchall(), ERASED_BYTES))


class Snapshots:
    """Any thread may call."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, sighting_id: int, kind: Kind) -> bytes | None:
        with self._database.reading() as db:
            query = "SELECT content FROM footage WHERE sighting_id = ? AND kind = ?"
            row = db.execute(query, (sighting_id, kind)).fetchone()
        return bytes(row[0]) if row else None

    def latest_scene(self, camera: str) -> tuple[int, int] | None:
        """A number that changes with the scene, and its sighting's id."""
        query = """
            SELECT id, sighting_id FROM footage WHERE source = ? AND +kind = 'scene'
            ORDER BY started DESC LIMIT 1
        """
        with self._database.reading() as db:
            row: tuple[int, int] | None = db.execute(query, (camera,)).fetchone()
        return row

    def make_room(self, limit: float) -> Counter[Kind]:
        """Drop clips and then scenes, oldest first, until the rest fits the limit and the disk."""
        dropped, excess = Counter[Kind](), self._excess(limit)
        query = "SELECT id, size FROM footage WHERE kind = ? ORDER BY started LIMIT 100"
        for kind in Kind:
            while excess > 0:
                with self._database.reading() as db:
                    if not (rows := db.execute(query, (kind,)).fetchall()):
                        break
                with self._database.writing(erasing=True) as db:
                    sizes = _erase(db, rows, ERASED_BYTES, excess)
                dropped[kind], excess = dropped[kind] + len(sizes), excess - sum(sizes)
        return dropped

    def _excess(self, limit: float) -> float:
        with self._database.reading() as db:
            used, reusable = db.execute(
                "SELECT (SELECT total(size) FROM footage), freelist_count * page_size "
                "FROM pragma_freelist_count, pragma_page_size"
            ).fetchone()
        disk = shutil.disk_usage(self._database.path.parent)
        # The file never shrinks, but its free pages are as good to us as free blocks.
        short = min(FREE_SHARE * disk.total, MOST_FREE) - disk.free - reusable
        return float(max(used - limit, short) if disk.total else used - limit)


def _erase(
    db: sqlite3.Connection, rows: Iterable[tuple[int, int]], most: float, enough: float = math.inf
) -> list[int]:
    """The first of these ids, and more up to `most` bytes. Returns their sizes."""
    sizes: list[int] = []
    for key, size in rows:
        if sizes and (sum(sizes) + size > most or sum(sizes) >= enough):
            break
        db.execute("DELETE FROM footage WHERE id = ?", (key,))
        sizes.append(size)
    return sizes
