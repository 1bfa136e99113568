"""The rows of people, in the caller's transaction. Some are not listed: see the view `enrolled`."""

import sqlite3

from facetrail.core.errors import InputError, NotEnrolledError
from facetrail.core.names import clean_name, name_key, spelling
from facetrail.storage.formats import columns_referring_to


def person_id(db: sqlite3.Connection, name: str | None, among: str = "people") -> int | None:
    if name is None:
        return None
    query = f"SELECT id, name, key FROM {among} WHERE folded = ? AND same_as = id"
    alike = db.execute(query, (name_key(name),)).fetchall()
    meant = [row for row in alike if row[2] == spelling(name)] or alike
    if len(meant) > 1:
        names = " or ".join(row[1] for row in meant)
        raise InputError(f"{clean_name(name)} could be {names}; spell it as one of them")
    return int(meant[0][0]) if meant else None


def existing_id(db: sqlite3.Connection, name: str, among: str = "enrolled") -> int:
    if (person := person_id(db, name, among)) is None:
        raise NotEnrolledError(f"nobody named '{clean_name(name)}' is enrolled")
    return person


def name_of(db: sqlite3.Connection, person: int | None) -> str | None:
    row = db.execute("SELECT name FROM aliases WHERE alias = ?", (person,)).fetchone()
    return str(row[0]) if row else None


def add_person(db: sqlite3.Connection, name: str) -> int:
    """Unless there is one of this name. One who is not listed takes this spelling."""
    if person := person_id(db, name, "enrolled"):
        return person
    if not (person := person_id(db, name)):
        person = db.execute("INSERT INTO people (name, key, folded) VALUES ('', '', '')").lastrowid
        assert person
        db.execute("UPDATE people SET same_as = id WHERE id = ?", (person,))
    set_name(db, person, name)
    return person


def set_name(db: sqlite3.Connection, person: int, name: str) -> None:
    """Nobody else who is listed may have it. Whatever refers to an unlisted one passes to them."""
    if (unlisted := person_id(db, name)) not in (None, person):
        for table, column in columns_referring_to(db, "people"):
            db.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (person, unlisted))
        db.execute("DELETE FROM people WHERE id = ?", (unlisted,))
    query = "UPDATE people SET name = ?, key = ?, folded = ? WHERE id = ?"
    db.execute(query, (name, spelling(name), name_key(name), person))


def follow_merges(db: sqlite3.Connection) -> None:
    """Bring `same_as` into line with the merges that stand."""
    query = (
        "SELECT merged_person_id, person_id FROM decisions WHERE merged_person_id AND NOT undone"
    )
    merges = db.execute(f"{query} ORDER BY number DESC").fetchall()
    db.execute("UPDATE people SET same_as = id WHERE same_as != id")
    for merged, into in merges:
        query = "UPDATE people SET same_as = (SELECT same_as FROM people WHERE id = ?) WHERE id = ?"
        db.execute(query, (into, merged))
    query = "SELECT name FROM people WHERE same_as = id GROUP BY key HAVING count(*) > 1"
    for (name,) in db.execute(query).fetchall():
        raise InputError(f"someone else is called {name} by now; rename them first")


def drop_unused(db: sqlite3.Connection) -> None:
    """A name that was given and then taken back leaves nothing."""
    uses = (
        f"EXISTS (SELECT 1 FROM {table} WHERE {column} = people.id)"
        for table, column in columns_referring_to(db, "people")
        if table != "people"
    )
    db.execute(f"DELETE FROM people WHERE NOT kept AND NOT ({' OR '.join(uses)})")
