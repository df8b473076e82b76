"""The errors in a tail: exceptions with their tracebacks and messages, and lone lines that a policy matches."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

from msgspec import Struct

from logwatch.lines.shapes import ONE_DIGIT
from logwatch.matcher.match import Match
from logwatch.matcher.matcher import Matcher
from logwatch.model.finding import Kind
from logwatch.pipeline.ending.message import HEADER, message_lines
from logwatch.pipeline.ending.tail import Tail
from logwatch.policy.policy import Policy

_LITERALS = ("Error", "Exception", "what():", ": error: ")
_FRAME_LINES = 600
_NEAR_LINES = 24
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
    r"(?i)\b(?:fall(?:ing|s)? ?back|retrying|will retry|trying again|ignoring|(?<!errors )ignored|skipp(?:ing|ed)|"
    r"continuing|proceeding|(?:defaul|rever)ting to|switching to|(?:will not|won't) be (?:enabled|available|used)|"
    r"(?<=[,;.] )using|will (?:now )?(?:use|be used|be run again)|default \w+ is used|"
    r"trying batch.size|may be suboptimal|(?:safe to|safely|can) ignore|"
    r"recover(?:ing|ed)|to recover|caught was|(?:reduc|halv|decreas|lower)ing (?:the )?(?:micro.?)?batch|"
    r"disabling|(?:is|be) disabled|optional|using \S+ instead)\b"
)
_MISHAP = re.compile(r"(?i)fail|error|exception|unable|not |n't |due to|because")
# An exception named in the middle of a sentence that does not itself report a failure.
_MENTION = re.compile(
    r"^(?!.*(?i:\berror|exception|fatal|fail|abort|crash|died|traceback|File \"))"
    r".*(?:\b[A-Za-z]+ ){2}[\w.'-]+(?:[:,] | \()[\w.]+Error[:(]"
)
_SIDE_SHOW = re.compile(r"Exception (?:ignored|in thread)|Error in atexit|--- Logging error|never retrieved|in __del__")
# No program starts in a package's __init__.py, so a traceback that does was printed by a guarded import.
_OUTERMOST = re.compile(r'(?<!__init__\.py)", line \d+, in (?:<module>|(?:_run_module_as_main|_bootstrap|_wrap)\b)')
_DEVICE_ASSERTION = re.compile(r"thread: \[[\d,]+\] Assertion ")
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
        shapes = ((index, tail[index].text.encode().translate(ONE_DIGIT)) for index in tail.find(_LITERALS))
        raised = {index for index, shape in shapes if _is_raised(shape)}
        raised.update(index for header in tail.find([HEADER])[-4:] for index in self._exception_below(header))
        self._raised = raised - exits
        matched = {match.last_line for match in matches if match.policy.stalled_for is None} - exits
        self.indexes = sorted(self._raised | matched)

    def read(self, index: int) -> Candidate | None:
        """None for a line that cannot have ended the job: a warning, a recovered error, noise at exit."""
        return self._read_raised(index) if index in self._raised else self._read_matched(index)

    def _read_matched(self, index: int) -> Candidate | None:
        text = self._tail[index].text
        lines = message_lines(self._tail, index, self._raised)
        found = Candidate(index=index, lines=lines, raised=False, policies=self._policies([index]))
        found.kind = _kind(found.policies, "")
        if found.kind and not found.fatal:
            return found
        if not found.fatal or any(form.search(text) for form in (_QUIET, _RECOVERY, _QUOTED, _MENTION)):
            return None
        if self._recovered(lines) or self._shrugged_off(index, caught=False):
            return None
        for above, _ in self._tail.beside(index, -_NEAR_LINES):
            if above in self._raised:
                if index in message_lines(self._tail, above, self._raised) or _RAISED.search(text) or "Error" in text:
                    return None
                break
        return found

    def _read_raised(self, index: int, depth: int = 0) -> Candidate | None:
        lines = message_lines(self._tail, index, self._raised)
        if not depth and self._recovered(lines):
            return None
        found = Candidate(index=index, lines=lines, raised=True, policies=self._policies(lines))
        if not found.policies and depth < _MAX_DEPTH and (whole := self._untorn(index)) is not None:
            return self._read_raised(whole, depth + 1)
        found.kind = _kind(found.policies, " ".join(self._tail[line].text for line in lines[:3]))
        header, outermost = self._traceback(index)
        start = index if header is None else header
        # Hydra prints the traceback from inside its own function, and then exits.
        found.caught = outermost is False and not any("HYDRA_FULL_ERROR" in self._tail[line].text for line in lines)
        above = [text for _, text in self._tail.beside(start, -8) if text.strip()]
        if above and (chained := _CHAINED.search(above[0])) and depth < _MAX_DEPTH:
            earlier = (line for line, _ in self._tail.beside(start, -_FRAME_LINES) if line in self._raised)
            if (line := next(earlier, None)) is not None:
                if (cause := self._read_raised(line, depth + 1)) is None:
                    return found if outermost else None
                if cause.kind and not cause.fatal:
                    # "No such model" is what a library says when it could not reach the server to ask.
                    found.kind, found.policies = cause.kind, cause.policies
                elif chained[1]:
                    found.policies += cause.policies
            return found
        if self._shrugged_off(start, found.caught):
            return None
        if start and _DEVICE_ASSERTION.search(self._tail[start - 1].text):
            # A failed assertion breaks the GPU's context, and whichever call comes next raises an error of its own.
            found.policies += self._policies([start - 1])
        before = takewhile(lambda text: text.startswith(" "), above) if header is None else above[:4]
        around = [*before, *(self._tail[line].text for line in range(start, index))]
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
        if not self._tail.holds_above(HEADER, index, _FRAME_LINES):
            return None, None
        outermost = None
        for above, text in self._tail.beside(index, -_FRAME_LINES):
            if HEADER in text:
                return above, None if "Original " in text else outermost
            if 'File "' in text:
                outermost = bool(_OUTERMOST.search(text))
            elif outermost is None and index - above > _NEAR_LINES:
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

    def _shrugged_off(self, start: int, caught: bool) -> bool:
        """Whether the line before an error or its traceback brings it in as a warning."""
        before = next((text.rstrip() for _, text in self._tail.beside(start, -2) if text.strip()), "")
        if HEADER in before or not (caught or before.endswith(":")):
            return False
        return bool(_RECOVERY.search(before) or (_QUIET.search(before) and _MISHAP.search(before)))

    def _recovered(self, message: list[int]) -> bool:
        """Whether the lines just after an error say that the program goes on without what failed."""
        for _, text in self._tail.beside(message[0], message[-1] - message[0] + 4):
            if HEADER in text or _SIDE_SHOW.search(text):
                break
            if _RECOVERY.search(text) and not re.match(r"\s|wandb: |srun: |(?:If|You|To|Try|Consider|Please)\b", text):
                return True
        return False

    def _policies(self, lines: list[int]) -> list[Policy]:
        return [policy for line in lines for policy in self._matcher.policies_for(self._tail.raw[line])]


@lru_cache(maxsize=256)
def _is_raised(shape: bytes) -> bool:
    """Many ranks raise the same, and a storm repeats it."""
    text = shape.decode()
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
