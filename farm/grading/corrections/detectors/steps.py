"""added_step: the skill's command worked only after a step that the skill leaves out."""

import posixpath
from collections.abc import Iterator

from farm.grading.corrections import requests, vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import Failure, owner
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.packages import is_install
from farm.grading.corrections.story import Story
from farm.text import one_line
from farm.transcripts import symptoms


def find_added_steps(story: Story, failures: list[Failure], found: list[Finding]) -> Iterator[Finding]:
    """`found` holds the other kinds, whose actions are accounted for."""
    taken = {action for finding in found for action in finding.acts}
    for failure in failures:
        retry = failure.retry
        if retry is None or failure.cause not in ("skill", "environment") or _is_check_and_fix(story, failure, retry):
            continue
        between = story.between(failure.action, retry)
        changing = [a for a in between if _changes_something(story, a) and not _is_another_try(a, retry)]
        steps = [a for a in changing if a not in taken and not is_install(a) and not _is_documented(story, failure, a)]
        explained = len(steps) < len(changing) or not taken.isdisjoint([*between, retry])
        linked = [step for step in steps if _is_linked(story, failure, retry, step)]
        # With nothing else to explain it, a failure that does not pass by itself was cured by these steps.
        unlinked = [] if explained else [s for s in steps if s.background or failure.cause == "skill"]
        if acts := linked or (unlinked if retry.args == failure.action.args else []):
            taken.update(acts)
            later = [a for a in story.between(acts[0]) if a.program == retry.program]
            yield Finding("added_step", acts, f"first ran `{one_line(acts[0].text)}`", failure, enabled=later)


def _is_another_try(action: Action, retry: Action) -> bool:
    prepares = action.script and action.args and action.args != retry.args and not action.reads & retry.reads
    return action.program == retry.program and not (prepares and (action.subcommand or action.flags))


def _changes_something(story: Story, action: Action) -> bool:
    if action.failed or action.asks_for_help or action.kind in (Kind.IDLE, Kind.PROBE):
        return False
    if action.content.startswith("#!") or (action.writes and all(path.endswith(".sh") for path in action.writes)):
        return False  # Writing a helper does nothing yet; what it runs is seen when it is called.
    return bool(action.writes or action.background) or (action.kind is Kind.RUN and not action.code)


def _is_documented(story: Story, failure: Failure, action: Action) -> bool:
    manual = failure.manual
    if action.script and action.program == failure.action.program:
        return all(vocabulary.names(manual.text, word) for word in (action.subcommand, *action.flags) if word)
    if any(manual.forms_of(part) for part in (action, *action.fed_by)):
        return True
    if action.script and owner(story, action):
        return vocabulary.names(manual.text, action.program)
    if edits := [path for path in action.writes if manual.holds(path)]:
        return all(requests.wants_edit(story, manual, path, [action], after_failure=True) for path in edits)
    return any(manual.asks_to_write(path) for path in action.named_outputs)


def _is_linked(story: Story, failure: Failure, retry: Action, step: Action) -> bool:
    """Whether the step made something that the failure named, or that the command then used."""
    complaint = symptoms.headline(failure.action.output)
    if step.script and vocabulary.names(complaint, step.program):
        return True
    return any(
        vocabulary.names(complaint, posixpath.basename(path)) or (story.may_read(retry, path) and path != retry.script)
        for path in step.writes
    )


def _is_check_and_fix(story: Story, failure: Failure, retry: Action) -> bool:
    """The command gave its opinion of a file, as it is meant to, and the agent mended that file."""
    failed, manual = failure.action, failure.manual
    if symptoms.missing_files(failed.output) or symptoms.missing_tools(failed.output):
        return False
    written = {path for action in story.between(failed, retry) for path in action.writes}
    mended = {path for path in written if path in story.inputs or story.last_writer(path, failed)}
    if not mended and story.checkpoints is not None:
        return False
    loops = any(map(vocabulary.REPEAT.search, manual.prose))
    is_checker = bool(vocabulary.CHECKER.search(failed.program) or vocabulary.CHECKER.search(failed.subcommand))
    if failure.crashed:
        told_to_mend = any(vocabulary.REPEAT.search(s) and vocabulary.CHANGE.search(s) for s in manual.prose)
        is_expected = (loops and is_checker) or (told_to_mend and symptoms.BAD_DATA.search(failure.headline))
        return bool(is_expected and mended & failed.reads)
    is_the_task = any(requests.asks(story, vocabulary.CHANGE, path) for path in mended) or (
        story.checkpoints is None and bool(vocabulary.CHANGE.search(story.prompt))
    )
    return loops or is_checker or is_the_task or (bool(mended) and _gives_no_result(story, retry))


def _gives_no_result(story: Story, run: Action) -> bool:
    """A command that writes nothing, and whose output nobody takes up, is a checker in any language."""
    if any(part.writes for part in story.pipeline_from(run)):
        return False
    said = " ".join([story.transcript.answer, *(later.content for later in story.between(run))])
    printed = vocabulary.words(run.output) - vocabulary.words(story.prompt) - {"0", "ok"}
    taken_up = printed & vocabulary.words(said)
    return not any(map(str.isdigit, taken_up)) and len(taken_up) * 2 <= len(printed)
