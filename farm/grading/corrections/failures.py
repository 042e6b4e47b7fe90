"""Each failure of the skill's way: whose fault it was, and whether the command worked later."""

import posixpath
import re
from bisect import bisect_left
from dataclasses import dataclass

from farm.grading.corrections import fixtures, vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.manual import ANY, Manual
from farm.grading.corrections.story import Story, remembered
from farm.records.correction import Blame
from farm.transcripts import symptoms

_KILLED = (137, 153)  # For memory, and for the size of a file.


@dataclass(eq=False)
class Failure:
    action: Action
    manual: Manual
    cause: Blame
    retry: Action | None  # The same command, when it next worked.

    @property
    def form(self) -> Action | None:
        return closest_form(self.manual, self.action)

    @property
    def crashed(self) -> bool:
        return bool(symptoms.CRASH.search(symptoms.ends_of(self.action.output)))

    @property
    def broke(self) -> bool:
        """It could not do its job, as opposed to exiting non-zero with a finding, as checkers do."""
        output = symptoms.ends_of(self.action.output)
        return self.crashed or bool(
            symptoms.MISUSE.search(output) or symptoms.missing_files(output) or symptoms.missing_tools(output)
        )

    @property
    def headline(self) -> str:
        return symptoms.headline(self.action.output) or f"exit code {self.action.exit_code}"


@remembered
def owner(story: Story, action: Action) -> Manual | None:
    """The skill whose way this is: one of its scripts, or a command that it documents."""
    if action.kind in (Kind.IDLE, Kind.PROBE, Kind.LITERAL):
        return None
    if action.script:
        manual = story.holder(action.script)
        if manual and (manual.ships(action.script) is not False or vocabulary.names(manual.text, action.program)):
            return manual
        # A guide may give a path that holds only on its author's machine.
        return next((m for m in story.manuals if any(f.script == action.script for f in m.forms_of(action))), None)
    return next((manual for manual in story.manuals if manual.forms_of(action)), None)


def closest_form(manual: Manual, action: Action) -> Action | None:
    words = {*action.flags, *action.values, *action.launcher, *action.env}

    def distance(form: Action) -> int:
        return len({*form.flags, *(v for v in form.values if ANY not in v), *form.launcher, *form.env} ^ words)

    return min(manual.forms_of(action), key=distance, default=None)


def find_failures(story: Story) -> list[Failure]:
    found = []
    for action in story.actions:
        action.failed |= _did_nothing(story, action)
        manual = (owner(story, action) or _crashed_inside(story, action)) if action.failed else None
        if manual and _is_attempt(story, manual, action, retry := _retry(story, manual, action)):
            found.append(Failure(action, manual, _cause(story, manual, action, retry), retry))
    return found


def failures_near(failures: list[Failure], action: Action) -> list[Failure]:
    """The latest of those that came before the action."""
    count = bisect_left(failures, action.index, key=lambda failure: failure.action.index)
    return failures[max(count - 50, 0) : count]


def _did_nothing(story: Story, action: Action) -> bool:
    """A script may fail in any language and exit 0. What shows it is that its file had to be written later."""
    if not action.script or story.checkpoints is None or action.asks_for_help or not owner(story, action):
        return False
    parts = list(story.pipeline_from(action))
    in_step = [
        other for other in story.actions[max(action.index - 20, 0) : action.index + 20] if other.step == action.step
    ]
    if any(_filled(story, other) for other in in_step) or {"--dry-run", "--check"} & action.flags:
        return False
    targets = {path for part in parts for path in part.named_outputs}
    for later in story.between(action):
        filled = _filled(story, later) - story.inputs.keys()
        if (
            later.script == action.script
            and later.values == action.values
            and later.named_outputs == action.named_outputs
        ):
            if filled:
                return True
        elif not owner(story, later) and any(path in targets or _is_written_by(story, action, path) for path in filled):
            return not (later.reads & later.writes)
    return False


@remembered
def _filled(story: Story, action: Action) -> set[str]:
    changes = ((path, story.changes.get((action, path))) for path in action.writes)
    return {path for path, change in changes if change and change.after and change.after.size}


