"""What a backup takes over from the store that it replaces, since others still remember it.

In the SQL here, `main` is that store, which is only read.
"""

import sqlite3

from facetrail.storage.formats import columns_referring_to

# Whether the two stores' rows of one id, `old` and `new`, are the same thing.
_SAME = {
    "people": """
        old.key = new.key OR EXISTS (
            SELECT 1 FROM main.photos AS a JOIN backup.photos AS b USING (person_id, digest)
            WHERE person_id = old.id AND NOT a.counter_example AND NOT b.counter_example)
    """,
    "photos": "old.digest = new.digest AND old.person_id = new.person_id",
    "sightings": "old.visit = new.visit",
    "recordings": """
        old.fingerprint = new.fingerprint OR EXISTS (  -- the file has grown since
            SELECT 1 FROM main.sightings AS a JOIN backup.sightings AS b USING (visit, recording_id)
            WHERE recording_id = old.id)
    """,
}


def carry_over(db: sqlite3.Connection, *, in_use: bool) -> None:
    """Change the attached `backup`. Unless the store is in use, every row of it keeps its id.

    A broker retains the names of people whom the backup lacks, until the service clears them. And
    a number that an automation knows as one person's must not go to the next who is enrolled.
    """
    db.execute("INSERT OR IGNORE INTO backup.retained_topics SELECT * FROM main.retained_topics")
    for table, last in db.execute("SELECT name, seq FROM main.sqlite_sequence").fetchall():
        _set_last_id(db, table, max(last, _last_id(db, "backup", table)))
    if in_use:
        _keep_ids_true(db)
        _keep_visits_and_events(db)
        db.execute("UPDATE backup.recordings SET named_by = NULL")  # it holds a revision
        db.execute("UPDATE backup.revision SET number = (SELECT number + 1 FROM main.revision)")


def _keep_ids_true(db: sqlite3.Connection) -> None:
    """Running programs hold ids, so no row's id may come to mean something else.

    An earlier state of the same store keeps its ids. Another store's are moved past those in use,
    from where the two histories part.
    """
    shared, parted = dict.fromkeys(_SAME, 0), False
    for table, same in _SAME.items():
        pairs = f"main.{table} AS old JOIN backup.{table} AS new USING (id)"
        (clash,) = db.execute(f"SELECT min(id) FROM {pairs} WHERE NOT ({same})").fetchone()
        query = f"SELECT ifnull(max(id), 0) FROM {pairs} WHERE ?1 IS NULL OR id < ?1"
        (shared[table],) = db.execute(query, (clash,)).fetchone()
        parted |= clash is not None
    if parted:
        for table, last in shared.items():
            _renumber(db, table, after=last)


def _renumber(db: sqlite3.Connection, table: str, after: int) -> None:
    """Move the backup's ids beyond `after` to ones that neither store has ever given."""
    if _last_id(db, "main", table) <= after:
        return
    columns = [(table, "id"), *columns_referring_to(db, table, "backup")]
    if table == "photos":
        columns.append(("forgotten_photos", "id"))
    if table == "sightings":
        columns.append(("sighting_visitors", "visitor"))  # the id of a visitor's first sighting
        db.execute("DELETE FROM backup.search_blocks")
    last = _last_id(db, "backup", table)
    values = " UNION ALL ".join(f"SELECT {column} AS n FROM backup.{t}" for t, column in columns)
    query = f"SELECT ifnull(?1 + 1 - min(n), 0) FROM ({values}) WHERE n > ?2"
    (shift,) = db.execute(query, (last, after)).fetchone()
    # Views go first: a trigger drops the vectors that it finds under a changed view's id.
    for owner, column in sorted(columns, key=lambda pair: pair[0] != "sighting_views"):
        query = f"UPDATE backup.{owner} SET {column} = {column} + ? WHERE {column} > ?"
        db.execute(query, (shift, after))
    (highest,) = db.execute(f"SELECT ifnull(max(id), 0) FROM backup.{table}").fetchone()
    _set_last_id(db, table, max(highest, last))


def _keep_visits_and_events(db: sqlite3.Connection) -> None:
    """Those going on now stay, and the backup's visits are over.

    People go by name. What concerns someone whom the backup lacks is dropped, as by `forget`.
    """

    def person(column: str) -> str:
        people = "main.people AS old JOIN backup.enrolled AS new USING (key)"
        return f"(SELECT new.id FROM {people} WHERE old.id = {column})"

    def known(column: str) -> str:
        return f"({column} IS NULL OR {person(column)} NOT NULL)"

    db.execute("DELETE FROM backup.open_visits")
    db.execute(
        f"""
        INSERT INTO backup.open_visits SELECT visit, camera, started, ended, {person("person_id")},
            forgotten OR NOT {known("person_id")} FROM main.open_visits
        """
    )
    _renumber(db, "outbox", after=0)  # a delivery removes what it has just sent by id
    db.execute(
        f"""
        INSERT INTO backup.outbox SELECT NULL, destination, time,
            {person("person_id")}, {person("previous_person_id")}, payload
        FROM main.outbox WHERE {known("person_id")} AND {known("previous_person_id")}
        AND (destination || payload) NOT IN (SELECT destination || payload FROM backup.outbox)
        ORDER BY id
        """
    )


def _last_id(db: sqlite3.Connection, store: str, table: str) -> int:
    query = f"SELECT ifnull(max(seq), 0) FROM {store}.sqlite_sequence WHERE name = ?"
    return int(db.execute(query, (table,)).fetchone()[0])


def _set_last_id(db: sqlite3.Connection, table: str, last: int) -> None:
    db.execute("DELETE FROM backup.sqlite_sequence WHERE name = ?", (table,))
    db.execute("INSERT INTO backup.sqlite_sequence VALUES (?, ?)", (table, last))
