"""Network addresses in the config. A URL can hold a password or a token, so no message repeats one."""

from urllib.parse import urlsplit

from logwatch.documents.node import quoted


def split_listen(text: str) -> tuple[str, int]:
    """`HOST:PORT` or `[IPV6]:PORT`. `:PORT` is every address, and a port alone is loopback. Raises ValueError."""
    address = text.strip()
    if address.isdecimal():
        address = "127.0.0.1:" + address
    try:
        parts = urlsplit("//" + address)
        if parts.port is not None and parts.netloc == address and not {"@", " "} & set(address):
            return parts.hostname or "0.0.0.0", parts.port
    except ValueError:
        pass
    raise ValueError(
        f"expected HOST:PORT with a port up to 65535, such as 127.0.0.1:9750 or [::1]:9750, got {quoted(text)}"
    )


def checked_listen(text: str) -> str:
    split_listen(text)
    return text.strip()


def checked_webhook_url(text: str) -> str:
    url = text.strip()
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and len(url.split()) == 1:
            return url
    except ValueError:
        pass
    raise ValueError("expected a URL such as https://HOST[:PORT]/PATH")


def checked_ledger_url(text: str) -> str:
    url = text.strip()
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError(
            "expected a URL that starts with postgresql://. Without one, the ledger is in the state folder"
        )
    return url
