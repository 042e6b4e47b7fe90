"""A trial as one list of actions, beside the skills that were in play."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from farm.grading.corrections.actions import Action, Kind, describe, resolve_module
from farm.grading.corrections.manual import Manual, names_file
from farm.grading.corrections.outages import is_outage
from farm.grading.corrections.outcomes import settle
from farm.grading.corrections.paths import PathIndex
from farm.records.bundle import Change, Checkpoint, Entry
from farm.records.transcript import Step, Transcript
from farm.transcripts import symptoms, tools
from farm.transcripts.shell import parse_shell

_NEARBY = 200  # An agent answers a failure within this many commands. The bound keeps long sessions linear.
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# For each file that an assertion is about: searches for the text that it should hold.
Expected = Mapping[str, Sequence[Callable[[str], str | None]]]
_Fact = TypeVar("_Fact")


@dataclass
class Story:
    transcript: Transcript
    manuals: list[Manual]
    cwd: str
    checkpoints: Sequence[Checkpoint] | None = None  # None for a transcript that we did not record.
    inputs: Mapping[str, str] = field(default_factory=dict)  # The fixtures' text, by absolute path.
    variables: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # Linked folders, and where they lead.
    edits_are_the_task: bool = False
    read: Callable[[Entry | None], bytes | None] = lambda entry: None  # A version that a checkpoint kept.
    expected: Expected = field(default_factory=dict)
    actions: list[Action] = field(default_factory=list)
    changes: dict[tuple[Action, str], Change] = field(default_factory=dict)  # What checkpoints confirm.
    writers: dict[str, list[Action]] = field(default_factory=dict)
    by_program: dict[str, list[Action]] = field(default_factory=dict)
    facts: dict[tuple[object, Action], Any] = field(default_factory=dict)
    _authored: dict[str, str] = field(default_factory=dict)
    _copies: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        points = {step: point for point in self.checkpoints or () for step in point.steps}
        by_step: dict[int, list[Action]] = {}
        cwd = self.cwd
        for number, step in self.transcript.numbered():
            if step.role == "tool" and not symptoms.never_ran(step.text):
                point = points.get(number)
                by_step[number], ended_in = self._actions_of(step, cwd, point.exits if point else ())
                # Only Claude Code keeps one shell, and it goes back when that leaves the project.
                cwd = ended_in if step.tool == "Bash" and ended_in.startswith(self.cwd) else cwd
                for action in by_step[number]:
                    action.refused = bool(point and point.refused)
                    self._append(action, number)
                self._note_scripts(point)
        for point in self.checkpoints or ():
            self._attribute(point, [action for step in point.steps for action in by_step.get(step, [])])
        for action in self.actions:
            self.by_program.setdefault(action.program, []).append(action)
            for path in action.writes:
                self.writers.setdefault(path, []).append(action)
            if action.failed:
                action.output += self._redirected_errors(action)
                given = (self.inputs[path] for path in action.reads if path in self.inputs)
                action.outage = is_outage(action, self.source_of(action) or "", given)

    @cached_property
    def prompt(self) -> str:
        return "\n".join(step.text for step in self.transcript.steps if step.role == "user")

    @cached_property
    def first_seen(self) -> dict[str, int]:
        """For each number, the step at which the agent was first shown it."""
        shown = [(n, step) for n, step in self.transcript.numbered() if step.role in ("user", "tool", "context")]
        return {number: n for n, step in reversed(shown) for number in NUMBER.findall(step.text[:200_000])}

    def between(self, first: Action, last: Action | None = None) -> list[Action]:
        """Without `last`, the actions that follow closely enough to be a response."""
        return self.actions[first.index + 1 : last.index if last else first.index + 1 + _NEARBY]

    def before(self, action: Action) -> list[Action]:
        return self.actions[max(action.index - _NEARBY, 0) : action.index]

    def last_writer(self, path: str, before: Action | None = None) -> Action | None:
        writers = self.writers.get(path, [])
        count = bisect_left(writers, before.index, key=lambda writer: writer.index) if before else len(writers)
        return writers[count - 1] if count else None

    def files_read(self, action: Action, among: PathIndex | None = None) -> set[str]:
        """Those that it may read, of the fixtures and all that is ever written."""
        source = self.source_of(action) or "" if action.kind is Kind.RUN else ""
        found = (among or self._files).candidates([*action.reads, *filter(None, [action.script])], source)
        return {path for path in found if self.may_read(action, path)}

    @cached_property
    def _files(self) -> PathIndex:
        return PathIndex([*self.inputs, *self.writers])

    def is_folder(self, path: str) -> bool:
        return self._files.is_folder(path)

    def text_of(self, entry: Entry | None) -> str:
        return (self.read(entry) or b"")[:100_000].decode(errors="replace")

    def holder(self, path: str | None) -> Manual | None:
        """The skill in whose folder a path lies. In a shared plugin, the skill's own folder decides first."""
        holders = [manual for manual in self.manuals if path and manual.holds(path)]
        return next((m for m in holders if path and path.startswith(f"{m.folder}/")), holders[0] if holders else None)

    def original_of(self, path: str | None) -> str | None:
        """The skill's file of which this is a copy."""
        copy = path or ""
        while copy and copy not in self._copies:
            copy = copy.rpartition("/")[0] if self._copies else ""
        return self._copies[copy] + path[len(copy) :] if path and copy else None

    def source_of(self, action: Action) -> str | None:
        script = self.original_of(action.script) or action.script
        manual = self.holder(script)
        shipped = manual.source_of(script) if manual and script else None
        return shipped or action.code or self.inputs.get(action.script or "") or None

    def may_read(self, action: Action, path: str) -> bool:
        """Whether the line names the file, or the program that it runs does."""
        if path == action.script or any(_covers(named, path) for named in action.reads):
            return True
        return action.kind is Kind.RUN and names_file(self.source_of(action) or "", path)

    def pipeline_from(self, action: Action) -> Iterator[Action]:
        """The action, and those that its output flows into."""
        reached = {action}
        yield action
        for later in self.actions[action.index + 1 : action.index + 50]:
            if later.step == action.step and not reached.isdisjoint(later.fed_by):
                reached.add(later)
                yield later

    def _redirected_errors(self, action: Action) -> str:
        """What a failed command said may have gone into a file, as with `> job.log 2>&1`."""
        if action.kind is not Kind.RUN or symptoms.error_lines(action.output):
            return ""
        changes = (self.changes.get((action, path)) for path in sorted(action.named_outputs))
        texts = (self.text_of(change.after) for change in changes if change)
        return "".join(f"\n{text}" for text in texts if symptoms.error_lines(text))

    def _note_scripts(self, point: Checkpoint | None) -> None:
        """The agent's own scripts as they really are now, however they were written."""
        for change in point.changes if point else ():
            path = f"{self.cwd}/{change.path}"
            is_script = path in self._authored or path.endswith((".sh", ".py", ".js"))
            if is_script and not self.holder(path) and not self.original_of(path) and (data := self.read(change.after)):
                self._authored[path] = data.decode(errors="replace")

    def _real(self, path: str, *, itself: bool = True) -> str:
        link = next((link for link in self.aliases if (itself and path == link) or path.startswith(f"{link}/")), None)
        return self.aliases[link] + path[len(link) :] if link else path

    def _actions_of(self, step: Step, cwd: str, exits: Sequence[tuple[str, int]]) -> tuple[list[Action], str]:
        if written := tools.writes(step):
            return [] if step.failed else [_file_tool(step, write, cwd) for write in written], cwd
        line = tools.shell_command(step)
        if line is None:
            path = tools.path_argument(step)
            reads = {posixpath.normpath(posixpath.join(cwd, path))} if path else set()
            return [Action(Kind.FILTER if path else Kind.IDLE, step.tool, reads=reads, output=step.text)], cwd
        folder = next((step.arguments[key] for key in ("workdir", "dir_path", "cwd") if step.arguments.get(key)), ".")

        def own_script(path: str) -> str | None:
            was_refused = f"{posixpath.basename(path)}: Permission denied" in step.text
            return None if was_refused or self.holder(path) else self._authored.get(path)

        commands, ended_in = parse_shell(
            line, posixpath.normpath(posixpath.join(cwd, str(folder))), self.variables, own_script
        )
        described = {command: describe(command) for command in commands}
        for command, action in described.items():
            for manual in self.manuals:
                action.cwd = self._real(action.cwd)
                resolve_module(action, manual.files or ())
            action.output, action.fed_by = (
                step.text,
                [described[source] for source in command.fed_by if source in described],
            )
        return settle(list(described.items()), step, exits, self._is_content), ended_in

    def _is_content(self, line: str) -> bool:
        return len(line.strip()) > 8 and any(line.strip() in text for text in self.inputs.values())

    def _append(self, action: Action, step: int) -> None:
        action.index, action.step = len(self.actions), step
        action.script = action.script and self._real(action.script)
        for paths in (action.reads, action.writes, action.named_outputs):
            moved = {self._real(path, itself=action.program not in ("rm", "ln")) for path in paths}
            paths.clear()
            paths |= moved
        if action.kind is Kind.FILTER and action.program == "tee" and action.fed_by and action.fed_by[0].content:
            action.content = action.fed_by[0].content
        if action.script in self._authored and not self.holder(action.script):
            action.code = self._authored[action.script]
        for path in action.writes if action.content else ():
            earlier = (self._authored.get(path, "")[-100_000:] + "\n") * (path in action.reads)
            self._authored[path] = earlier + action.content
        if action.program in ("cp", "rsync", "cat", "sed") and not action.failed:
            self._note_copy(action)
        if action.program == "ln" and len(action.reads) == len(action.writes) == 1 and self.holder(min(action.reads)):
            self.aliases[min(action.writes)] = min(action.reads)
        self.actions.append(action)

    def _note_copy(self, action: Action) -> None:
        sources = [path for path in action.reads if self.holder(path) and path not in action.writes]
        for target in (path for path in action.writes if not self.holder(path)):
            alike = [path for path in sources if posixpath.basename(path) == posixpath.basename(target)]
            if source := next(iter(alike or sorted(sources, key=lambda path: " " in path or "'" in path)), None):
                self._copies[target] = source.removesuffix("/*")

    def _attribute(self, point: Checkpoint, actions: list[Action]) -> None:
        """Checkpoints say what changed; the commands say which of them did it. If unsure, all that could have."""
        opaque = [action for action in actions if action.kind is Kind.RUN]
        movers = [action for action in actions if action.kind is Kind.FILE or action.writes]
        changed = {f"{self.cwd}/{change.path}": change for change in point.changes}
        index = PathIndex(changed)
        named: dict[str, list[Action]] = {}
        likely: dict[str, list[Action]] = {}
        for action in actions:
            for written in action.writes:
                parents = [path for path in changed if written.startswith(path)] if action.program == "mkdir" else []
                for path in (*index.candidates([written], ""), *parents):
                    if _covers(written, path, action):
                        named.setdefault(path, []).append(action)
        for action in opaque:
            for path in self.files_read(action, index) - {action.script}:
                likely.setdefault(path, []).append(action)
        for path, change in changed.items():
            for action in named.get(path) or likely.get(path) or opaque or movers or actions:
                action.writes.add(path)
                self.changes[action, path] = change


def remembered(find: Callable[[Story, Action], _Fact]) -> Callable[[Story, Action], _Fact]:
    """For facts about an action that each nearby failure asks for again."""

    @wraps(find)
    def recall(story: Story, action: Action) -> _Fact:
        if (find, action) not in story.facts:
            story.facts[find, action] = find(story, action)
        return cast("_Fact", story.facts[find, action])

    return recall


def _covers(named: str, path: str, writer: Action | None = None) -> bool:
    """A folder stands for what is in it, except that making one does not fill it."""
    if writer and writer.program == "mkdir":
        return named == path or named.startswith(f"{path}/")
    return named == path or path.startswith(f"{named}/") or ("*" in named and fnmatchcase(path, named))


def _file_tool(step: Step, write: tools.Write, cwd: str) -> Action:
    path = posixpath.normpath(posixpath.join(cwd, write.path))
    action = Action(Kind.LITERAL, f"{step.tool} {write.path}", step.tool, content=write.new, cwd=cwd)
    action.writes, action.named_outputs, action.reads = {path}, {path}, set() if write.old is None else {path}
    return action