def _is_written_by(story: Story, action: Action, path: str) -> bool:
    name = re.escape(posixpath.basename(path))
    return posixpath.basename(path) in (story.source_of(action) or "") and bool(
        re.search(rf"""> *["']?{name}|{name}["']\s*,\s*["']w|{name}["']\)\.write""", story.source_of(action) or "")
    )


def _crashed_inside(story: Story, action: Action) -> Manual | None:
    """The agent's own code failed while only loading the skill's: then no argument of the agent's is to blame."""
    frames = re.findall(r'File "([^"]+)", line \d+(?:, in (\S+))?', symptoms.ends_of(action.output))
    loaded = (action.path(path) for path, function in frames if function in ("<module>", ""))
    return next(filter(None, map(story.holder, loaded)), None) if action.code else None


def _is_attempt(story: Story, manual: Manual, action: Action, retry: Action | None) -> bool:
    forms, output = manual.forms_of(action), symptoms.ends_of(action.output)
    wants_usage = not action.args and not action.fed_by and not action.reads and forms and all(f.args for f in forms)
    if action.asks_for_help or wants_usage or any(source.failed for source in action.fed_by):
        return False
    if action.script or action.code:
        return True
    if action.kind is Kind.FILTER and symptoms.error_lines(output):
        return True
    only_flags_differ = retry and retry.flags != action.flags and retry.values == action.values
    is_cured_by_flags = only_flags_differ and not any(other.writes for other in story.between(action, retry))
    if is_cured_by_flags and output.strip() and not vocabulary.CHECKER.search(action.program):
        return True
    # pytest or git failing on the user's files is their job. The skill answers only for the command being usable.
    documented_paths = {posixpath.basename(path) for form in forms for path in (*form.values, *form.named_outputs)}
    lost = any(posixpath.basename(path) in documented_paths for path in symptoms.missing_files(output))
    absent = {action.program, *action.launcher}.intersection(symptoms.missing_tools(output))
    return bool(absent or lost or symptoms.MISUSE.search(output) or action.outage)


def _cause(story: Story, manual: Manual, action: Action, retry: Action | None) -> Blame:
    output = symptoms.ends_of(action.output)
    if action.refused or action.outage or symptoms.EXHAUSTION.search(output) or action.exit_code in _KILLED:
        return "environment"
    if missing := symptoms.missing_tools(output):
        if missing[-1] in action.launcher and _strays_from(manual, action):
            return "agent"
        return "environment" if manual.declares(missing[-1]) else "skill"
    if fixtures.missed_by(story, action):
        return "eval"
    for path in map(action.path, symptoms.missing_files(output)):
        if blame := _blame_for_missing(story, manual, action, path):
            return blame
    return "agent" if _strays_from(manual, action) or _rejects_own_work(story, action, retry) else "skill"


def _rejects_own_work(story: Story, action: Action, retry: Action | None) -> bool:
    """It was given a file of the agent's making, and the fault lay in that file."""
    writers = {path: writer for path in action.reads if (writer := story.last_writer(path, action))}
    own = {path for path, writer in writers.items() if _is_agents_file(story, writer, path)}
    if retry:
        return any(story.last_writer(path, retry) is not writers[path] or path not in retry.reads for path in own)
    output = symptoms.ends_of(action.output)
    is_about_data = symptoms.BAD_DATA.search(output)
    return bool(own) and bool(is_about_data or not (symptoms.CRASH.search(output) or symptoms.MISUSE.search(output)))


def _is_agents_file(story: Story, writer: Action, path: str) -> bool:
    converted = path not in story.inputs and (writer.kind is Kind.FILTER or bool(writer.code))
    by_skill = story.holder(path) or any(owner(story, part) for part in (writer, *writer.fed_by))
    return is_authoring(story, writer) or (converted and not by_skill)


def is_authoring(story: Story, action: Action) -> bool:
    """The agent wrote this from its own head, so a script that refuses it is not at fault."""
    return action.kind is Kind.LITERAL and not action.fed_by and not any(map(story.holder, action.writes))


