"""Every key of the config file. Durations are seconds once loaded, and paths are absolute."""

import zlib
from fnmatch import fnmatchcase
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from logwatch.config.addresses import checked_ledger_url, checked_listen, checked_webhook_url
from logwatch.documents.convert import ReadBy, text_of
from logwatch.documents.values import Count, Duration, Path
from logwatch.policy.nodes import NodeList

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


class FleetConfig(Section, frozen=True, kw_only=True):
    wait: Duration = 5.0
    """How long a verdict waits for the other daemons that hold the trial's logs."""
    poll: Duration = 0.5
    """How often a daemon looks whether one is waiting for it."""

    def __post_init__(self) -> None:
        if not self.poll <= self.wait <= 60:
            raise ValueError("wait must lie between poll and 60s")


class QuarantineConfig(Section, frozen=True, kw_only=True):
    max_nodes: Count = 10
    max_share: Annotated[float, Meta(gt=0, le=1)] = 0.1
    max_rate: Annotated[int, Meta(ge=1)] = 5
    """One quarantine more within `rate_window` trips the breaker."""
    rate_window: Duration = 3600.0
    protected: tuple[str, ...] = ()
    """Node names, or globs."""
    dry_run: bool = False
    window: Duration = 86400.0
    """How long a fault is evidence."""
    trials: Annotated[int, Meta(ge=2)] = 3
    owners: Annotated[int, Meta(ge=2)] = 2
    kubernetes: bool = False
    """Cordons. A daemon with a `slurm` section drains."""
    trust_paths: bool = False
    """Users cannot choose what stands for `{node}` in a log's path."""


class SlurmConfig(Section, frozen=True, kw_only=True):
    enforce: tuple[str, ...] = ()
    """The partitions to act on, as names or globs. In the others, what would have been done is only recorded."""
    poll: Duration = 5.0

    def enforces(self, partition: str) -> bool:
        return any(fnmatchcase(partition, pattern) for pattern in self.enforce)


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
    kubernetes: bool = False
    """Whether to use the cluster that the kubeconfig names."""
    slurm: SlurmConfig | None = None
    fleet: FleetConfig = FleetConfig()
    quarantine: QuarantineConfig | None = None
    nodes: NodeList = ()
    webhooks: tuple[WebhookConfig, ...] = ()
    node: str | None = None
    json: bool = False
