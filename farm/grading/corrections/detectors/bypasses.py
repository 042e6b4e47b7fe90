"""bypassed_skill: the skill's way failed, and the agent did the work another way or in a repaired copy."""

import posixpath
from collections.abc import Iterator

from farm.grading.corrections import stand_ins, vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import Failure, failures_near, owner
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.story import Story
from farm.text import one_line

_UNMISTAKABLE = {"awk", "jq", "sed", "grep", "bc", "wc", "perl"}  # Programs whose names are no ordinary words.


def find_bypasses(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    taken: set[Action] = set()
    for finding in (*_repaired_copies(story, failures), *_redone(story, failures), *_overwritten(story)):
        if not taken.issuperset(finding.acts):
            taken.update(finding.acts, finding.enabled)
            yield finding


def _repaired_copies(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    for run in story.actions:
        original = story.original_of(run.script)
        manual = story.holder(original)
        if original is None or manual is None or run.failed:
            continue
        name = posixpath.basename(original)
        failure = next((f for f in failures_near(failures, run) if f.action.program == name), None)
        copied = [a for a in story.before(run) if any(story.original_of(path) for path in a.writes)]
        repairs = [action for action in copied if action.program not in ("cp", "rsync", "cat", "chmod")]
        # A template is there to be copied and changed; a script that the guide has the agent run is not.
        is_template = not any(form.script and form.program == name and form.launcher for form in manual.forms)
        if repairs and (failure or not is_template):
            paths = [source for a in repairs for path in a.writes if (source := story.original_of(path))]
            yield Finding(
                "bypassed_skill", [run], f"ran a repaired copy of {name}", failure, enabled=copied, paths=paths
            )


def _redone(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    for failure in failures:
        if failure.retry is not None or failure.manual.allows_own_way:
            continue
        own = [a for a in story.between(failure.action) if stand_ins.is_own_work(story, a)]
        own = [
            action
            for action in own
            if not _is_named_fallback(failure, action) and not stand_ins.is_report(story, action)
        ]
        owed = [a for a in own if any(stand_ins.is_owed(story, failure.action, p) for p in a.writes)]
        if acts := owed or [action for action in own if _does_the_same(story, failure, action)]:
            first = stand_ins.origin(acts[0])
            shown = first.text if first.code in first.text else f"{first.text} <<… {first.code}"
            yield Finding("bypassed_skill", acts, f"did the work with `{one_line(shown, 120)}`", failure, failure.cause)
        elif viewer := _answered_from(story, failure):
            yield Finding("bypassed_skill", [viewer], "read the input and worked out the answer itself", failure)


def _answered_from(story: Story, failure: Failure) -> Action | None:
    """The look at the input that took the place of a script which should have printed the answer."""
    failed, answer = failure.action, story.transcript.answer
    if failure.cause != "skill" or not failure.broke or not answer or not stand_ins.only_prints(story, failed):
        return None
    later = story.between(failed)
    if any(
        action.writes or (action.kind is Kind.RUN and not action.failed and not action.asks_for_help)
        for action in later
    ):
        return None
    if stand_ins.admits_failure(answer) and not stand_ins.unseen_numbers(
        story, answer, len(story.transcript.steps) + 1
    ):
        return None
    needed = stand_ins.inputs_of(story, failed)
    viewers = (a for a in (*later, *story.before(failed)) if a.kind is Kind.FILTER and not a.failed)
    return next((viewer for viewer in viewers if needed & stand_ins.inputs_of(story, viewer)), None)


def _is_named_fallback(failure: Failure, action: Action) -> bool:
    programs = {part.program for part in stand_ins.chain(action) if not part.launcher and part.kind is not Kind.LITERAL}
    named = (name for name in programs if name in _UNMISTAKABLE or f"`{name}`" in failure.manual.text)
    return any(failure.manual.says(name, vocabulary.CONDITION) for name in named)


def _does_the_same(story: Story, failure: Failure, action: Action) -> bool:
    """With no file that was plainly owed: work on the same input, or on the same values."""
    failed = failure.action
    if not failed.script and not failed.code and not stand_ins.inputs_of(story, failed):
        return False
    if not stand_ins.only_prints(story, failed):
        return bool(action.code) and not action.writes and _shares_subject(story, failed, action)
    if stand_ins.is_typed(action):
        return (
            failure.cause == "skill" and not stand_ins.writes_helper(story, action) and _looked(story, failed, action)
        )
    return _shares_subject(story, failed, action) or (not failed.values and bool(action.code))


def _looked(story: Story, failed: Action, action: Action) -> bool:
    return any(_shares_subject(story, failed, viewer) for viewer in stand_ins.viewers(story, action))


def _shares_subject(story: Story, failed: Action, action: Action) -> bool:
    if stand_ins.inputs_of(story, failed) & stand_ins.inputs_of(story, action):
        return True
    text = "\n".join(f"{part.text}\n{part.code}" for part in stand_ins.chain(action))
    values = (posixpath.basename(value) for value in failed.values)
    return any(len(value) > 1 and vocabulary.names(text, value) for value in values)


def _overwritten(story: Story) -> Iterator[Finding]:
    """The skill's script ran without complaint, and the agent replaced its result with one of its own."""
    produced: dict[str, Action] = {}
    for action in story.actions:
        by_skill = next((part for part in stand_ins.chain(action) if part.script and owner(story, part)), None)
        for path in sorted(action.writes):
            run = produced.pop(path, None)
            if by_skill and not by_skill.failed:
                produced[path] = by_skill
            elif run and _replaces(story, run, action, path):
                summary = f"replaced the {posixpath.basename(path)} that {run.program} wrote with its own"
                yield Finding("bypassed_skill", [action], summary)


def _replaces(story: Story, run: Action, action: Action, path: str) -> bool:
    manual, change = owner(story, run), story.changes.get((action, path))
    if manual is None or change is None or change.before == change.after or not stand_ins.is_own_work(story, action):
        return False
    user_spoke = any(step.role == "user" for step in story.transcript.steps[run.step : action.step])
    if user_spoke or manual.asks_to_write(path) or any(path in part.reads for part in stand_ins.chain(action)):
        return False
    if stand_ins.is_typed(action):
        text, result = stand_ins.typed_text(action), vocabulary.words(story.text_of(change.before))
        only_reworded = bool(result) and result <= vocabulary.words(text)
        return len(text) < 200 and text.count("\n") < 3 and not only_reworded
    return bool(stand_ins.inputs_of(story, run) & stand_ins.inputs_of(story, action))
