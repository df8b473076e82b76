"""Answers that a real API server cannot be made to give on cue. The rest is in tests/integration/kubernetes."""

import asyncio
import json

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from prometheus_client import CollectorRegistry

from logwatch.schedulers.kubernetes import watch
from logwatch.schedulers.kubernetes.api import connect
from logwatch.schedulers.kubernetes.controller import Controller
from logwatch.schedulers.kubernetes.metrics import ControllerMetrics
from tests.decisions.logs import OOM
from tests.schedulers.kubernetes.pods import JOB, pod
from tests.support import logwatch

OWNED = {
    "namespace": JOB.namespace,
    "ownerReferences": [
        {"apiVersion": "batch/v1", "kind": "Job", "name": JOB.name, "uid": JOB.uid, "controller": True}
    ],
}


class MoodyServer:
    """One Job. Its pod fails while the first watch is expiring, and each write is first refused in several ways."""

    def __init__(self):
        self.job = {"metadata": {"name": JOB.name, "namespace": JOB.namespace, "uid": JOB.uid, "resourceVersion": "1"}}
        self.pod, self.requests, self.events = pod("a", metadata=OWNED), 0, asyncio.Queue()
        self._refusals = {"PATCH": [429, 409, 500], "POST": [429, 503]}

    async def answer(self, request):
        self.requests += 1
        if refusals := self._refusals.get(request.method):
            return web.Response(status=refusals.pop(), text="not now")
        if request.method == "POST":
            self.events.put_nowait(await request.json())
            return web.json_response({})
        if request.path == JOB.path:
            if request.method == "PATCH":
                patch = await request.json()
                self.job = patch | {"metadata": self.job["metadata"] | patch["metadata"] | {"resourceVersion": "2"}}
                del self.job["metadata"]["annotations"]["logwatchd/release"]
            return web.json_response(self.job)
        if "/configmaps/" in request.path:
            raise web.HTTPNotFound
        is_pods = request.path.endswith("/pods")
        if "watch" not in request.query:
            items = [self.pod] if is_pods else []
            return web.Response(body=msgspec.json.encode({"metadata": {"resourceVersion": "1"}, "items": items}))
        if is_pods and not self.pod.has_ended:
            self.pod = pod("a", ended=9, error=OOM, metadata=OWNED)
            return web.Response(text='{"type": "ERROR", "object": {"code": 410, "message": "too old"}}\n')
        return await asyncio.Future()


@pytest.fixture
async def server(tmp_path, monkeypatch):
    moody, app = MoodyServer(), web.Application()
    app.router.add_route("*", "/{path:.*}", moody.answer)
    async with TestServer(app, host="127.0.0.1", shutdown_timeout=0.01) as served:
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{served.port}"}}],
            "users": [{"name": "c", "user": {"token": "t"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/missing:{tmp_path}/kubeconfig")
        yield moody


async def test_a_decision_survives_an_expired_watch_conflicts_and_throttling(server, monkeypatch):
    monkeypatch.setattr(watch, "RETRY_SECONDS", 0)
    announced = []
    async with connect() as api:
        running = asyncio.create_task(
            Controller(api, (), ControllerMetrics(CollectorRegistry()), announced.append, 5).run()
        )
        event = await server.events.get()
        running.cancel()
        await asyncio.wait([running])
    assert event["reason"] == "RetriesCancelled"
    assert server.job["spec"] == {"backoffLimit": 0}
    assert [decision.action for decision in announced] == ["cancel_retries"]


async def test_the_cluster_is_asked_only_when_it_is_meant(server, tmp_path):
    for args in (["status"], ["explain", "train"], ["explain", "k8s/team/train", "--state", tmp_path]):
        await asyncio.to_thread(logwatch, *args)
    assert server.requests == 0
    assert "unknown trial" in (await asyncio.to_thread(logwatch, "explain", "k8s/team/train")).stderr
    assert server.requests


@pytest.mark.parametrize("text", [None, "", "a: [", "clusters: 3", "clusters: []\ncontexts: []"])
def test_a_bad_kubeconfig_is_one_clear_error(tmp_path, monkeypatch, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    result = logwatch("status", "--kubernetes")
    assert result.returncode == 2
    assert result.stderr.startswith("logwatch: cannot use the kubeconfig")
