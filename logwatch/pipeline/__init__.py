"""The one way from a log's bytes to a report, shared by every command."""
