"""Logs that a path pattern finds: the path tells the trial, and the file's owner is the trial's."""

import os

from logwatch.config.load import this_host
from logwatch.config.schema import Config, SourceConfig
from logwatch.model.trial import Trial
from logwatch.pipeline.tally import Origin
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.tailer.scout import Source


def pattern_source(source: SourceConfig, config: Config) -> Source:
    pattern = PathPattern(source.path)
    host, state = this_host(), os.path.join(config.state, "")

    def describe(path: str, captures: Captures, info: os.stat_result) -> Log | None:
        if path.startswith(state):
            return None
        if not path.isascii():
            path = os.fsencode(path).decode(errors="backslashreplace")
            captures = pattern.match(path) or Captures()
        user_layer = source.config and captures.fill(source.config)
        return Log(
            trial=Trial(captures.trial_id(path), str(info.st_uid)),
            attempt=captures.attempt or 0,
            origin=Origin(
                file=path,
                node=captures.node or config.node or host,
                node_source="path" if captures.node else "flag" if config.node else "host",
                rank=captures.rank,
            ),
            layering=Layering(config=user_layer, owner=info.st_uid) if user_layer else Layering(),
            experiment=captures.experiment,
        )

    return Source(pattern, describe)
