"""Finds log files and follows them through rotation and truncation."""
