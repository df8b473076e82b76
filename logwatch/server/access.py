"""Who is asking. The operator holds the token; over the Unix socket, the kernel says who a user is."""

import base64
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
from logwatch.errors import UsageError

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
    if not (token := read_secret(path)).isprintable():
        raise UsageError(f"{path}: a token is sent in a header, and so must be one line of printable text")
    return token


def _offered_token(request: web.Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode(errors="replace")
    # A browser repeats a password on requests that other sites start, so one is good for reading only.
    if scheme.lower() == "basic" and request.method == "GET":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return b""


def caller_of(request: web.Request) -> Caller:
    if hmac.compare_digest(_offered_token(request), request.app[TOKEN].encode()):
        return Caller("token")
    peer = request.get_extra_info("socket")
    if peer is not None and peer.family == socket.AF_UNIX:
        with suppress(OSError):
            _, uid, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            return Caller(f"uid {uid}", None if uid in (0, os.geteuid()) else str(uid))
    challenge = "Bearer" if request.path.startswith("/api/") else 'Basic realm="logwatch"'
    raise web.HTTPUnauthorized(text="this needs the operator's token", headers={"WWW-Authenticate": challenge})


def operator_of(request: web.Request) -> Caller:
    if (caller := caller_of(request)).owner is not None:
        raise web.HTTPForbidden(text="only the operator may do this")
    return caller
