"""Whose pod it is. The trial is the owning Job, or its JobSet or PyTorchJob where there is one."""

from msgspec import Struct

from logwatch.model.trial import Trial
from logwatch.schedulers.kubernetes.objects import Metadata

API_VERSIONS = {"Job": "batch/v1", "JobSet": "jobset.x-k8s.io/v1alpha2", "PyTorchJob": "kubeflow.org/v1"}
TRIAL_PREFIX = "k8s/"

_JOBSET_NAME = "jobset.sigs.k8s.io/jobset-name"
_JOBSET_UID = "jobset.sigs.k8s.io/jobset-uid"
_NAME_LABELS = {"Job": "job-name", "JobSet": _JOBSET_NAME, "PyTorchJob": "training.kubeflow.org/job-name"}


class Workload(Struct, frozen=True):
    kind: str
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, kind: str, metadata: Metadata) -> "Workload":
        return cls(kind, metadata.namespace, metadata.name, metadata.uid)

    @property
    def trial(self) -> Trial:
        return Trial(f"{TRIAL_PREFIX}{self.namespace}/{self.name}", self.namespace, self.uid)

    @property
    def pod_selector(self) -> str:
        return f"{_NAME_LABELS[self.kind]}={self.name}"

    @property
    def path(self) -> str:
        return f"{collection(self.kind, self.namespace)}/{self.name}"


def collection(kind: str, namespace: str | None = None) -> str:
    return f"/apis/{API_VERSIONS[kind]}{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s"


def workload_of(pod: Metadata) -> Workload | None:
    """None for a pod that nothing retries. A user writes these fields, so they name only their own namespace."""
    owner = next((one for one in pod.owner_references if one.controller), None)
    if owner is None or API_VERSIONS.get(owner.kind) != owner.api_version:
        return None
    if owner.kind == "Job" and pod.labels.get(_JOBSET_NAME) and pod.labels.get(_JOBSET_UID):
        return Workload("JobSet", pod.namespace, pod.labels[_JOBSET_NAME], pod.labels[_JOBSET_UID])
    if not owner.name.replace("-", "").replace(".", "").isalnum():
        return None
    return Workload(owner.kind, pod.namespace, owner.name, owner.uid)
