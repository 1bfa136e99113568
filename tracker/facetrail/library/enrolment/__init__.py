"""Chooses the views that stand for a person, from photos, folders, videos and picked faces."""
