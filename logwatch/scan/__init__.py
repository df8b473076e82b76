"""Verdicts for finished logs, with no daemon and no state."""
