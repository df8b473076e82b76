"""Who is asking. The operator holds the token; over the Unix socket, the kernel says who a user is."""

import hmac
import os
import secrets
import socket
import struct
from contextlib import suppress

from aiohttp import web
from msgspec import Struct

from logwatch.config.schema import Config
from logwatch.config.secrets import read_secret

TOKEN = web.AppKey("token", str)


class Caller(Struct, frozen=True):
    name: str
    owner: str | None = None
    """Whose trials it may see. None for the operator, who sees all."""


def operator_token(config: Config) -> str:
    """That of `token_file`, or else one that is made on first use and kept in the state folder."""
    path = config.token_file or os.path.join(config.state, "token")
    if not config.token_file and not (os.path.exists(path) and os.path.getsize(path)):
        with open(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "w") as file:
            file.write(secrets.token_hex(32) + "\n")
    return read_secret(path)


def caller_of(request: web.Request) -> Caller:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    offered_bytes = offered.strip().encode(errors="replace")
    if scheme.lower() == "bearer" and hmac.compare_digest(offered_bytes, request.app[TOKEN].encode()):
        return Caller("token")
    peer = request.get_extra_info("socket")
    if peer is not None and peer.family == socket.AF_UNIX:
        with suppress(OSError):
            _, uid, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            return Caller(f"uid {uid}", None if uid in (0, os.geteuid()) else str(uid))
    raise web.HTTPUnauthorized(text="this needs the operator's token", headers={"WWW-Authenticate": "Bearer"})


def operator_of(request: web.Request) -> Caller:
    if (caller := caller_of(request)).owner is not None:
        raise web.HTTPForbidden(text="only the operator may do this")
    return caller
