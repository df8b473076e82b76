"""Checks of what every daemon needs, whatever its scheduler."""

import os
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from logwatch.config.schema import Config
from logwatch.config.secrets import read_secret
from logwatch.desks.client import Client, NoDaemon
from logwatch.doctor.check import Check, failed, ok, warning
from logwatch.engine.catalog import read_operator_layers
from logwatch.engine.kernel import KMSG
from logwatch.pipeline.examples import failed_examples
from logwatch.policy.merge import merge
from logwatch.tailer.opening import open_log
from logwatch.tailer.pattern import PathPattern
from logwatch.tailer.scout import mount_of
from logwatch.text import counted

MAX_FILES = 200
_LOW_BYTES = 256 << 20
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph")


def policies(config: Config) -> Iterator[Check]:
    merged = merge(read_operator_layers(config)).policies
    if problem := next(failed_examples(merged), None):
        yield failed("policies", problem)
    elif merged:
        yield ok("policies", f"{len(merged)} in force")
    else:
        yield warning("policies", "there are none, so nothing will match")


def state_folder(config: Config) -> Iterator[Check]:
    state = Path(config.state)
    nearest = next(folder for folder in (state, *state.parents) if folder.exists())
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines())
    kind = {point: kind for _, point, kind, *_ in mounts}.get(mount_of(str(nearest.resolve())))
    if not nearest.is_dir():
        yield failed("state", f"{nearest} is not a folder")
    elif not os.access(nearest, os.W_OK | os.X_OK):
        yield failed("state", f"uid {os.geteuid()} cannot write to {nearest}: run this as the daemon's user")
    elif kind in _NETWORK_FILE_SYSTEMS:
        yield failed("state", f"{state} is on {kind}, and the ledger needs a local disk")
    elif (free := shutil.disk_usage(nearest).free) < _LOW_BYTES:
        yield warning("state", f"{state} has only {free >> 20} MiB free; reading pauses when the disk is full")
    else:
        yield ok("state", f"{state} can be {'written' if nearest == state else 'made'}")


def secrets(config: Config) -> Iterator[Check]:
    for path in filter(None, (config.token_file, *(webhook.secret_file for webhook in config.webhooks))):
        read_secret(path)
        if os.stat(path).st_mode & 0o004:
            yield warning("secrets", f"every user can read {path}: chmod o-r it")
        else:
            yield ok("secrets", f"{path} can be read")


def daemon(config: Config) -> Iterator[Check]:
    try:
        Client(config.state).call(object, "/api/v1/trials?limit=1")
    except NoDaemon as error:
        yield warning("daemon", str(error))
    else:
        yield ok("daemon", "it answers")


def sources(config: Config) -> Iterator[Check]:
    for source in config.sources:
        errors: list[OSError] = []
        paths = [path for path, _ in islice(PathPattern(source.path).walk(failed=errors.append), MAX_FILES)]
        for path in paths:
            try:
                os.close(open_log(path, None, os.stat(path).st_ino))
            except OSError as error:
                errors.append(error)
        if errors:
            yield failed("sources", f"{source.path}: cannot read {errors[0].filename}: {errors[0].strerror}")
        elif paths:
            first = "the first " if len(paths) == MAX_FILES else ""
            yield ok("sources", f"{source.path}: {first}{counted(len(paths), 'file')} can be read")
        else:
            yield warning("sources", f"no file matches {source.path} yet")


def kernel_log(config: Config) -> Iterator[Check]:
    if config.kernel:
        try:
            os.close(os.open(KMSG, os.O_RDONLY | os.O_NONBLOCK))
        except OSError as error:
            yield failed("kernel", f"cannot read {KMSG}: {error.strerror} (it takes root with CAP_SYSLOG)")
        else:
            yield ok("kernel", f"{KMSG} can be read")
