"""Whether a command failed because a service could not be reached."""

import re
from collections.abc import Iterable

from farm.grading.corrections.actions import Action, Kind
from farm.transcripts import symptoms

CONNECTS = re.compile(r"urllib|requests\.|http\.client|httpx|socket|smtplib|fetch\(|\bcurl\b|\bwget\b|/dev/tcp/")
_HANDLER = re.compile(
    r"^(?P<indent>[ \t]*)(?:except(?: Exception)?:|except\b.*(?:OSError|URLError|Connect|[Tt]imeout|Request|socket\.)"
    r"|if .*connect_ex|if ! *(?:\w+=\W*)?(?:curl|wget|nc)\b|.*\b(?:curl|wget|nc) .*\|\||.*\.catch\()"
    r".*(?:\n(?P=indent)[ \t]+.*){0,8}",
    re.MULTILINE,
)


def is_outage(action: Action, source: str, inputs: Iterable[str]) -> bool:
    """`source` is the text of what it ran, and `inputs` that of the fixtures which it was given."""
    if not action.failed or action.kind is not Kind.RUN:
        return False
    output, connects = symptoms.ends_of(action.output), CONNECTS.search(source)
    if said := symptoms.OUTAGE.search(output):
        only_quoted = source and not connects and any(said[0] in text for text in inputs)
        return action.refused or not only_quoted
    return action.refused or bool(connects and _handled(source, output))


def _handled(source: str, output: str) -> bool:
    """The message is the one that the script keeps for a failed connection. This needs no word of any language."""
    if symptoms.missing_files(output) or symptoms.missing_tools(output):
        return False
    handlers = "\n".join(found[0] for found in _HANDLER.finditer(symptoms.ends_of(source)))
    quoted = (text for _, text in re.findall(r"""(["'])(.*?)\1""", handlers))
    parts = (part.strip() for text in quoted for part in re.split(r"\{.*?\}|%\w|\$\w+|\\n", text))
    return any(len(part.encode()) > 7 and part in output for part in parts)
