"""Enrolling, deciding, search and visitors, on the store."""
