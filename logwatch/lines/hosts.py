"""Host names in log text."""

import re
from functools import lru_cache

_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_NAME = re.compile(r"(?=[^.]*\d)[a-z][a-z0-9-]*(?:\.[a-z][a-z0-9-]*)*")
_LETTERED = re.compile(r"(?:node|host|worker|gpu|dgx)(?:-[a-z]|[A-Z])")
_FILE = re.compile(r"\.(?:py|sh|cc?|cpp|cu|h|go|rs|so|log|out|err|txt|jsonl?|ya?ml|pth?|ckpt|bin|tar|gz|service)$")
# What training and the kernel number, and then follow with a colon.
_NUMBERED_THING = re.compile(
    r"(?:epoch|step|iter(?:ation)?|batch|rank|local|global|layers?|block|stage|fold|seed|run|trial|job|task|try|attempt"
    r"|round|episode|shard|part|chunk|sample|test|val|eval|train|loss|acc|top|checkpoint|ckpt|model|thread|process|pid"
    r"|error|errno|code|line|xid|sxid|cuda|cpu|device|nvme|mlx|eth|ib|port|slurmstepd|python|sha|utf|iso|ext"
    r"|gpt|llama|bert|resnet|vit|cifar|imagenet|nvidia|nvswitch|nvlink)(?![a-z])|gpu0$"
)
_HOST_SHAPE = re.compile(
    r"""
      (?:^|-) (?:[a-z]*node|host|worker|compute|server|srv|machine|master|instance|gpu|[dh]gx|nid|cn|n) (?![a-z])
    | -[a-z]?\d+ (?:$|[.-])     # hawk-12, ip-10-0-0-7
    | [a-z] (?:0\d|\d{3})       # eos07, della123
    | (?:\d+[a-z]+){2}\d        # x3006c0s13b0n0
    | \.[^.]+\.                 # a1.cluster.example
    """,
    re.VERBOSE,
)

_HOST = rb"([A-Za-z][\w.-]{0,252})"
_SYSLOG_TIME = rb"(?:[A-Z][a-z]{2} [ \d]?\d |\d{4}-\d\d-\d\dT)\d\d:\d\d:\d\d[\d.,:+Z-]*"
_SIGNED = re.compile(
    b"|".join(
        [
            rb"(?:\[[\d :.-]+\] )?" + _HOST + rb":\d+:\d+ \[\d+\] ",  # NCCL and RCCL
            _SYSLOG_TIME + b" " + _HOST + rb" (?:kernel|[a-z][\w.-]*\[\d+\]): ",
            rb"slurmstepd-" + _HOST + b": ",
        ]
    )
)
# Open MPI and UCX. Loggers write `[module:line]` in the same shape.
_BRACKETED = re.compile(rb"(?:\[[\d.]+\] )?\[" + _HOST + rb":\d{3,} *(?::\d+)*\] ")


@lru_cache(maxsize=4096)
def looks_like_host(name: str) -> bool:
    """A guess at whether `name: ` was put there by pdsh. In doubt it says no."""
    if _ADDRESS.fullmatch(name) or _LETTERED.fullmatch(name):
        return True
    if not _NAME.fullmatch(name) or _FILE.search(name) or _NUMBERED_THING.match(name):
        return False
    return bool(_HOST_SHAPE.search(name))


def signature_length(text: bytes) -> int:
    """How many bytes `named_host` goes by. It is the same whichever digits the line has."""
    found = _SIGNED.match(text) or _BRACKETED.match(text)
    return found.end() if found else 0


def named_host(text: bytes) -> str | None:
    """The host that a line, without its prefixes, says it comes from."""
    if found := _SIGNED.match(text):
        name = found[found.lastindex or 0].decode()
        return None if name.partition(".")[0] == "localhost" or _FILE.search(name) else name
    if (found := _BRACKETED.match(text)) and looks_like_host(name := found[1].decode()):
        return name
    return None
