"""Quarantine on Slurm is a drain whose reason starts with `logwatch: `."""

import asyncio

from logwatch.model.quarantine import NodeState
from logwatch.schedulers.slurm.client import SlurmError, run
from logwatch.schedulers.slurm.commands import one_line
from logwatch.schedulers.slurm.nodes import read_slurm_nodes
from logwatch.text import OWN_PREFIX

_REASON_BYTES = 200


class SlurmNodes:
    async def nodes(self) -> list[NodeState]:
        return [
            NodeState(
                one.node.name,
                out=one.drained or not one.node.schedulable,
                ours=one.drained and one.reason.startswith(OWN_PREFIX),
            )
            for one in await asyncio.to_thread(read_slurm_nodes)
        ]

    async def take_out(self, node: str, reason: str) -> None:
        if not (await self._state(node)).out:
            reason = one_line(OWN_PREFIX + reason.removeprefix(OWN_PREFIX), _REASON_BYTES)
            await asyncio.to_thread(run, ["scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}"])

    async def put_back(self, node: str) -> None:
        # RESUME would also bring back a node that has gone down since.
        if (await self._state(node)).ours:
            await asyncio.to_thread(run, ["scontrol", "update", f"NodeName={node}", "State=UNDRAIN"])

    async def _state(self, node: str) -> NodeState:
        """Slurm would take `ALL` or `n[1-9]` for a name, so only one that it lists will do."""
        for state in await self.nodes():
            if state.name == node:
                return state
        raise SlurmError(f"Slurm has no node {node}")
