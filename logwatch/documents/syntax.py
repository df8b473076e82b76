"""libyaml's errors, in terms of what the person did and how to put it right."""

import yaml

from logwatch.documents.limits import MAX_DEPTH
from logwatch.errors import UsageError

TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
QUOTE_IT = "If this is text, such as a pattern, put it in single quotes"
BACKSLASHES = "Inside double quotes a backslash starts an escape: double it (\\\\), or in YAML use single quotes"


def explain(error: yaml.YAMLError, data: bytes, file: str) -> UsageError:
    if isinstance(error, yaml.reader.ReaderError):
        line = data.count(b"\n", 0, error.position) + 1
        return UsageError(f"{file}:{line}: not UTF-8 text ({error.reason}). Save the file in the UTF-8 encoding")
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    problem, line = error.problem or "", error.problem_mark.line + 1
    if "nesting depth" in problem:
        return UsageError(f"{file}:{line}: {TOO_DEEP}")
    message = f"{file}:{line}: not valid YAML or JSON: {problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    lines = dict(enumerate(data.split(b"\n", line), 1))
    before, text = lines.get(line - 1, b""), lines.get(line, b"")
    return UsageError(f"{message}. {_advice(problem, error.context or '', before, text)}")


def _advice(problem: str, context: str, before: bytes, line: bytes) -> str:
    """The parser often notices a mistake only on the line after it."""
    indent = line[: len(line) - len(line.lstrip(b" \t-"))]
    if "escape" in problem or "hexdecimal" in problem:
        return BACKSLASHES
    if b"\t" in indent and "flow" not in context:
        return "The line is indented with a tab: use spaces"
    if "\N{NO-BREAK SPACE}".encode() in before + line:
        return "This line or the one before holds a no-break space: use plain spaces"
    if any(text.lstrip().startswith((b"//", b"/*")) for text in (before, line)):
        return "Remove the // or /* comment, or start it with #"
    if line.startswith(b"```"):
        return "Remove the Markdown code fence"
    if "quoted scalar" in context:
        return "A closing quote is missing"
    if "flow" in context:
        return f"Look for a missing comma or bracket. {QUOTE_IT}"
    return f"Check the indentation. {QUOTE_IT}"
