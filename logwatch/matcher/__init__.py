"""Finds the lines of a block that match policies."""
