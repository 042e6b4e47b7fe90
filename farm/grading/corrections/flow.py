"""Follows each correction through the later steps: which files, commands and results depend on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.story import Story

_TOKEN = re.compile(r"\w[\w.-]*\w|\d")
_LISTS_FOLDERS = re.compile(r"glob|listdir|iterdir|scandir|walk\(|readdir|\bfind |\bls |/\*|\*\.")
_SCANNED = 100_000
Marks = frozenset[str]


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(text[:_SCANNED].lower()))


class Flow:
    """Reads are not recorded. Where it is unknown whether a step depends on something, it is taken to."""

    def __init__(self, story: Story, seeds: Mapping[str, Iterable[Action]]) -> None:
        self._story = story
        self.files: dict[str, Marks] = {}
        self.actions: dict[Action, Marks] = {}
        self.steps: dict[int, Marks] = defaultdict(frozenset)
        self._learned: dict[str, Marks] = {}  # Words that the agent has seen only in dependent results.
        self._known = _tokens(story.prompt).union(*(_tokens(manual.guide) for manual in story.manuals))
        seeded: dict[Action, Marks] = defaultdict(frozenset)
        for mark, actions in seeds.items():
            for action in actions:
                seeded[action] |= {mark}
        for action in story.actions if seeded else ():
            self._advance(action, seeded[action])

    @property
    def shown(self) -> Marks:
        """What the agent's own words may rest on."""
        return frozenset().union(*self.steps.values())

    def learned_in(self, text: str) -> Marks:
        return frozenset().union(*(self._learned.get(token, ()) for token in _tokens(text)))

    def of_text(self, text: str) -> Marks:
        """What a piece of the answer depends on."""
        if learned := self.learned_in(text):
            return learned
        results = (
            step.text for n, step in self._story.transcript.numbered() if step.role == "tool" and not self.steps[n]
        )
        guides = [manual.guide for manual in self._story.manuals]
        independent = text in self._story.prompt or any(
            text in r for r in results if not any(g[:200] in r for g in guides)
        )
        return frozenset() if independent else self.shown

    def _advance(self, action: Action, seeded: Marks) -> None:
        marks = seeded.union(*(self.actions.get(source, ()) for source in action.fed_by), self._typed_from(action))
        marks = marks.union(*(found for path, found in self.files.items() if found and self._depends(action, path)))
        self.actions[action] = marks
        for path in action.writes:
            self.files[path] = frozenset() if self._is_as_shipped(action, path) else marks
        if marks and action.kind is not Kind.IDLE:
            self.steps[action.step] |= marks
        following = self._story.actions[action.index + 1 : action.index + 2]
        if not following or following[0].step != action.step:
            self._learn(action)

    def _learn(self, action: Action) -> None:
        tokens, marks = _tokens(action.output), self.steps[action.step]
        if marks:
            self._learned |= dict.fromkeys(tokens - self._known, marks)
        else:
            self._known |= tokens
            self._learned = {token: found for token, found in self._learned.items() if token not in tokens}

    def _typed_from(self, action: Action) -> Marks:
        """The agent can carry a result over by typing it."""
        marks = self.learned_in(action.content or " ".join(action.values))
        if any(token[0].isdigit() and token not in self._known for token in _tokens(action.content)):
            return marks.union(*(found for token, found in self._learned.items() if token[0].isdigit()))
        return marks

    def _depends(self, action: Action, path: str) -> bool:
        if action.kind in (Kind.IDLE, Kind.PROBE):
            return False
        if self._story.may_read(action, path):
            return True
        if action.kind is not Kind.RUN:
            return False
        source, in_skill = self._story.source_of(action), self._story.holder(path)
        if in_skill and (path.endswith("SKILL.md") or not self._story.holder(action.script)):
            return False
        # A skill's script may build the path of a data file from parts; its other scripts it has to name.
        is_data = bool(in_skill) and not path.endswith((".py", ".sh", ".js", ".mjs", ".ts"))
        folder = path.rpartition("/")[0].rpartition("/")[2]
        return source is None or bool(_LISTS_FOLDERS.search(source)) or (is_data and folder in source)

    def _is_as_shipped(self, action: Action, path: str) -> bool:
        """This action undid an earlier one's change to a skill's file."""
        if not self.files.get(path) or action.kind is Kind.RUN or not self._story.holder(path):
            return False
        history = [(writer, change) for (writer, written), change in self._story.changes.items() if written == path]
        last_of_step = [(writer, change) for writer, change in history if writer.step == action.step][-1:]
        return any(writer is action and change.after == history[0][1].before for writer, change in last_of_step)
