"""Daemons that share one ledger."""
