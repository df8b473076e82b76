"""Changes to a new Job: its pods opt in with it, and get the sidecar and the failure rule where that is safe."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from logwatch.model.needs import GANG_CARDINALITY, GANG_ID
from logwatch.schedulers.kubernetes.layers import LayerText
from logwatch.schedulers.kubernetes.names import (
    AGENT,
    EXIT_STOP,
    LOGS_ANNOTATION,
    READER_LABEL,
    SIDECAR,
    SIDECAR_CONTAINER,
)
from logwatch.schedulers.kubernetes.sidecar_spec import (
    GUARANTEED,
    LAYERS_FOLDER,
    STATE_FOLDER,
    failure_rules,
    sidecar_container,
)

Json = dict[str, Any]

_STATE_VOLUME, _LAYERS_VOLUME = "logwatch-state", "logwatch-layers"
_MAX_LAYER_BYTES = 128 * 1024
"""Half of what an object's annotations hold."""
_MAX_RULES = 20
_SIDECAR_EXITS = {1, 2, EXIT_STOP, 137, 143}


def opt_in(job: Json) -> list[str]:
    """Hands the Job's label and gang down to its pods. Returns warnings."""
    metadata, template = job["metadata"], job["spec"]["template"]
    part_of(template, "metadata", "labels").setdefault(READER_LABEL, metadata["labels"][READER_LABEL])
    for key in (GANG_ID, GANG_CARDINALITY):
        if (value := _annotations(job).get(key)) is not None:
            part_of(template, "metadata", "annotations").setdefault(key, value)
    if metadata["labels"][READER_LABEL] not in (AGENT, SIDECAR):
        return [f"nothing reads this Job's logs: {READER_LABEL} must be {AGENT} or {SIDECAR}"]
    if template["spec"].get("restartPolicy") != "Never":
        return ["this Job's containers restart in place, whatever their logs say: set restartPolicy to Never"]
    return []


