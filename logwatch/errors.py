"""Errors that reach the user as one message, with no traceback."""


class LogwatchError(Exception):
    exit_code = 1


class UsageError(LogwatchError):
    """Bad usage or configuration."""

    exit_code = 2
