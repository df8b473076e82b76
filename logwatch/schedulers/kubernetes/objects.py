"""The fields that logwatch reads of the API's objects. Decoding skips the rest, so a cache of them stays small."""

from datetime import datetime

from msgspec import Struct

from logwatch.model.needs import Operator


class Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pass


class OwnerReference(Part, frozen=True, kw_only=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(Part, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0


class Object(Part, frozen=True, kw_only=True):
    metadata: Metadata = Metadata()


class Condition(Part, frozen=True, kw_only=True):
    type: str
    status: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class ConfigMap(Object, frozen=True, kw_only=True):
    data: dict[str, str] = {}


class Requirement(Part, frozen=True, kw_only=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()


class Term(Part, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part, frozen=True, kw_only=True):
    node_selector_terms: tuple[Term, ...] | None = None


class NodeAffinity(Part, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class Affinity(Part, frozen=True, kw_only=True):
    node_affinity: NodeAffinity | None = None


class Toleration(Part, frozen=True, kw_only=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Resources(Part, frozen=True, kw_only=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}


class Container(Part, frozen=True, kw_only=True):
    name: str
    resources: Resources = Resources()
    restart_policy: str | None = None


class PodSpec(Part, frozen=True, kw_only=True):
    node_name: str = ""
    hostname: str = ""
    subdomain: str = ""
    host_network: bool = False
    priority: int = 0
    restart_policy: str = "Always"
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()


class Terminated(Part, frozen=True, kw_only=True):
    exit_code: int = 0
    message: str = ""
    finished_at: datetime | None = None


class ContainerState(Part, frozen=True, kw_only=True):
    terminated: Terminated | None = None


class ContainerStatus(Part, frozen=True, kw_only=True):
    name: str
    restart_count: int = 0
    state: ContainerState = ContainerState()


class PodStatus(Part, frozen=True, kw_only=True):
    phase: str = "Pending"
    reason: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    def condition(self, kind: str) -> Condition | None:
        return next((one for one in self.status.conditions if one.type == kind and one.status == "True"), None)


class Taint(Part, frozen=True, kw_only=True):
    key: str
    value: str = ""
    effect: str = ""


class NodeSpec(Part, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Part, frozen=True, kw_only=True):
    capacity: dict[str, str] = {}


class Node(Object, frozen=True, kw_only=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class FailureRule(Part, frozen=True, kw_only=True):
    action: str


class FailurePolicy(Part, frozen=True, kw_only=True):
    rules: tuple[FailureRule, ...] = ()


class WorkloadSpec(Part, frozen=True, kw_only=True):
    backoff_limit_per_index: int | None = None
    pod_failure_policy: FailurePolicy = FailurePolicy()


class WorkloadStatus(Part, frozen=True, kw_only=True):
    failed: int = 0
    conditions: tuple[Condition, ...] | None = None


class WorkloadObject(Object, frozen=True, kw_only=True):
    """A Job, a JobSet or a PyTorchJob."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def has_ended(self) -> bool:
        ends = ("Complete", "Completed", "Succeeded", "SuccessCriteriaMet", "Failed", "FailureTarget")
        return any(one.type in ends and one.status == "True" for one in self.status.conditions or ())
