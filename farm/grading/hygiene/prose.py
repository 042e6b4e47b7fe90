"""Tells using a marker from mentioning it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_MENTION = re.compile(
    r"``.+?``|`[^`]+`|\"[^\"]{1,120}\"|“[^”]{1,120}”|‘[^’]{1,120}’|(?<!\w)'[^']{1,120}'|「[^」]{1,120}」"
)
LONGEST_LINE = 2000


class Line(NamedTuple):
    text: str
    in_code: bool
    offset: int


def lines_of(text: str, *, is_code: bool = False) -> Iterator[Line]:
    """A block quote, and all that a diff does not add, are someone else's words. Very long lines come in pieces."""
    fence, is_diff, offset = "", False, 0
    for line in text.split("\n"):
        mark = None if is_code else _FENCE.match(line)
        if mark and line.count(mark[1]) == 1 and (not fence or line.strip().startswith(fence)):
            fence, is_diff = "" if fence else mark[1], line[mark.end() :].strip() in ("diff", "patch")
        elif fence and is_diff and not line.startswith("+"):
            pass
        elif is_code or fence or not line.lstrip().startswith("> "):
            for start in range(0, len(line), LONGEST_LINE - 200):
                yield Line(line[start : start + LONGEST_LINE], is_code or bool(fence or mark), offset + start)
        offset += len(line) + 1


def is_quoted(line: str, position: int) -> bool:
    return any(found.start() < position < found.end() for found in _MENTION.finditer(line))
