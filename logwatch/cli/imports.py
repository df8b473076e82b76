"""Makes a command's imports cheaper."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_CERTIFICATES = "SSL_CERT_FILE"


@contextmanager
def quick_imports() -> Iterator[None]:
    """What is imported lives as long as the process, so the collector is spared it, now and later.

    On import, aiohttp parses every CA certificate twice, for two default TLS contexts. They are left without any, so
    a client must bring a context of its own, as the webhooks do.
    """
    chosen = os.environ.get(_CERTIFICATES)
    os.environ[_CERTIFICATES] = os.devnull
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if chosen is None:
            del os.environ[_CERTIFICATES]
        else:
            os.environ[_CERTIFICATES] = chosen
