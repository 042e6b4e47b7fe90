"""edited_skill: the agent changed the skill's own files."""

import posixpath
from collections.abc import Iterator

from farm.grading.corrections import requests
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import Failure, failures_near, owner
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.manual import Manual, names_file
from farm.grading.corrections.packages import is_install
from farm.grading.corrections.story import Story


def find_edits(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    edits: dict[tuple[Manual, str], list[Action]] = {}
    for action in story.actions if not story.edits_are_the_task else ():
        for path in sorted(action.writes):
            manual = story.holder(path)
            if manual and _is_agents_hand(story, manual, action, path) and _alters(story, manual, action, path):
                edits.setdefault((manual, path), []).append(action)
    for (manual, path), acts in edits.items():
        earlier = [f for f in failures_near(failures, acts[0]) if f.manual is manual]
        broken = any(failure.cause == "skill" for failure in earlier)
        if _was_in_use(story, manual) and not requests.wants_edit(story, manual, path, acts, after_failure=broken):
            related = [f for f in earlier if story.may_read(f.action, path)] or earlier
            name = path.removeprefix(f"{manual.folder}/")
            yield Finding(
                "edited_skill", acts, f"changed the skill's {name}", related[-1] if related else None, paths=[path]
            )


def _is_agents_hand(story: Story, manual: Manual, action: Action, path: str) -> bool:
    """As opposed to the skill's own scripts, its documented commands, and package managers."""
    if is_install(action) or any(form.writes and _same_names(form, action) for form in manual.forms_of(action)):
        return False
    if not names_file(action.code, path) and any(action.starts(form.program) for form in manual.forms if form.script):
        return False
    sources = [action, *action.fed_by]
    if not any(source.script and owner(story, source) for source in sources):
        return True
    return path in action.named_outputs and bool(manual.ships(path))


def _same_names(form: Action, action: Action) -> bool:
    return not {posixpath.basename(path) for path in form.writes}.isdisjoint(map(posixpath.basename, action.writes))


def _alters(story: Story, manual: Manual, action: Action, path: str) -> bool:
    if story.checkpoints is None:
        is_new = path not in action.reads and not any(story.may_read(a, path) for a in story.before(action))
        return not action.failed and action.program != "mkdir" and (not is_new or _is_used(story, manual, action, path))
    change = story.changes.get((action, path))
    if change is None:
        # Made and removed between two checkpoints: only the commands show it.
        return path in action.named_outputs and _is_put_back(story, action, path)
    if "folder" in (entry.kind for entry in (change.before, change.after) if entry):
        return False
    if not manual.ships(path):
        return _is_used(story, manual, action, path)
    return change.before != change.after or _is_put_back(story, action, path) or _cures(story, action, path)


def _is_used(story: Story, manual: Manual, action: Action, path: str) -> bool:
    """A new file is an edit if the skill was missing it. A scratch file that is merely kept there is not."""
    runs = [
        run
        for run in (*story.before(action), action, *story.between(action))
        if run.script and owner(story, run) is manual
    ]
    missed = any(run.failed and run.index < action.index and names_file(run.output, path) for run in runs)
    needed = any(run.script == path or names_file(story.source_of(run) or "", path) for run in runs)
    return missed or (needed and not any(path in run.writes for run in runs))


def _is_put_back(story: Story, action: Action, path: str) -> bool:
    """Changed, used and restored within one step."""
    rest = [later for later in story.between(action)[:50] if later.step == action.step and not action.failed]
    use = next((later for later in rest if later.script and story.may_read(later, path)), None)
    if use is None:
        return False
    # Or by something that the commands do not show, such as a trap: a substitution that matched leaves other bytes.
    is_cure = any(earlier.failed and earlier.script == use.script for earlier in story.before(action))
    return any(path in later.writes for later in rest if later.index > use.index) or (
        is_cure and not use.failed and _follows_failure(story, action, use)
    )


def _follows_failure(story: Story, action: Action, use: Action) -> bool:
    """The same command failed last time, and nothing but this has changed since."""
    last = next(earlier for earlier in reversed(story.before(action)) if earlier.script == use.script)
    changes = (
        story.changes.get((a, path)) for a in story.between(last, use) for path in a.writes if story.holder(path)
    )
    return last.failed and last.args == use.args and not any(c and c.before != c.after for c in changes)


def _cures(story: Story, action: Action, path: str) -> bool:
    """An inline program that rewrote the file more than once, and ran something in between."""
    starts_program = any(word in action.code for word in ("subprocess", "system(", "exec", "runpy", "spawn"))
    return action.kind is Kind.RUN and starts_program and action.code.count("write") > 1


def _was_in_use(story: Story, manual: Manual) -> bool:
    return manual.invoked or any(action.script and story.holder(action.script) is manual for action in story.actions)
