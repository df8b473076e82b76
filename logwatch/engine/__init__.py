"""Ties the tailer, the policies and the ledger together, for the daemon and for commands that run without it."""
