"""Finds the files that a command may name without looking at every file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

_WORD = re.compile(r"\w+")


class PathIndex:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._under: dict[str, set[str]] = defaultdict(set)
        self._by_word: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        if path in self._under.get(path, ()):
            return
        for folder in _upwards(path):
            self._under[folder].add(path)
        folder, name = posixpath.split(path)
        is_package = name.startswith(("__init__.", "index."))
        for known_as in (name, posixpath.basename(folder) * is_package):
            if word := _WORD.search(known_as):
                self._by_word[word[0]].add(path)

    def is_folder(self, path: str) -> bool:
        return any(inside != path for inside in self._under.get(path, ()))

    def candidates(self, named: Iterable[str], source: str) -> set[str]:
        """All that these paths or patterns cover, or that the program's text names, and perhaps more."""
        folders = (path.partition("*")[0].rpartition("/")[0] if "*" in path else path for path in named)
        return set[str]().union(
            *(self._under.get(folder, ()) for folder in folders),
            *(self._by_word[word] for word in self._by_word.keys() & _words(source)),
        )


def _upwards(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


@lru_cache(maxsize=64)
def _words(source: str) -> frozenset[str]:
    return frozenset(_WORD.findall(source))
