"""Sightings' vectors under one tag: a row each, and packed in blocks that are quick to scan."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence

from facetrail.storage.database import Database

BLOCK_BITS = 10  # 1,024 ids to a block, as the schema's triggers have it

_UNEMBEDDED = """
    SELECT sighting_id FROM sighting_views AS views
    WHERE sighting_id BETWEEN :first AND :last AND NOT EXISTS
        (SELECT 1 FROM sighting_vectors WHERE sighting_id = views.sighting_id AND tag = :tag)
"""


class SightingVectors:
    """Any thread may call. An empty vector marks a sighting whose views are damaged."""

    def __init__(self, database: Database, tag: str) -> None:
        self._database, self._tag = database, tag

    def of(self, ids: Iterable[int]) -> dict[int, bytes]:
        """The vectors of those of these sightings that have one."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT sighting_id, vector FROM json_each(?) CROSS JOIN sighting_vectors "
                "ON sighting_id = value AND tag = ? WHERE length(vector)",
                (json.dumps(list(ids)), self._tag),
            )
            return dict(rows)

    def block_numbers(self) -> range:
        with self._database.reading() as db:
            first, last = db.execute(
                "SELECT (SELECT min(id) FROM sightings), (SELECT max(id) FROM sightings)"
            ).fetchone()
        return range(first >> BLOCK_BITS, (last >> BLOCK_BITS) + 1) if last else range(0)

    def block(self, number: int) -> bytes | None:
        """None if it has not been packed since its sightings last changed."""
        with self._database.reading() as db:
            query = "SELECT packed FROM search_blocks WHERE number = ? AND tag = ?"
            row = db.execute(query, (number, self._tag)).fetchone()
        return bytes(row[0]) if row else None

    def unembedded(self, number: int) -> list[int]:
        """The block's sightings that have a view and no vector."""
        with self._database.reading() as db:
            return [key for (key,) in db.execute(_UNEMBEDDED, self._span(number))]

    def embed(self, ids: Sequence[int], embed: Callable[[list[bytes]], bytes]) -> None:
        """Cache a vector of each sighting's packed views, unless those change meanwhile."""
        with self._database.reading() as db:
            views = {key: found for key in ids if (found := _views_of(db, key))}
        vectors = {key: embed(packed) for key, packed in views.items()}
        with self._database.writing() as db:
            db.executemany(
                "INSERT OR IGNORE INTO sighting_vectors VALUES (?, ?, ?)",
                [(k, self._tag, v) for k, v in vectors.items() if _views_of(db, k) == views[k]],
            )

    def rebuild(self, number: int, pack: Callable[[dict[int, bytes]], bytes]) -> bytes:
        """Pack the block's vectors, and keep the result if no sighting is missing from it.

        It is all one transaction, so a sighting that is erased meanwhile cannot stay in it.
        """
        span = self._span(number)
        with self._database.writing() as db:
            packed = pack(_vectors_in(db, span))
            if not db.execute(_UNEMBEDDED, span).fetchall():
                query = "INSERT OR REPLACE INTO search_blocks VALUES (?, ?, ?)"
                db.execute(query, (number, self._tag, packed))
        return packed

    def _span(self, number: int) -> dict[str, int | str]:
        first = number << BLOCK_BITS
        return {"first": first, "last": first + (1 << BLOCK_BITS) - 1, "tag": self._tag}


def _vectors_in(db: sqlite3.Connection, span: dict[str, int | str]) -> dict[int, bytes]:
    query = """
        SELECT sighting_id, vector FROM sighting_vectors
        WHERE sighting_id BETWEEN :first AND :last AND tag = :tag AND length(vector)
    """
    return dict(db.execute(query, span))


def _views_of(db: sqlite3.Connection, sighting: int) -> list[bytes]:
    query = """
        SELECT view FROM sighting_views WHERE sighting_id = :id
        UNION ALL SELECT view FROM sighting_other_views WHERE sighting_id = :id
    """
    return [view for (view,) in db.execute(query, {"id": sighting})]
