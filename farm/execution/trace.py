"""Reads what sandbox/inside/trace.sh noted. It is written inside the sandbox, so it only ever adds detail."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from farm.inputs import MEGABYTE
from farm.sandbox.tree import open_regular

_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_NOTED_CHARACTERS = 1000


class Trace:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def read(self) -> list[tuple[str, int]]:
        """Each simple command since the last read, with its exit status."""
        data = b""
        with suppress(OSError), open_regular(self._path) as file:
            file.seek(self._offset)
            data = file.read(MEGABYTE)
            self._offset = file.seek(0, 2)
        fields = data.decode(errors="replace").split("\0")
        shells: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for shell, statuses, command in zip(fields[0::3], fields[1::3], fields[2::3], strict=False):
            shells[shell].append((statuses, command))
        return [pair for notes in shells.values() for pair in _aligned(notes)]


def _aligned(notes: list[tuple[str, str]]) -> list[tuple[str, int]]:
    """A note holds one status for each command of the pipeline before it, so they are paired from the end."""
    # Claude Code runs each command through `eval`, which leaves one status for a whole pipeline at its end.
    # No statuses are better than wrong ones: the grader then goes by the output.
    if any(text.startswith("eval ") and (_PIPE.search(text) or len(text) >= _NOTED_CHARACTERS) for _, text in notes):
        return []
    pairs: list[tuple[str, int]] = []
    at = len(notes) - 1
    while at > 0:
        statuses = [int(status) for status in notes[at][0].split() if status.isdecimal() and len(status) < 4]
        if not 0 < len(statuses) <= at:
            return []
        pairs += [(notes[at - back][1], status) for back, status in enumerate(reversed(statuses), 1)]
        at -= len(statuses)
    return pairs[::-1]
