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
    -- NULL: source is a camera's name, and times count from 1970.
    -- Otherwise source is the video's path, times count from its start, and the row never expires.
    recording_id INTEGER REFERENCES recordings (id) ON DELETE CASCADE,
    source TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,  -- NULL: unknown
    score REAL,
    corrected INTEGER NOT NULL DEFAULT 0  -- 1: the user chose person_id, and nothing else may
);
CREATE INDEX sightings_by_person ON sightings (person_id, started);
CREATE INDEX sightings_by_source ON sightings (source, started);
CREATE INDEX sightings_by_time ON sightings (recording_id, started);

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

-- Visits that have had no `left` event yet. After a crash, the next start sends it.
CREATE TABLE open_visits (
    visit TEXT PRIMARY KEY,
    camera TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE
);
CREATE INDEX open_visits_by_person ON open_visits (person_id);

-- Events that wait for delivery. Names are filled in when they leave.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination TEXT NOT NULL,
    time REAL NOT NULL,
    person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    previous_person_id INTEGER REFERENCES people (id) ON DELETE CASCADE,
    payload TEXT NOT NULL
);
CREATE INDEX outbox_by_destination ON outbox (destination, id);
CREATE INDEX outbox_by_person ON outbox (person_id);
CREATE INDEX outbox_by_previous_person ON outbox (previous_person_id);

-- What a broker retains for us, so that it can be cleared later. Topics hold ids, never names.
CREATE TABLE retained_topics (
    broker TEXT NOT NULL,
    topic TEXT NOT NULL,
    PRIMARY KEY (broker, topic)
);

CREATE TABLE settings (key TEXT PRIMARY KEY, value NOT NULL);

-- Video files that `index` has begun. Their sightings' times count from the start of the file.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    fingerprint BLOB NOT NULL,
    parts INTEGER NOT NULL
);
CREATE INDEX recordings_by_fingerprint ON recordings (fingerprint);

-- The parts that are done. Each is added in one transaction with its sightings.
CREATE TABLE recording_parts (
    recording_id INTEGER NOT NULL REFERENCES recordings (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    problem TEXT,  -- why some of it could not be read
    PRIMARY KEY (recording_id, number)
);

-- A finished visit's next best views. A sighting's vector pools them with its best one.
CREATE TABLE sighting_other_views (
    sighting_id INTEGER NOT NULL REFERENCES sightings (id) ON DELETE CASCADE,
    view BLOB NOT NULL
);
CREATE INDEX other_views_by_sighting ON sighting_other_views (sighting_id);

-- Unknown sightings that are taken for one person share a visitor's number.
CREATE TABLE sighting_visitors (
    sighting_id INTEGER PRIMARY KEY REFERENCES sightings (id) ON DELETE CASCADE,
    visitor INTEGER NOT NULL
);
CREATE INDEX sightings_by_visitor ON sighting_visitors (visitor);

-- A cache for search: the vectors of 1,024 consecutive sighting ids, packed. The triggers drop a
-- block with any change to it, so it never holds a face that is gone.
CREATE TABLE search_blocks (
    number INTEGER NOT NULL,  -- sighting id >> 10
    tag TEXT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (number, tag)
);
CREATE TRIGGER view_added AFTER INSERT ON sighting_views BEGIN
    DELETE FROM sighting_vectors WHERE sighting_id = new.sighting_id;
    DELETE FROM search_blocks WHERE number = new.sighting_id >> 10;
END;
CREATE TRIGGER other_view_added AFTER INSERT ON sighting_other_views BEGIN
    DELETE FROM sighting_vectors WHERE sighting_id = new.sighting_id;
    DELETE FROM search_blocks WHERE number = new.sighting_id >> 10;
END;
CREATE TRIGGER view_changed AFTER UPDATE ON sighting_views BEGIN
    DELETE FROM sighting_vectors WHERE sighting_id = new.sighting_id;
    DELETE FROM search_blocks WHERE number = new.sighting_id >> 10;
END;
CREATE TRIGGER view_removed AFTER DELETE ON sighting_views BEGIN
    DELETE FROM search_blocks WHERE number = old.sighting_id >> 10;
END;
