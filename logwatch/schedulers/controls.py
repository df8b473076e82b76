"""The schedulers in which a daemon can take nodes out."""

from logwatch.config.schema import Config
from logwatch.model.quarantine import NodeControl


def node_controls(config: Config) -> list[NodeControl]:
    controls: list[NodeControl] = []
    if config.slurm:
        from logwatch.schedulers.slurm.quarantine import SlurmNodes

        controls.append(SlurmNodes())
    if config.quarantine and config.quarantine.kubernetes:
        from logwatch.schedulers.kubernetes.quarantine import KubernetesNodes

        controls.append(KubernetesNodes())
    if config.kubernetes:
        from logwatch.schedulers.kubernetes.quarantine import KubernetesNodes

        controls.append(KubernetesNodes())
    return controls
