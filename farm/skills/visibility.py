"""What in a SKILL.md hides the skill, or part of its description, from the agent CLIs."""

import codecs
import json
import re
from collections import Counter
from dataclasses import dataclass

from farm.skills.problems import Problem, error, warning

_CLIS = ("claude-code", "codex", "gemini-cli", "opencode")
_ALL_BUT_GEMINI = ("claude-code", "codex", "opencode")
_KEY = re.compile(r"^([\w-]+)[ \t]*:", re.MULTILINE)
_PLAIN_DESCRIPTION = re.compile(r"""^description[ \t]*:\s*+(?!["'|>#])(.*(?:\n[ \t].*)*)""", re.MULTILINE)
_COMMENT = re.compile(r"\S[ \t]+(#.*)")


@dataclass(frozen=True)
class Hindrance:
    fault: str
    remedy: str
    hides_from: tuple[str, ...] = ()

    @property
    def hides_from_most(self) -> bool:
        return len(self.hides_from) > len(_CLIS) / 2

    @property
    def reason(self) -> str:
        return (
            f"{self.fault}, which hides the skill from {', '.join(self.hides_from)}" if self.hides_from else self.fault
        )

    def problem(self, source: str) -> Problem:
        message = f"{source}: {self.reason}; {self.remedy}"
        return error(message) if self.hides_from_most else warning(message)

    def hides_on(self, runtime: str) -> bool:
        """A runtime that is none of the CLIs stands in for most of them."""
        return runtime in self.hides_from if runtime in _CLIS else self.hides_from_most


def in_file(name: str, data: bytes) -> list[Hindrance]:
    found = []
    if name != "SKILL.md":
        found.append(Hindrance(f"the file is named {name}", "rename it to SKILL.md", _CLIS))
    if data.startswith(codecs.BOM_UTF8):
        found.append(Hindrance("the file starts with a byte order mark", "save it as UTF-8 without one", ("codex",)))
    elif (encoding := json.detect_encoding(data)) != "utf-8":
        found.append(Hindrance(f"the file is in {encoding.upper()}", "save it as UTF-8", _ALL_BUT_GEMINI))
    return found


def in_front_matter(text: str, block: str) -> list[Hindrance]:
    """`text` is the whole guide, and `block` what stands between its two lines of dashes."""
    found = []
    if not text.startswith("---"):
        found.append(Hindrance("there is blank space before the first ---", "remove it", _CLIS))
    keys = Counter(_KEY.findall(block))
    for key, times in keys.items():
        if key.lower() in ("name", "description") and key.lower() not in keys:
            found.append(Hindrance(f"the key `{key}` has capitals", f"write `{key.lower()}`", _ALL_BUT_GEMINI))
        if times > 1:
            found.append(Hindrance(f"`{key}` is given {times} times", "keep one", ("codex", "opencode")))
    description = _PLAIN_DESCRIPTION.search(block)
    if description and (comment := _COMMENT.search(description[1])):
        fault = f'agents see the description only up to "{comment[1][:30]}", which YAML takes for a comment'
        found.append(Hindrance(fault, "put the description in quotes"))
    return found
