"""Whether an engine works alone or in a fleet."""

from logwatch.config.schema import Config
from logwatch.engine.engine import Engine


def engine_for(config: Config) -> type[Engine]:
    if config.ledger is None:
        return Engine
    from logwatch.fleet.engine import FleetEngine

    return FleetEngine
