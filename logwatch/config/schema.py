"""Every key of the config file. Durations are seconds once loaded, and paths are absolute."""

from typing import Literal

from msgspec import Struct


class Duration(float):
    """Seconds, written as a number or like `30d` and `1h30m`."""


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class SourceConfig(Section, frozen=True, kw_only=True):
    path: str
    """A path pattern, such as `/runs/{experiment}/{trial}/{node}.log`."""
    config: str | None = None
    """A user's layer, named by the same captures: `/runs/{experiment}/config.yaml`."""


class WebhookConfig(Section, frozen=True, kw_only=True):
    url: str
    secret_file: str | None = None
    format: Literal["json", "slack"] = "json"


class Config(Section, frozen=True, kw_only=True):
    state: str = ""
    """The state folder. Loading fills in the default."""
    listen: str = "127.0.0.1:9750"
    token_file: str | None = None
    ledger: str | None = None
    retention: Duration = Duration(30 * 86400)
    policies: tuple[str, ...] = ()
    """The operator's layers, lowest first: the config file's, then each `-p`."""
    no_builtin: bool = False
    pools: dict[str, tuple[str, ...]] = {}
    sources: tuple[SourceConfig, ...] = ()
    kernel: bool = False
    webhooks: tuple[WebhookConfig, ...] = ()
    node: str | None = None
    json: bool = False
