"""The log of a long-running command: one safe line per event, with its level in the form that the journal reads."""

import logging
import os
from contextlib import suppress

from logwatch.text import OWN_PREFIX, printable

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _Lines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._journal = False
        with suppress(OSError):
            info = os.fstat(2)
            self._journal = os.environ.get("JOURNAL_STREAM") == f"{info.st_dev}:{info.st_ino}"

    def format(self, record: logging.LogRecord) -> str:
        if self._journal:
            lead = f"<{_PRIORITIES.get(record.levelno, 6)}>"
        else:
            lead = OWN_PREFIX + ("" if record.levelno == logging.INFO else f"{record.levelname.lower()}: ")
        trace = self.formatException(record.exc_info).splitlines() if record.exc_info else []
        return "\n".join(lead + printable(line) for line in (record.getMessage(), *trace))


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("logwatch").setLevel(level)
    # It prints a traceback for each malformed request, which anyone can send.
    logging.getLogger("aiohttp.server").addFilter(lambda record: "BadHttp" not in repr(record.exc_info))
