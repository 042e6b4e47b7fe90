"""From what a user typed to the files to read, lazily: a sweep may cover millions."""

import glob
import os
from collections.abc import Iterable, Iterator

from farm.records.review import Source


def expand(patterns: Iterable[str]) -> Iterator[str]:
    """Folders give every file that is not hidden. A name that leads nowhere is kept, to be reported."""
    for pattern in patterns:
        matches = sorted(glob.glob(pattern, recursive=True)) if not os.path.lexists(pattern) else []
        for path in matches or [pattern]:
            if not os.path.isdir(path):
                yield path
            elif "**" not in pattern:  # Else the glob has listed its files already.
                yield from _files_below(path)


def _files_below(top: str) -> Iterator[str]:
    refused: list[OSError] = []
    for folder, subfolders, names in os.walk(top, onerror=refused.append):
        subfolders[:] = sorted(name for name in subfolders if name != ".git")
        names.sort()
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))
    yield from (error.filename for error in refused)


def source_of(path: str) -> Source:
    raw = os.fsencode(path)
    return Source(name=raw.decode(errors="backslashreplace"), path=raw.decode("latin-1"))
