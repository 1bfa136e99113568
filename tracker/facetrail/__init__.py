"""Finds, follows and names faces in live video on an ordinary CPU."""
