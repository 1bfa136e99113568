"""Adds people to the gallery from photos, folders, videos and picked faces."""

from facetrail.library.enrolment.report import Note, Reason, Report
from facetrail.library.enrolment.selection import GalleryEnroller, enrol_folder

__all__ = ["GalleryEnroller", "Note", "Reason", "Report", "enrol_folder"]