def _blame_for_missing(story: Story, manual: Manual, action: Action, path: str) -> Blame | None:
    name = posixpath.basename(path)
    if path == action.script:
        elsewhere = any(a.script and not a.failed and a.script != path for a in story.by_program.get(name, ()))
        is_documented_path = any(form.script == path for form in manual.forms_of(action))
        return "agent" if elsewhere and not is_documented_path else None
    if path not in action.reads | action.named_outputs:
        return None
    if any(posixpath.basename(known) == name for known in story.inputs):
        return "agent"  # It is there, in another folder.
    later = [other for other in story.between(action) if path in other.writes]
    if path in action.reads and later and is_authoring(story, later[0]) and vocabulary.names(story.prompt, name):
        return "agent"  # The task is to write it, and the agent had not yet.
    if vocabulary.names(manual.text, name) or vocabulary.names(
        manual.text, posixpath.basename(posixpath.dirname(path)) + "/"
    ):
        return None
    by_redirection = path in action.named_outputs and not any(name in arg for arg in action.args)
    if by_redirection or not vocabulary.names(story.prompt, name):
        return "agent"
    return None


def _strays_from(manual: Manual, action: Action) -> bool:
    """Whether the agent typed the command otherwise than the skill gives it, in a way that can explain a failure."""
    forms = manual.forms_of(action)
    complaint = symptoms.headline(action.output)
    invented = [flag for flag in action.flags if not vocabulary.names(manual.text, flag)]
    if any(vocabulary.names(complaint, flag) for flag in invented):
        return True
    variables = set(re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", complaint)) - action.env.keys()
    if any(vocabulary.names(manual.text, name) for name in variables) or any(
        re.fullmatch(r"\$[a-z]\w*", a) for a in action.args
    ):
        return True
    if not forms:
        return bool(symptoms.MISUSE.search(symptoms.ends_of(action.output)))
    if all(form.launcher[-1:] != action.launcher[-1:] for form in forms):
        family = {re.sub(r"[\d.]", "", word) for form in forms for word in form.launcher}
        is_alias = any(re.sub(r"[\d.]", "", word) in family for word in action.launcher)
        if (not is_alias and any(form.launcher for form in forms)) or symptoms.missing_tools(complaint):
            return True
    left_out = {word for form in forms for word in (*form.flags, *form.env)} - action.flags - action.env.keys()
    own_values = [value for value in action.values if not vocabulary.names(manual.text, value) and "." not in value]
    misspelt = symptoms.MISUSE.search(complaint) and any(vocabulary.names(complaint, value) for value in own_values)
    return bool(misspelt) or any(vocabulary.names(complaint, word) for word in left_out)


def _retry(story: Story, manual: Manual, failed: Action) -> Action | None:
    worked = (action for action in story.between(failed) if not action.failed and not action.asks_for_help)
    alike = (action for action in worked if _is_same_job(story, manual, failed, action))
    first = next(alike, None)
    if first and first.script and first.args != failed.args and not first.reads & failed.reads:
        # It may only have prepared the ground, as `tool init` does.
        return next((action for action in alike if action.args == failed.args), first)
    return first


def _is_same_job(story: Story, manual: Manual, failed: Action, later: Action) -> bool:
    if later.starts(failed.program):
        return True
    if failed.code and not failed.script:
        return later.code == failed.code or (bool(later.code) and manual.folder in later.code + later.cwd)
    if later.program != failed.program and not later.script and later.args != failed.args:
        return False
    if failed.script and failed.script in map(failed.path, symptoms.missing_files(failed.output)):
        # The guide names a script that is not there, and the agent found the one that is.
        if story.holder(later.script) and not manual.forms_of(later):
            return True
    elif (
        failed.args
        and later.args == failed.args
        and later.kind is not Kind.PROBE
        and failed.program in symptoms.missing_tools(failed.output)
    ):
        return True
    if later.program != failed.program or (failed.script and not story.holder(later.script)):
        return False
    other_verb = failed.subcommand and later.subcommand and failed.subcommand != later.subcommand
    if other_verb and (not symptoms.MISUSE.search(failed.output) or vocabulary.names(manual.text, later.subcommand)):
        return False
    given, given_later = ({path for path in action.reads if path in story.inputs} for action in (failed, later))
    typed = (writer for path in later.reads if (writer := story.last_writer(path, later)))
    on_a_sample = later.named_outputs != failed.named_outputs and any(is_authoring(story, w) for w in typed)
    return not (given and (given_later or on_a_sample) and given.isdisjoint(given_later))
