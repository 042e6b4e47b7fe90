"""A stamp of the programs and libraries that bwrap and the host sandbox take from this machine.

Walking all of /usr would take seconds. So it looks at the records of the system's package manager, and at the places
where pip, npm and `make install` put things.
"""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from farm.records.base import digest_of
from farm.sandbox.process import search_path, shared_etc

_PACKAGE_RECORDS = ("/var/lib/dpkg/status", "/var/lib/rpm", "/usr/lib/sysimage/rpm", "/var/lib/pacman", "/lib/apk/db")
_LIBRARIES = ("lib*/python*/*-packages", "lib*/node_modules")  # Beside a folder of programs.
_MOST_ENTRIES = 2000  # For each place. All of its own entries count, and deeper ones until there are this many.
_stamping = threading.Lock()


def system_stamp(sandbox: str, run: str) -> str:
    """Taken once per run, so that a long-lived worker notices a change."""
    with _stamping:
        return _stamp(sandbox, run)


@lru_cache(maxsize=64)
def _stamp(sandbox: str, run: str) -> str:
    programs = [Path(folder) for folder in search_path(sandbox) if os.path.isabs(folder)]
    prefixes = {folder.resolve().parent for folder in programs}
    if sandbox == "bwrap" and not any(os.path.exists(folder / "python3") for folder in programs):
        prefixes.add(Path(sys.base_prefix))
    libraries = [
        found for prefix in sorted(prefixes) for pattern in _LIBRARIES for found in sorted(prefix.glob(pattern))
    ]
    places: list[str | Path] = [*_PACKAGE_RECORDS, *shared_etc(), *programs, *libraries, "/usr/local"]
    distinct = dict.fromkeys(os.path.realpath(place) for place in places)
    return digest_of(os.fsencode("\n".join(line for place in distinct for line in _describe(place))))


def _describe(place: str) -> Iterator[str]:
    """A line for the place and for what lies below it, level by level."""
    paths = [place]
    for path in paths:
        try:
            status = os.lstat(path)
            is_opened = stat.S_ISDIR(status.st_mode) and len(paths) < _MOST_ENTRIES
            names = sorted(os.listdir(path)) if is_opened else []
        except OSError:
            continue
        if is_opened:  # Its date is left out, since Python's caches and SQLite's side files move it.
            paths += [f"{path}/{name}" for name in names if name != "__pycache__" and not name.endswith("-shm")]
            yield f"{path} {status.st_mode}"
        else:
            yield f"{path} {status.st_mode} {status.st_size} {status.st_mtime_ns}"
