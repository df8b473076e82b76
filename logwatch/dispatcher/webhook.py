"""Posts decisions to a URL, signed so that the receiver can tell who sent them, and when."""

import hashlib
import hmac
import ssl
import time

import aiohttp
from msgspec import json

from logwatch.config.schema import WebhookConfig
from logwatch.config.secrets import read_secret
from logwatch.dispatcher.dispatcher import Undelivered
from logwatch.dispatcher.slack import slack_message
from logwatch.ledger.outbox import Delivery

TIMEOUT_SECONDS = 10
_HOPELESS = {400, 405, 410, 413, 415, 422}
"""Statuses that fault the request itself. After any other, such as 401 or 404, the receiver may yet be put right."""


class Webhook:
    def __init__(self, config: WebhookConfig) -> None:
        self.name, self._config = config.target, config
        self._secret = read_secret(config.secret_file).encode() if config.secret_file else None
        self._tls = ssl.create_default_context()

    async def deliver(self, delivery: Delivery) -> None:
        slack = self._config.format == "slack"
        body = json.encode(slack_message(delivery.body) if slack else {"id": delivery.id, **json.decode(delivery.body)})
        timestamp = str(int(time.time()))
        headers = {"Content-Type": "application/json", "X-Logwatch-Id": delivery.id, "X-Logwatch-Timestamp": timestamp}
        if self._secret:
            signed = f"{timestamp},".encode() + body
            headers["X-Logwatch-Signature"] = hmac.new(self._secret, signed, hashlib.sha256).hexdigest()
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS), trust_env=True) as session,
                session.post(
                    self._config.url, data=body, headers=headers, allow_redirects=False, ssl=self._tls
                ) as response,
            ):
                if response.status >= 300:
                    raise Undelivered(f"HTTP {response.status}", final=response.status in _HOPELESS)
        except (aiohttp.ClientError, TimeoutError) as error:
            # Their messages can quote the URL, which may be a secret.
            raise Undelivered(getattr(error, "strerror", None) or type(error).__name__) from None
