-- Format version 1. Times are seconds. Ids are never reused.
-- Whatever belongs to a person refers to people (id) ON DELETE CASCADE, through an indexed column:
-- that is how `forget` finds it, and how a merge carries it along.

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE  -- the name in lower case
);

CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person_id INTEGER NOT NULL REFERENCES people (id) ON DELETE CASCADE,
    counter_example INTEGER NOT NULL,  -- 1: a view that the user says is not this person
    digest BLOB NOT NULL,  -- SHA-256 of the crop's pixels
    UNIQUE (person_id, digest)
);

-- Crops and vectors have their own tables, so that listing photos reads neither.
CREATE TABLE photo_views (
    photo_id INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    view BLOB NOT NULL  -- see views.py
);

CREATE TABLE photo_vectors (
    photo_id INTEGER NOT NULL REFERENCES photos (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,  -- the models that made the vector
    vector BLOB NOT NULL,
    PRIMARY KEY (photo_id, tag)
);

-- One row, which tells a running process that people or photos have changed.
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);

CREATE TABLE sightings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visit TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,  -- a camera's name or a recording's path
    started REAL NOT NULL,
    ended REAL NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,  -- NULL: a stranger
    score REAL,
    expires INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX sightings_by_person ON sightings (person_id, started);
CREATE INDEX sightings_by_time ON sightings (started);

CREATE TABLE sighting_views (
    sighting_id INTEGER PRIMARY KEY REFERENCES sightings (id) ON DELETE CASCADE,
    view BLOB NOT NULL
);

CREATE TABLE sighting_vectors (
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (sighting_id, tag)
);

-- Events that wait for delivery.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    previous_person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    payload TEXT NOT NULL
);
CREATE INDEX outbox_by_destination ON outbox (destination, id);
CREATE INDEX outbox_by_person ON outbox (person_id);
CREATE INDEX outbox_by_previous_person ON outbox (previous_person_id);

CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);
