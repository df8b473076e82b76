"""The errors in a tail: exceptions with their tracebacks and messages, and lone lines that a policy matches."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from logwatch.matcher.match import Match
from logwatch.matcher.matcher import Matcher
from logwatch.model.finding import Kind
from logwatch.pipeline.ending.progress import bar_count, is_progress
from logwatch.pipeline.ending.tail import Tail
from logwatch.policy.policy import Policy

_HEADER = "Traceback (most recent call last)"
_LITERALS = ("Error", "Exception", "what():", ": error: ")
_FRAME_LINES = 600
_MESSAGE_LINES = 24
_MAX_DEPTH = 8

_RAISED = re.compile(r"(?:(?<=\w)Error|Exception)(?:: |:?$)|what\(\): |^\S+\.py: error: ")
# What may stand before an exception's name: nothing, a logger's header, a bar, or the torn end of another line.
_BEFORE_NAME = re.compile(r"(?:^[\s^~]*|[\]|)>^] ?:? *|\b(?:ERROR|CRITICAL|FATAL)\b\S* (?:- )?|\d[Z:]? +)[\w.<>]*$")
_NAMED = re.compile(r"(?:(?:[\w<>]+\.)+\w+|[A-Z][a-z]+[A-Z]\w+)(?:: |$)")
_TORN = re.compile(r"([A-Z][A-Za-z]{1,60}?Error)(?:(?:: )?\1(?!: \w)|: : |:? ?(?:Traceback|  File|\^)|\n: )")
_QUOTED = re.compile(r"^\s+(?:except|raise|class|def|if|#)\b|^\s*│|\"log_policies\":")
_QUIET = re.compile(
    r"\b(?:WARN|WARNING|INFO|DEBUG)\b|Warning\b|(?i:\[(?:warn|warning|info|debug)\]|\bwarning ?:|level=(?:warn|info))|"
    r"(?:^|\[)[WI]\d{3,4} |: [WI] \w+/|\[NeMo [WI] "
)
_RECOVERY = re.compile(
    r"(?i)\b(?:fall(?:ing|s)? ?back|retrying|will retry|trying again|ignor(?:ing|ed)|skipp(?:ing|ed)|continuing|"
    r"recover(?:ing|ed)|to recover|caught was|(?:reduc|halv|decreas|lower)ing (?:the )?(?:micro.?)?batch|"
    r"disabling|(?:is|be) disabled|optional|using \S+ instead)\b"
)
_ADVICE = re.compile(
    r"(?:Make sure|Please|Try|See|For|To|If|You|Your|Set|Check|Compile with|Hint|Note|This|Use|Either|Consider|Search|"
    r"Did you|Available|Cannot|Access|Invalid|Missing|Unexpected|Key|Last error|CUDA kernel|HIP kernel|https?)\b|- |"
    r"[A-Z](?![a-z]*ing\b)\w*(?: \S+){4,}(?<!\.\.)\.$"
)
_SIDE_SHOW = re.compile(r"Exception ignored|Exception in thread|Error in atexit|--- Logging error|never retrieved")
_OUTERMOST = re.compile(r"in (?:<module>|(?:_run_module_as_main|_bootstrap|_wrap)\b)")
_CHAINED = re.compile(r"(The above exception was the direct cause)|During handling of the above")

# These hold with the built-in pack switched off too, since a user's policies need them to tell cause from effect.
_PEER = re.compile(
    r"(?i)(?:gloo|nccl|c10d|tcpstore|Dist\w+Error|rendezvous).*(?:by peer|broken pipe|time(?:d )?out|remote|abort|"
    r"connect|closed|recv)|RendezvousC\w+Error"
)
_NETWORK = re.compile(
    r"(?i)time(?:d )?out|deadline.exceeded|connection ?(?:reset|refused|closed|aborted|error)|broken ?pipe|"
    r"unreachable|name resolution|temporarily unavailable|\b(?:429 Client|5\d\d Server) Error"
)


class Candidate(Struct, kw_only=True):
    """An error that may be why the job failed."""

    index: int
    lines: list[int]
    """The indexes of its message, from `index` on."""
    raised: bool
    """False for a line that only a policy marks as an error."""
    caught: bool = False
    """Its traceback starts inside a function, so the program printed it and chose what to do next."""
    policies: list[Policy] = []
    kind: Kind | None = None

    @property
    def fatal(self) -> bool:
        return any(policy.when == "fatal" and policy.action for policy in self.policies)


class Errors:
    """Finds where the errors are at once, and reads each only when asked."""

    def __init__(self, tail: Tail, matcher: Matcher, matches: Iterable[Match], exits: set[int]) -> None:
        self._tail, self._matcher = tail, matcher
        raised = {index for index in tail.find(_LITERALS) if _is_raised(tail[index].text)}
        raised.update(index for header in tail.find([_HEADER])[-4:] for index in self._exception_below(header))
        self._raised = raised - exits
        matched = {match.last_line for match in matches if match.policy.stalled_for is None} - exits
        self.indexes = sorted(self._raised | matched)

    def read(self, index: int) -> Candidate | None:
        """None for a line that cannot have ended the job: a warning, a recovered error, noise at exit."""
        return self._read_raised(index) if index in self._raised else self._read_matched(index)

    def _read_matched(self, index: int) -> Candidate | None:
        text = self._tail[index].text
        found = Candidate(index=index, lines=self._message(index), raised=False, policies=self._policies([index]))
        found.kind = _kind(found.policies, "")
        if found.kind and not found.fatal:
            return found
        if _QUIET.search(text) or _RECOVERY.search(text) or _QUOTED.search(text) or self._recovered(found.lines):
            return None
        for above, _ in self._tail.beside(index, -_MESSAGE_LINES):
            if above in self._raised:
                if index in self._message(above) or _RAISED.search(text) or "Error" in text:
                    return None
                break
        return found if found.fatal else None

    def _read_raised(self, index: int, depth: int = 0) -> Candidate | None:
        lines = self._message(index)
        if not depth and self._recovered(lines):
            return None
        found = Candidate(index=index, lines=lines, raised=True, policies=self._policies(lines))
        if not found.policies and depth < _MAX_DEPTH and (whole := self._untorn(index)) is not None:
            return self._read_raised(whole, depth + 1)
        found.kind = _kind(found.policies, " ".join(self._tail[line].text for line in lines[:3]))
        header, outermost = self._traceback(index)
        if header is None:
            return found
        # Hydra prints the traceback from inside its own function, and then exits.
        found.caught = outermost is False and not any("HYDRA_FULL_ERROR" in self._tail[line].text for line in lines)
        above = [(line, text) for line, text in self._tail.beside(header, -8) if text.strip()]
        if above and (chained := _CHAINED.search(above[0][1])) and depth < _MAX_DEPTH:
            earlier = (line for line, _ in self._tail.beside(header, -_FRAME_LINES) if line in self._raised)
            if (line := next(earlier, None)) is not None:
                if (cause := self._read_raised(line, depth + 1)) is None:
                    return found if outermost else None
                if cause.kind and not cause.fatal:
                    # "No such model" is what a library says when it could not reach the server to ask.
                    found.kind, found.policies = cause.kind, cause.policies
                elif chained[1]:
                    found.policies += cause.policies
            return found
        around = [text for _, text in above[:4]] + [self._tail[line].text for line in range(header, index)]
        return None if not outermost and any(map(_SIDE_SHOW.search, around)) else found

    def _untorn(self, index: int) -> int | None:
        """For an exception that two ranks wrote at once, the line where another wrote the same kind."""
        below = next((text for _, text in self._tail.beside(index, 1)), "")
        if torn := _TORN.search(f"{self._tail[index].text}\n{below}"):
            for above, text in self._tail.beside(index, -_FRAME_LINES):
                if above in self._raised and torn[1] in text:
                    return above
        return None

    def _traceback(self, index: int) -> tuple[int | None, bool | None]:
        """The header above an exception, and whether the frames reach the program's top. None where it cannot tell."""
        outermost = None
        for above, text in self._tail.beside(index, -_FRAME_LINES):
            if _HEADER in text:
                return above, None if "Original " in text else outermost
            if 'File "' in text:
                outermost = bool(_OUTERMOST.search(text))
            elif outermost is None and index - above > _MESSAGE_LINES:
                break
        return None, None

    def _exception_below(self, header: int) -> Iterator[int]:
        """Finds the exceptions whose names do not end in Error or Exception."""
        framed = False
        for index, text in self._tail.beside(header, _FRAME_LINES):
            if text[:1].strip():
                if framed and _NAMED.match(text):
                    yield index
                return
            framed = True

    def _message(self, index: int) -> list[int]:
        lines, previous = [index], self._tail[index].text
        for below, text in self._tail.beside(index, _MESSAGE_LINES):
            if not text.strip():
                continue
            if _HEADER in text or 'File "' in text or below in self._raised or bar_count(text) is not None:
                break
            goes_on = text[0] in " \t:" or previous.endswith((" ", ":", ","))
            if not _ADVICE.match(text) and (not goes_on or is_progress(text)):
                break
            lines.append(below)
            previous = text
        return lines

    def _recovered(self, message: list[int]) -> bool:
        """Whether the lines just after an error say that the program goes on without what failed."""
        for _, text in self._tail.beside(message[0], message[-1] - message[0] + 4):
            if _HEADER in text or _SIDE_SHOW.search(text):
                break
            if _RECOVERY.search(text) and not re.match(r"\s|wandb: |srun: |(?:If|You|To|Try|Consider|Please)\b", text):
                return True
        return False

    def _policies(self, lines: list[int]) -> list[Policy]:
        return [policy for line in lines for policy in self._matcher.policies_for(self._tail.raw[line])]


def _is_raised(text: str) -> bool:
    found = _RAISED.search(text)
    if not found or _QUOTED.search(text):
        return False
    before = text[: found.start()]
    return not _QUIET.search(before) and bool(_BEFORE_NAME.search(before[-200:]))


def _kind(policies: list[Policy], message: str) -> Kind | None:
    kinds = {policy.kind for policy in policies}
    if "preemption" in kinds:
        return "preemption"
    if "victim" in kinds or _PEER.search(message):
        return "victim"
    return "transient" if "transient" in kinds or _NETWORK.search(message) else None
