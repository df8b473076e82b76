"""Requests to the API server. lightkube supplies the credentials, and renews a token that has been rotated."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Generic, TypeVar

from msgspec import DecodeError, Raw, Struct, field, json

from logwatch.errors import LogwatchError, UsageError

try:
    import httpx2 as httpx
    from lightkube import ConfigError, KubeConfig
    from lightkube.config.client_adapter import AsyncClient, ConnectionParams
    from lightkube.config.kubeconfig import SingleConfig
except ModuleNotFoundError:
    raise UsageError("Kubernetes needs an extra: pip install '.[kubernetes]' in a checkout") from None

T = TypeVar("T")

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_PAGE = 250
_WATCH_SECONDS = 60
"""A watch is renewed this often, so a connection that died in silence is noticed."""


class ApiError(LogwatchError):
    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(f"Kubernetes: {message}")
        self.status, self.retry_after = status, retry_after
        """`status` is the HTTP status, or 0 if there was no answer."""


class Status(Struct):
    code: int = 0
    message: str = ""


class ListMetadata(Struct, rename="camel"):
    resource_version: str = ""
    next: str = field(default="", name="continue")


class Page(Struct, Generic[T]):
    metadata: ListMetadata
    items: list[T]


class WatchEvent(Struct):
    type: str
    object: Raw


class Api:
    def __init__(self, config: SingleConfig) -> None:
        self._server = config.cluster.server
        self.namespace = config.namespace
        """That of the kubeconfig's context, or of the pod that this runs in."""
        self._http = AsyncClient(config, ConnectionParams())

    async def close(self) -> None:
        await self._http.aclose()

    async def get(self, path: str, kind: type[T]) -> T | None:
        """None if there is no such object."""
        try:
            return await self._request("GET", path, kind)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(self, path: str, kind: type[T], **query: str) -> Page[T]:
        page_of = Page[kind]  # type: ignore[valid-type]
        whole = await self._request("GET", path, page_of, params=query | {"limit": _PAGE})
        while after := whole.metadata.next:
            page = await self._request("GET", path, page_of, params=query | {"limit": _PAGE, "continue": after})
            whole.items += page.items
            whole.metadata = page.metadata
        return whole

    async def create(self, path: str, body: object, kind: type[T]) -> T:
        return await self._request("POST", path, kind, json=body)

    async def patch(self, path: str, body: object, kind: type[T], style: str = MERGE) -> T:
        return await self._request("PATCH", path, kind, json=body, headers={"Content-Type": style})

    @asynccontextmanager
    async def watch(self, path: str, version: str, **query: str) -> AsyncIterator[AsyncIterator[WatchEvent]]:
        """Entered once the server has accepted the watch."""
        query |= {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query |= {"timeoutSeconds": str(_WATCH_SECONDS)}
        with self._failures():
            timeout = httpx.Timeout(10, read=_WATCH_SECONDS + 10)
            async with self._http.stream("GET", path, params=query, timeout=timeout) as response:
                await _check(response)
                yield _events(response)

    async def _request(self, method: str, path: str, kind: type[T], **options: Any) -> T:
        with self._failures():
            response = await self._http.request(method, path, **options)
            await _check(response)
            return json.decode(response.content, type=kind)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, ConfigError, DecodeError, OSError) as error:
            raise ApiError(f"no answer from {self._server}: {str(error) or type(error).__name__}") from None


async def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    try:
        message = json.decode(await response.aread(), type=Status).message
    except DecodeError:
        message = response.reason_phrase
    wait = response.headers.get("Retry-After", "")
    raise ApiError(message, response.status_code, int(wait) if wait.isdecimal() else 0)


async def _events(response: httpx.Response) -> AsyncIterator[WatchEvent]:
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            event = json.decode(line, type=WatchEvent)
            if event.type == "ERROR":
                status = json.decode(event.object, type=Status)
                raise ApiError(status.message, status.code)
            yield event


@asynccontextmanager
async def connect() -> AsyncIterator[Api]:
    """As kubectl does: by `KUBECONFIG`, else `~/.kube/config`, else as the pod that this runs in."""
    import yaml

    try:
        api = Api(_credentials())
    except (
        ConfigError,
        OSError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        AssertionError,
        yaml.YAMLError,
    ) as error:
        raise UsageError(f"cannot use the kubeconfig: {error}") from None
    try:
        yield api
    finally:
        await api.close()


def _credentials() -> SingleConfig:
    named = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    files = [KubeConfig.from_file(path) for path in named.split(":") if os.path.isfile(path)]
    if not files:
        if "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise ConfigError(f"there is no {named}, and this is no pod")
        files = [KubeConfig.from_service_account()]
    context = next((file.current_context for file in files if file.current_context), None)
    config = next((file for file in files if context in file.contexts), files[0]).get(context)
    assert config is not None
    if config.user and config.user.exec:
        # lightkube knows the protocol of credential plugins only by its older name. Their output is the same.
        config.user.exec.apiVersion = "client.authentication.k8s.io/v1beta1"
    return config
