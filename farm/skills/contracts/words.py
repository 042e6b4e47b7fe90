"""Other tools spell one name in many ways: `notContains`, `not-contains`, `NOT_CONTAINS`."""

import re
from functools import lru_cache
from typing import Any

_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")

NEGATIONS = frozenset(
    {"not", "no", "none", "never", "doesnt", "absent", "absence", "without", "lacks", "avoid", "avoids", "negative"}
    | {"exclude", "excludes", "excluded", "forbid", "forbids", "forbidden", "banned", "prohibited", "disallowed"}
)
# Keys that tell a reader about a file, a case or a check. They never change what is tested.
FOR_READERS = frozenset(
    {"id", "name", "title", "label", "description", "purpose", "comment", "note", "notes", "reason", "rationale"}
    | {"message", "why", "trap", "category", "tags", "severity", "priority", "difficulty", "confidence", "evidence"}
    | {"eval_name", "eval_type", "version", "schema_version", "updated", "author", "metadata", "failure_mode"}
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _BETWEEN_WORDS.split(name.replace("'", "")) if word)


def with_plain_keys(written: dict[Any, Any]) -> dict[str, Any]:
    """The same values under snake_case keys. Keys that start with `_` or `$` are comments, and are left out."""
    plain: dict[str, Any] = {}
    for key, value in written.items():
        if str(key).startswith(("_", "$")):
            continue
        name = "_".join(words_of(str(key)))
        while name in plain:  # A second spelling of one key must not replace the first unseen.
            name += "_again"
        plain[name] = value
    return plain


def is_blank(value: object) -> bool:
    return value is None or value in ("", [], {})


def as_list(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if is_blank(value) else [value]


def take(fields: dict[str, Any], *keys: str) -> Any:
    """Removes and returns the first of these keys that has a value. What is never taken was not understood."""
    for key in keys:
        if not is_blank(fields.get(key)):
            return fields.pop(key)
    return None


def left_over(fields: dict[str, Any]) -> list[str]:
    """The keys that were not taken, though they may matter."""
    return [key for key, value in fields.items() if key not in FOR_READERS and not is_blank(value)]
