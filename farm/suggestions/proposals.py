"""A proposed fix, in parts that can be left out one by one to find those that the defect needs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from farm.records.order import Package
from farm.records.stores import Blobs
from farm.suggestions.patches import Patch

# One command in a page or a script: up to the end of its line or code span, or to the next command.
COMMAND = re.compile(r"(?:\\\r?\n|[^`\r\n;|&])+")


@dataclass
class Draft:
    patch: Patch
    tests: list[str]  # The reproductions, as the patched guide gives them.
    commands: dict[str, str] = field(default_factory=dict)  # New text for commands, by their text as shipped.

    def rewrite(self, command: str, change: Callable[[str], str]) -> None:
        self.commands[command] = change(self.commands.get(command, command))

    def _rewritten(self, text: str) -> str:
        return COMMAND.sub(lambda found: self.commands.get(found[0], found[0]), text)

    def finish(self) -> None:
        if not self.commands:
            return
        self.tests = [self._rewritten(test) for test in self.tests]
        for path in self.patch.pages():
            if (text := self._rewritten(self.patch.text(path))) != self.patch.text(path):
                self.patch.write(path, text)


Part = Callable[[Draft], None]


@dataclass(frozen=True)
class Proposal:
    package: Package
    origin: Literal["facts", "judge"]
    tests: list[str]
    parts: list[Part]
    required: list[Part] = field(default_factory=list)  # No reproduction can show that these are needed.
    explanation: str = ""

    def draft(self, parts: Sequence[Part], blobs: Blobs) -> Draft:
        draft = Draft(Patch(self.package, blobs), list(self.tests))
        for part in (*self.required, *parts):
            part(draft)
        draft.finish()
        return draft
