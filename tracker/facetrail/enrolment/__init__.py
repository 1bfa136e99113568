"""Adds people to the gallery from photos, folders, videos and picked faces."""

from facetrail.enrolment.enroller import GalleryEnroller, enrol_folder
from facetrail.enrolment.report import Note, Reason, Report

__all__ = ["GalleryEnroller", "Note", "Reason", "Report", "enrol_folder"]
