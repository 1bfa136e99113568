"""People and sightings in SQLite."""
