"""Reads training logs and tells the scheduler whether, and where, to retry."""

__version__ = "0.1.0"
