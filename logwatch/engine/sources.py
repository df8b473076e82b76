"""Logs that a path pattern finds: the path tells the trial, and the file's owner is the trial's."""

import os
import sys

from logwatch.config.load import this_host
from logwatch.config.schema import Config, SourceConfig
from logwatch.model.trial import Trial
from logwatch.pipeline.tally import Origin
from logwatch.tailer.cursor import Layering, Log
from logwatch.tailer.mounts import Mounted
from logwatch.tailer.pattern import Captures, PathPattern
from logwatch.tailer.scout import Source
from logwatch.text import spelled


def pattern_source(source: SourceConfig, config: Config) -> Source:
    return mounted_source(Mounted(source), config)


def mounted_source(mounted: Mounted, config: Config) -> Source:
    source = mounted.source
    pattern = PathPattern(source.path)
    host, state = this_host(), os.path.join(config.state, "")
    plain = Layering()

    def describe(path: str, captures: Captures, info: os.stat_result) -> Log | None:
        if path.startswith(state) or not mounted.admits(info):
            return None
        if not path.isascii():
            path = spelled(path)
            captures = pattern.match(path) or Captures()
        captures, owner = mounted.complete(captures), mounted.uid or info.st_uid
        user_layer = source.config and captures.fill(source.config)
        return Log(
            trial=Trial(captures.trial_id(path), sys.intern(str(owner))),
            attempt=captures.attempt or 0,
            origin=Origin(
                file=path,
                node=captures.node or config.node or host,
                node_source="path" if captures.node else "flag" if config.node else "host",
                rank=captures.rank,
            ),
            layering=Layering(config=user_layer, owner=owner) if user_layer else plain,
            experiment=captures.experiment,
            read_as=mounted.uid,
        )

    return Source(pattern, describe, mounted.uid)
