"""The daemon and its hook, set up as docs/slurm.md says, and the scripts of jobs to try them on."""

import json
import os

from tests.daemon import Daemon
from tests.support import ECC, eventually

HOOK_CONF = "EpilogSlurmctld={folder}/logwatch-epilog"
TYPO = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'troch'\n"


def says(text):
    return f'printf %s "{text}"'


def faulty(then="exit 1", node="n1"):
    """Fails on one node, and succeeds on the others."""
    return f"echo on $SLURMD_NODENAME; if [ $SLURMD_NODENAME = {node} ]; then {says(ECC)}; {then}; fi"


def first_time(script):
    return f'[ -n "$SLURM_RESTART_COUNT" ] && exit 0\n{script}'


def doomed(code):
    return f"{says(TYPO)}; exit {code}"


class Operator(Daemon):
    def __init__(self, cluster, path=None, **config):
        self.config = cluster.folder / "config.json"
        self.config.write_text(json.dumps({"slurm": {"enforce": ["p"]}} | config))
        super().__init__(
            cluster.folder, "-c", self.config, env=os.environ | cluster.env | ({"PATH": path} if path else {})
        )

    def explain(self, job):
        status, body = self.get(f"/api/v1/explanation?trial=slurm/t/{job}", self.token)
        return json.loads(body) if status == 200 else None

    def ended(self, job, attempt=0):
        """The trial's explanation, once that attempt has been judged."""

        def judged():
            found = self.explain(job) or {"attempts": []}
            return any(one.get("number", 0) == attempt and one.get("ended") for one in found["attempts"]) and found

        return eventually(judged)

    def enforcement(self, job, attempt=0):
        def settled():
            note = self.ended(job, attempt)["attempts"][attempt].get("enforcement")
            return note and "handed" not in note and note

        return eventually(settled)
