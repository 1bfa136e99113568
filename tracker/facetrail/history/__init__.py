"""Who was seen when: visits, sightings, search, visitors and corrections."""