class Injector:
    def __init__(self, image: str, no_builtin: bool) -> None:
        self._image, self._flags = image, ["--no-builtin"] if no_builtin else []

    def inject(self, job: Json, layers: Sequence[LayerText]) -> list[str]:
        """Changes `job`, and returns warnings of what it left out."""
        template = job["spec"]["template"]
        pod = template["spec"]
        if any(one.get("name") == SIDECAR_CONTAINER for one in pod.get("initContainers") or ()):
            return []
        text = _annotations(template).get(LOGS_ANNOTATION) or _annotations(job).get(LOGS_ANNOTATION, "")
        patterns = [line.strip() for line in text.splitlines() if line.strip()]
        if why := _against_sidecar(job["spec"], patterns, layers):
            return [f"no sidecar was added: {why}"]
        self._add_sidecar(template, patterns, layers)
        if not (action := _rule_action(job)):
            return []
        if why := _against_rule(job):
            return [f"no failure rule was added, so only the controller can stop this Job: {why}"]
        policy = part_of(job["spec"], "podFailurePolicy")
        policy["rules"] = [*(policy.get("rules") or ()), *failure_rules(action)]
        job["spec"]["podReplacementPolicy"] = "Failed"
        return []

    def _add_sidecar(self, template: Json, patterns: Sequence[str], layers: Sequence[LayerText]) -> None:
        pod, flags = template["spec"], list(self._flags)
        writers = [found for pattern in patterns if (found := _writer(pod, pattern))]
        shared = {mount["mountPath"]: _read_only(mount) for _, mount in writers}
        mounts = [*shared.values(), {"name": _STATE_VOLUME, "mountPath": STATE_FOLDER}]
        volumes: list[Json] = [{"name": _STATE_VOLUME, "emptyDir": {}}]
        if layers:
            # A pod cannot mount another namespace's ConfigMap, so it carries its layers with it.
            items = []
            for number, layer in enumerate(layers):
                key = f"logwatchd/layer-{number}"
                part_of(template, "metadata", "annotations")[key] = layer.text
                name = f"{number:03}-{layer.origin.replace('/', '-')[:200].removesuffix('.yaml')}.yaml"
                items.append({"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
            volumes.append({"name": _LAYERS_VOLUME, "downwardAPI": {"items": items}})
            mounts.append({"name": _LAYERS_VOLUME, "mountPath": LAYERS_FOLDER, "readOnly": True})
            flags += ["-p", LAYERS_FOLDER]
        container = sidecar_container(self._image, [*flags, *patterns], mounts)
        if _is_guaranteed(pod):
            container["resources"] = {"requests": GUARANTEED, "limits": GUARANTEED}
        # As the writer's user, it can read what only that user may.
        context = writers[0][0].get("securityContext") or {}
        container["securityContext"] |= {
            k: context[k] for k in ("runAsUser", "runAsGroup", "runAsNonRoot") if k in context
        }
        pod["initContainers"] = [*(pod.get("initContainers") or ()), container]
        pod["volumes"] = [*(pod.get("volumes") or ()), *volumes]


def _is_guaranteed(pod: Json) -> bool:
    """A request that is left out equals its limit. The API server has already spelled equal quantities alike."""
    for container in (*pod["containers"], *(pod.get("initContainers") or ())):
        limits, requests = ((container.get("resources") or {}).get(key) or {} for key in ("limits", "requests"))
        if not all(name in limits and requests.get(name, limits[name]) == limits[name] for name in ("cpu", "memory")):
            return False
    return True


def _against_sidecar(spec: Json, patterns: Sequence[str], layers: Sequence[LayerText]) -> str | None:
    pod = spec["template"]["spec"]
    if pod.get("restartPolicy") != "Never":
        return "it needs restartPolicy Never"
    if not patterns:
        return f"the annotation {LOGS_ANNOTATION} must name the logs, such as /logs/*.log"
    for pattern in patterns:
        if not _writer(pod, pattern):
            return f"{pattern[:100]} is on no volume that a container mounts (without subPathExpr)"
    containers, volumes = ({one.get("name") for one in pod.get(key) or ()} for key in ("containers", "volumes"))
    if taken := (containers & {SIDECAR_CONTAINER}) | (volumes & {_STATE_VOLUME, _LAYERS_VOLUME}):
        return f"the name {taken.pop()} is taken"
    if sum(len(layer.text.encode()) for layer in layers) > _MAX_LAYER_BYTES:
        return f"its layers are more than {_MAX_LAYER_BYTES // 1024} KiB"
    for rule in _rules(spec):
        codes = rule.get("onExitCodes")
        if codes and not codes.get("containerName"):
            values = set(codes.get("values") or ())
            if _SIDECAR_EXITS - values if codes.get("operator") == "NotIn" else _SIDECAR_EXITS & values:
                return "its exit code could match a podFailurePolicy rule that has no containerName"
    return None


def _rule_action(job: Json) -> str | None:
    """None where one pod's log is not the whole story. The controller decides there, and lets the others finish."""
    spec, owners = job["spec"], job["metadata"].get("ownerReferences") or ()
    if any(owner.get("kind") == "JobSet" for owner in owners) or GANG_ID in _annotations(spec["template"]):
        return None
    if spec.get("backoffLimitPerIndex") is not None:
        return None if spec["template"]["spec"].get("subdomain") else "FailIndex"
    return "FailJob" if 1 in (spec.get("parallelism", 1), spec.get("completions")) else None


def _against_rule(job: Json) -> str | None:
    if len(_rules(job["spec"])) + len(failure_rules()) > _MAX_RULES:
        return f"a Job may have {_MAX_RULES} rules"
    # The API server has already filled in this default. Only `kubectl apply` and its like tell what was written.
    applied = [one for one in job["metadata"].get("managedFields") or () if one.get("operation") == "Apply"]
    written = f"{applied} {_annotations(job).get('kubectl.kubernetes.io/last-applied-configuration')}"
    if job["spec"].get("podReplacementPolicy") == "TerminatingOrFailed" and "podReplacementPolicy" in written:
        return "the rule needs podReplacementPolicy Failed"
    return None


def _writer(pod: Json, pattern: str) -> tuple[Json, Json] | None:
    """The container and the innermost mount that hold these logs."""
    path = PurePosixPath(posixpath.normpath(pattern))
    holders = [
        (container, mount)
        for container in pod["containers"]
        for mount in container.get("volumeMounts") or ()
        if path.is_absolute() and path.is_relative_to(mount["mountPath"])
    ]
    found = max(holders, key=lambda holder: len(holder[1]["mountPath"]), default=None)
    return None if found is None or found[1].get("subPathExpr") else found


def _read_only(mount: Json) -> Json:
    return {key: mount[key] for key in ("name", "mountPath", "subPath") if key in mount} | {"readOnly": True}


def _rules(spec: Json) -> list[Json]:
    return (spec.get("podFailurePolicy") or {}).get("rules") or []


def _annotations(item: Json) -> dict[str, str]:
    return (item.get("metadata") or {}).get("annotations") or {}


def part_of(item: Json, *keys: str) -> Json:
    """The mapping at this path, made if it is missing."""
    for key in keys:
        item[key] = item.get(key) or {}
        item = item[key]
    return item
