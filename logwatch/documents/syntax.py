"""libyaml's errors, in terms of what the person did and how to put it right."""

import yaml

from logwatch.errors import UsageError

QUOTE_IT = "If this is text, such as a pattern, put it in single quotes"
BACKSLASHES = "Inside double quotes a backslash starts an escape: double it (\\\\), or in YAML use single quotes"


def explain(error: yaml.YAMLError, data: bytes, file: str) -> UsageError:
    if isinstance(error, yaml.reader.ReaderError):
        line = data.count(b"\n", 0, error.position) + 1
        return UsageError(f"{file}:{line}: not UTF-8 text ({error.reason}). Save the file in the UTF-8 encoding")
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    problem, line = error.problem or "", error.problem_mark.line + 1
    message = f"{file}:{line}: not valid YAML or JSON: {problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    text = b"".join(data.splitlines()[line - 1 : line])
    return UsageError(f"{message}. {_advice(problem, error.context or '', text)}")


def _advice(problem: str, context: str, line: bytes) -> str:
    indent = line[: len(line) - len(line.lstrip(b" \t-"))]
    if "escape" in problem or "hexdecimal" in problem:
        return BACKSLASHES
    if b"\t" in indent and "flow" not in context:
        return "The line is indented with a tab: use spaces"
    if "\N{NO-BREAK SPACE}".encode() in line:
        return "The line holds a no-break space: use plain spaces"
    if line.lstrip().startswith((b"//", b"/*")):
        return "A comment starts with #"
    if "quoted scalar" in context:
        return "A closing quote is missing"
    if "flow" in context:
        return f"Look for a missing comma or bracket. {QUOTE_IT}"
    return f"Check the indentation. {QUOTE_IT}"
