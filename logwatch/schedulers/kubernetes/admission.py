"""The admission webhook's answers: new pods get their trial's exclusions, and new Jobs what they opted in to."""

import asyncio
import base64
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from logwatch.decisions.gangs import gang_of
from logwatch.errors import LogwatchError
from logwatch.schedulers.kubernetes.controller import Controller
from logwatch.schedulers.kubernetes.injection import Injector, Json, opt_in, part_of
from logwatch.schedulers.kubernetes.layers import layer_texts
from logwatch.schedulers.kubernetes.names import EXCLUDED_ANNOTATION, READER_LABEL, SIDECAR
from logwatch.schedulers.kubernetes.objects import Metadata, Object
from logwatch.schedulers.kubernetes.ruling import Ruling
from logwatch.schedulers.kubernetes.view import Tracked
from logwatch.schedulers.kubernetes.workloads import workload_of
from logwatch.text import OWN_PREFIX, printable

log = logging.getLogger(__name__)

API_SECONDS = 2
"""How long an answer waits for the API server, beyond the wait for reports."""


class Kind(Struct):
    kind: str


class Request(Struct):
    uid: str
    kind: Kind
    operation: str
    object: Raw
    namespace: str = ""


class Review(Struct):
    request: Request


class Answer(Struct):
    changes: dict[str, object] = {}
    """New values, by JSON pointer."""
    warnings: Sequence[str] = ()
    refusal: str | None = None


class Admission:
    def __init__(self, controller: Controller, injector: Injector | None) -> None:
        self._controller, self._injector = controller, injector
        self._last: tuple[object, Ruling] | None = None
        """A Job's pods come in bursts, and one ruling serves them all."""

    async def review(self, review: Review) -> Json:
        """Whatever goes wrong, the object is admitted as it came."""
        request, metrics, answer = review.request, self._controller.metrics, Answer()
        try:
            with metrics.admission_seconds.time():
                answer = await self._answer(request)
            result = "refused" if answer.refusal else "changed" if answer.changes else "unchanged"
        except Exception as error:
            unforeseen = not isinstance(error, LogwatchError | TimeoutError)
            log.warning(
                "admitted a %s in %s unchanged: %r", request.kind.kind, request.namespace, error, exc_info=unforeseen
            )
            answer, result = Answer(warnings=["the webhook failed, so this is admitted unchanged"]), "error"
        metrics.admissions.labels(result).inc()
        response: Json = {"uid": request.uid, "allowed": not answer.refusal}
        if answer.refusal:
            response["status"] = {"code": 403, "message": answer.refusal}
        if answer.warnings:
            response["warnings"] = [OWN_PREFIX + printable(text) for text in answer.warnings]
        if answer.changes:
            patch = [{"op": "add", "path": path, "value": value} for path, value in answer.changes.items()]
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.encode(patch)).decode()}
        return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

    async def _answer(self, request: Request) -> Answer:
        metadata = replace(json.decode(request.object, type=Object).metadata, namespace=request.namespace)
        if request.operation != "CREATE" or READER_LABEL not in metadata.labels:
            return Answer()
        if request.kind.kind == "Pod":
            return await self._pod(metadata, request.object)
        return await self._job(metadata, json.decode(request.object)) if request.kind.kind == "Job" else Answer()

    async def _pod(self, metadata: Metadata, raw: Raw) -> Answer:
        view, started = self._controller.view, time.monotonic()
        if (workload := workload_of(metadata)) is None:
            return Answer()
        deadline = started + self._controller.report_wait + API_SECONDS
        with suppress(TimeoutError, LogwatchError):
            async with asyncio.timeout(deadline - started):
                await view.until_current()
                await view.catch_up(workload)
        gang = gang_of(metadata.annotations)
        # The first pod of a gang's new member has no history but the others'.
        joins = (one for one in view.gang(workload.namespace, gang.id if gang else None) if not one.record.closed)
        tracked = view.trials.get(workload) or next(joins, None)
        if tracked is None or not tracked.troubled:
            return Answer()
        await self._reports(view.members(tracked), started)
        with suppress(TimeoutError, LogwatchError):
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._controller.load(tracked)
        ruling = self._ruling(tracked)
        if ruling.stops and tracked.workload == workload:
            # Anyone who can reach the webhook can ask, so this quotes no log.
            return Answer(refusal=f"retries are cancelled; see: logwatch explain {workload.trial.id}")
        if not (nodes := ruling.verdict.exclude_nodes):
            return Answer()
        affinity = keeping_off(json.decode(raw)["spec"].get("affinity") or {}, nodes)
        annotations = metadata.annotations | {EXCLUDED_ANNOTATION: ",".join(nodes)}
        return Answer({"/spec/affinity": affinity, "/metadata/annotations": annotations})

    async def _reports(self, members: Sequence[Tracked], started: float) -> None:
        """Waits for the failed pods' reports. One that did not come in time holds up no later pod."""
        controller = self._controller
        while owed := [(one, uid) for one in members for uid in one.failed_at]:
            try:
                async with asyncio.timeout(started + controller.report_wait - time.monotonic()):
                    with controller.metrics.waiting.track_inprogress():
                        await controller.news.wait()
            except TimeoutError:
                for one, uid in owed:
                    if one.failed_at.pop(uid, None) is not None:
                        controller.metrics.late_reports.inc()
                return

    def _ruling(self, tracked: Tracked) -> Ruling:
        key = [(member, member.version) for member in self._controller.view.members(tracked)]
        if self._last is None or self._last[0] != key or self._last[1].stops:
            self._last = key, self._controller.ruling(tracked)
        return self._last[1]

    async def _job(self, metadata: Metadata, job: Json) -> Answer:
        before = deepcopy(job["spec"])
        warnings = opt_in(job)
        if metadata.labels[READER_LABEL] == SIDECAR and self._injector:
            own = job["spec"]["template"]["metadata"].get("annotations") or {}
            async with asyncio.timeout(self._controller.report_wait + API_SECONDS):
                texts = await layer_texts(self._controller.api, metadata.namespace, metadata.annotations, own)
            warnings += self._injector.inject(job, texts)
        return Answer({} if job["spec"] == before else {"/spec": job["spec"]}, warnings)


def keeping_off(affinity: Json, nodes: Sequence[str]) -> Json:
    """Terms are alternatives, so each one gets the exclusions. An empty term matches no node, and must stay so."""
    affinity = deepcopy(affinity)
    required = part_of(affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    # A field selector takes one value.
    wanted = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{"matchFields": wanted}]
    for term in required["nodeSelectorTerms"]:
        if (fields := term.get("matchFields") or []) or term.get("matchExpressions"):
            term["matchFields"] = [*fields, *(one for one in wanted if one not in fields)]
    return affinity
