"""changed_command: a documented command failed, and worked with other flags, interpreter or environment."""

import posixpath
from collections.abc import Iterator

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action
from farm.grading.corrections.failures import Failure, closest_form
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.manual import ANY, Manual
from farm.grading.corrections.packages import is_install
from farm.grading.corrections.story import Story
from farm.text import one_line


def find_changed_commands(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    seen: set[Action] = set()
    for failure in failures:
        retry = failure.retry
        if (
            retry
            and retry not in seen
            and failure.cause in ("skill", "environment")
            and _was_changed(story, failure, retry)
        ):
            seen.add(retry)
            alike = [later for later in story.between(retry) if _repeats_change(failure.action, retry, later)]
            yield Finding("changed_command", [retry], f"ran `{one_line(retry.text)}` instead", failure, enabled=alike)


def _repeats_change(failed: Action, retry: Action, later: Action) -> bool:
    if later.program != retry.program or later.subcommand != retry.subcommand:
        return False
    added = retry.flags - failed.flags
    only_flags = (failed.launcher, failed.env, failed.script) == (retry.launcher, retry.env, retry.script)
    return not (added and only_flags) or bool(added & later.flags)


def _was_changed(story: Story, failure: Failure, retry: Action) -> bool:
    failed, manual, form = failure.action, failure.manual, failure.form
    # After an install, another interpreter or search path is only how the new package is reached.
    installed = any(is_install(action) and not action.failed for action in story.between(failed, retry))
    new_variables = [name for name, value in retry.env.items() if failed.env.get(name) != value and not installed]
    if any(not _documents_variable(manual, name, failed) for name in new_variables):
        return True
    if form is None or retry.starts(failed.program) or _is_fallback(manual, form, retry):
        return False
    if retry.program != failed.program or (retry.script != failed.script and failed.script == form.script):
        return True
    if retry.launcher != failed.launcher and not installed:
        return all(other.launcher != retry.launcher for other in manual.forms_of(retry))
    return _has_other_arguments(story, manual, form, failed, retry)


def _documents_variable(manual: Manual, name: str, failed: Action) -> bool:
    """A variable that was set as documented, and had to be given another value, does not count as documented."""
    as_given = name in failed.env and any(form.env.get(name) == failed.env[name] for form in manual.forms_of(failed))
    return vocabulary.names(manual.text, name) and not as_given


def _is_fallback(manual: Manual, failed_form: Action, retry: Action) -> bool:
    """The skill gives the second command in full, after the first. This needs no word of any language."""
    form = closest_form(manual, retry)
    if form is None or form.index <= failed_form.index:
        return False
    return form.flags == retry.flags and form.launcher == retry.launcher


def _has_other_arguments(story: Story, manual: Manual, form: Action, failed: Action, retry: Action) -> bool:
    dropped, added = failed.flags - retry.flags, retry.flags - failed.flags
    if any(vocabulary.names(manual.text, flag) for flag in dropped):
        offered = any(manual.says(flag, vocabulary.CONDITION) for flag in dropped | added)
        return not offered or not all(vocabulary.names(manual.text, flag) for flag in added)
    if any(not vocabulary.names(manual.text, flag) for flag in added):
        return not dropped  # A flag of the agent's own invention explains the failure by itself.
    before, after = ([posixpath.basename(value) for value in action.values] for action in (failed, retry))
    documented = [posixpath.basename(value) for value in form.values]
    # A value that the guide spells out stopped working, unless it was only an example of a file's name.
    replaced = [value for value in before if value in documented and value not in after]
    if any(not _is_example(story, value, after) for value in replaced):
        return True
    if before != after and sorted(before) == sorted(after):
        return _fits(story, documented, before)
    through_stdin = {posixpath.basename(path) for part in (retry, *retry.fed_by) for path in part.reads} - set(after)
    if through_stdin.intersection(before) and all(len(other.values) > len(after) for other in manual.forms_of(failed)):
        return True
    longest = max(len(other.values) for other in manual.forms_of(failed))
    return not added and len(before) >= len(documented) and len(after) > max(longest, len(before))


def _is_example(story: Story, value: str, instead: list[str]) -> bool:
    suffix = posixpath.splitext(value)[1]
    return any(vocabulary.names(story.prompt, other) and suffix and other.endswith(suffix) for other in instead)


def _fits(story: Story, documented: list[str], given: list[str]) -> bool:
    """Whether arguments stand in the documented order: an input file does not belong in an output's place."""
    inputs = set(map(posixpath.basename, story.inputs))
    for wanted, value in zip(documented, given, strict=False):
        is_output = any(word in wanted.lower() for word in ("out", "dest", "target"))
        if (ANY not in wanted and wanted != value) or (is_output and value in inputs):
            return False
    return True
