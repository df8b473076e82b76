"""Every key of the config file. Durations are seconds once loaded, and paths are absolute."""

import zlib
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from logwatch.config.addresses import checked_ledger_url, checked_listen, checked_webhook_url
from logwatch.documents.convert import ReadBy, text_of
from logwatch.documents.values import Duration, Path

Listen = Annotated[str, ReadBy(lambda node: checked_listen(text_of(node)))]
LedgerUrl = Annotated[str, ReadBy(lambda node: checked_ledger_url(text_of(node)))]
WebhookUrl = Annotated[str, ReadBy(lambda node: checked_webhook_url(text_of(node)))]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class SourceConfig(Section, frozen=True, kw_only=True):
    path: Path
    """A path pattern, such as `/runs/{experiment}/{trial}/{node}.log`."""
    config: Path | None = None
    """A user's layer, named by the same captures: `/runs/{experiment}/config.yaml`."""


class WebhookConfig(Section, frozen=True, kw_only=True):
    url: WebhookUrl
    secret_file: Path | None = None
    format: Literal["json", "slack"] = "json"

    @property
    def target(self) -> str:
        """Its name in the outbox and in messages. The rest of the URL may be a secret."""
        return f"webhook {urlsplit(self.url).hostname} {zlib.crc32(self.url.encode()):08x}"


class Config(Section, frozen=True, kw_only=True):
    state: Path = ""
    """The state folder. Loading fills in the default."""
    listen: Listen = "127.0.0.1:9750"
    token_file: Path | None = None
    ledger: LedgerUrl | None = None
    retention: Duration = 30 * 86400.0
    policies: tuple[Path, ...] = ()
    """The operator's layers, lowest first: the config file's, then each `-p`."""
    no_builtin: bool = False
    pools: dict[str, tuple[Path, ...]] = {}
    sources: tuple[SourceConfig, ...] = ()
    kernel: bool = False
    webhooks: tuple[WebhookConfig, ...] = ()
    node: str | None = None
    json: bool = False
