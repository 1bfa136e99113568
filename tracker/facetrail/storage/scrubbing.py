"""Zeroes the unused bytes of the store's pages, in place.

`secure_delete` zeroes a deleted row, but not the copies that SQLite left in a page's unused space
when it rearranged the page earlier. Its own remedy, VACUUM, needs twice the store's room, writes
every face to the system's temporary folder, and keeps writers out until it ends. The layout read
here is that of sqlite.org/fileformat.html, "B-tree Pages". No byte that SQLite uses is changed, so
readers may go on, and an interrupted write harms nothing.
"""

import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path

from facetrail.media.outputs import sync
from facetrail.storage.connections import UnusableStoreError, raw_file

STRETCH = 16 << 20  # bytes scrubbed under one write lock: some tens of milliseconds
_LOCK_PAGE = 1 << 30  # the page at this offset holds no data, and Windows forbids reading it
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the first byte of a b-tree page
# Other pages begin with a page number, whose first byte is below 2 in a file of up to this many.
_MAX_PAGES = (1 << 25) - 1


def scrub_stretch(db: sqlite3.Connection, path: Path, start: int) -> bool:
    """Scrub from this multiple of `STRETCH` on, and say whether the file goes on beyond it.

    `db` holds the write lock and all of the log is in the file, so nobody else writes to it.
    """
    size, count, pointer_maps, version = db.execute(
        "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum, pragma_user_version"
    ).fetchone()
    if pointer_maps or count > _MAX_PAGES:
        cause = "it has auto_vacuum on" if pointer_maps else "it is too large to be scrubbed"
        raise UnusableStoreError(path, f"{cause}; back it up and restore it")
    end = min(start + STRETCH, size * count)
    start += size * (start in (0, _LOCK_PAGE))  # the first page holds only the schema
    file, changed = raw_file(path), False
    file.seek(start)
    pages = memoryview(file.read(max(end - start, 0)))
    for offset in range(0, len(pages), size):
        page = pages[offset : offset + size]
        for first, last in _unused(page):
            if bytes(page[first:last]).strip(b"\0"):
                file.seek(start + offset + first)
                file.write(bytes(last - first))
                changed = True
    if changed:
        sync(file)
        # Any commit makes the other connections drop their cached pages, which hold the old bytes.
        db.execute(f"PRAGMA user_version = {version}")
    return bool(end < size * count)


def _unused(page: memoryview) -> Iterator[tuple[int, int]]:
    """The gap between a b-tree page's cell pointers and its cells, and its free blocks."""
    if page[0] not in _HEADER_SIZES:
        return
    block, cells, used_from = struct.unpack_from(">3H", page, 1)
    if used_from > len(page):
        return
    yield _HEADER_SIZES[page[0]] + 2 * cells, used_from or len(page)
    while 0 < used_from <= block <= len(page) - 4:
        following, length = struct.unpack_from(">2H", page, block)
        yield block + 4, min(block + length, len(page))
        used_from, block = block + max(length, 4), following
