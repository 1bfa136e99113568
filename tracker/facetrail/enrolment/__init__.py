"""Adds people to the gallery from photos, folders, videos and picked faces."""

from facetrail.enrolment.enroller import Enroller, enrol_folder
from facetrail.enrolment.report import Note, Reason, Report

__all__ = ["Enroller", "Note", "Reason", "Report", "enrol_folder"]
