"""Follows each correction through the later steps: which files, commands and results depend on it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.paths import PathIndex
from farm.grading.corrections.story import Story

_TOKEN = re.compile(r"\w[\w.-]*\w|\d")
_LISTS_FOLDERS = re.compile(r"glob|listdir|iterdir|scandir|walk\(|readdir|\bfind |\bls |/\*|\*\.")
_FINDS_ITSELF = re.compile(r"__file__|__dirname|import\.meta|\$0|BASH_SOURCE|import_module|SKILL|argv\[0\]")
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
        self._numbers: Marks = frozenset()  # What the learned numbers depend on.
        self._marked = PathIndex()
        self._in_skills: set[str] = set()
        self._in_workspace: Counter[str] = Counter()  # How many files outside the skills bear each mark.
        self._known = _tokens(story.prompt).union(*(_tokens(manual.guide) for manual in story.manuals))
        seeded: dict[Action, set[str]] = defaultdict(set)
        for mark, actions in seeds.items():
            for action in actions:
                seeded[action].add(mark)
        for action in story.actions if seeded else ():
            self._advance(action, frozenset(seeded.pop(action, ())))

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
        marks |= self._read_by(action)
        self.actions[action] = marks
        for path in action.writes:
            self._mark(path, frozenset() if self._is_as_shipped(action, path) else marks)
        if marks and action.kind is not Kind.IDLE:
            self.steps[action.step] |= marks
        following = self._story.actions[action.index + 1 : action.index + 2]
        if not following or following[0].step != action.step:
            self._learn(action)

    def _mark(self, path: str, marks: Marks) -> None:
        if self._story.holder(path):
            self._in_skills.add(path)
        else:
            earlier = self.files.get(path, frozenset())
            self._in_workspace.subtract(earlier - marks)
            self._in_workspace.update(marks - earlier)
        self.files[path] = marks
        if marks:
            self._marked.add(path)

    def _learn(self, action: Action) -> None:
        tokens, marks = _tokens(action.output), self.steps[action.step]
        if marks:
            self._learned |= dict.fromkeys(tokens - self._known, marks)
            if any(token[0].isdigit() for token in tokens - self._known):
                self._numbers |= marks
        else:
            self._known |= tokens
            for token in tokens:
                self._learned.pop(token, None)

    def _typed_from(self, action: Action) -> Marks:
        """The agent can carry a result over by typing it."""
        marks = self.learned_in(action.content or " ".join(action.values))
        if any(token[0].isdigit() and token not in self._known for token in _tokens(action.content)):
            return marks | self._numbers
        return marks

    def _read_by(self, action: Action) -> Marks:
        if action.kind in (Kind.IDLE, Kind.PROBE):
            return frozenset()
        paths = self._story.files_read(action, self._marked)
        source, anything = self._story.source_of(action), False
        if action.kind is Kind.RUN:
            # A script that is given a folder, and lists one, lists that one.
            given_folder = any(map(self._story.is_folder, action.reads))
            anything = source is None or (bool(_LISTS_FOLDERS.search(source)) and not given_folder)
            if self._story.holder(action.script):
                paths |= {path for path in self._in_skills if _may_find(source, path)}
        unseen = [mark for mark, count in self._in_workspace.items() if count] if anything else []
        return frozenset(unseen).union(*{self.files[path] for path in paths})

    def _is_as_shipped(self, action: Action, path: str) -> bool:
        """This action undid an earlier one's change to a skill's file."""
        if not self.files.get(path) or action.kind is Kind.RUN or not self._story.holder(path):
            return False
        writers, changes = self._story.writers[path], self._story.changes
        first = next((changes[writer, path] for writer in writers if (writer, path) in changes), None)
        again = any(later.step == action.step and path in later.writes for later in self._story.between(action))
        change = changes.get((action, path))
        return bool(first and change and not again and change.after == first.before)


def _may_find(source: str | None, path: str) -> bool:
    """A skill's script may build the path of a data file from parts. Its other scripts it has to name or load."""
    if source is None or path.endswith("SKILL.md"):
        return not path.endswith("SKILL.md")
    if path.endswith((".py", ".sh", ".js", ".mjs", ".ts")):
        return bool(_LISTS_FOLDERS.search(source) and _FINDS_ITSELF.search(source))
    return bool(_LISTS_FOLDERS.search(source)) or path.rpartition("/")[0].rpartition("/")[2] in source
