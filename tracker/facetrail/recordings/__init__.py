"""Recordings at any scale: index, search, returning strangers and blur."""
