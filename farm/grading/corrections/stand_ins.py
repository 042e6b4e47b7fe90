"""The agent's own work that took the place of a step of the skill."""

import posixpath
import re

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import closest_form, owner
from farm.grading.corrections.manual import ANY, Manual, names_file
from farm.grading.corrections.packages import is_install
from farm.grading.corrections.story import Story
from farm.transcripts import symptoms

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_COMPUTING_FILTERS = {"awk", "jq", "sort", "bc", "wc", "uniq", "expr"}


def origin(action: Action) -> Action:
    """The first command of the pipeline that ends in this one."""
    while action.fed_by:
        action = action.fed_by[0]
    return action


def chain(action: Action) -> list[Action]:
    found = [action]
    for part in found:
        found += [source for source in part.fed_by if source not in found]
    return found


def is_own_work(story: Story, action: Action) -> bool:
    """It produces something, and neither the skill's scripts nor its documented commands are behind it."""
    parts = chain(action)
    if action.failed or is_install(action) or action.asks_for_help or any(owner(story, part) for part in parts):
        return False
    if action.program in ("mkdir", "rm", "rmdir", "chmod") or any(story.holder(path) for path in action.writes):
        return False
    if any(action.starts(form.program) for manual in story.manuals for form in manual.forms if form.script):
        return False
    computes = bool(action.code or action.script) or action.program in _COMPUTING_FILTERS
    return computes or (bool(action.writes) and action.kind is not Kind.IDLE)


def is_typed(action: Action) -> bool:
    """Its output is text that the agent typed."""
    return origin(action).kind is Kind.LITERAL


def typed_text(action: Action) -> str:
    return origin(action).content or action.code


def inputs_of(story: Story, action: Action) -> set[str]:
    known = {*story.inputs, *(path for earlier in story.actions[: action.index] for path in earlier.writes)}
    used = {path for path in known - action.writes for part in chain(action) if story.may_read(part, path)}
    return {path for path in used if not story.holder(path) and path != action.script}


def is_owed(story: Story, manual: Manual | None, step: Action, path: str) -> bool:
    """Whether `step` would have written this file, had it worked."""
    if any(path in part.writes for part in story.pipeline_from(step)):
        return True
    if path in story.inputs or (path in map(step.path, symptoms.missing_files(step.output)) and path in step.reads):
        return False
    form = closest_form(manual, step) if manual else None
    documented = [p for p in (*form.named_outputs, *form.values) if ANY not in p] if form else []
    if path in step.reads or posixpath.basename(path) in map(posixpath.basename, documented):
        return True
    source = story.source_of(step)
    if source is None and manual:
        source = " ".join(sentence for sentence in manual.prose if step.program in sentence)
    return names_file(source or "", path)


def only_prints(story: Story, step: Action) -> bool:
    """The step's result is what it prints, so it could end up in any file or in the answer."""
    writes_files = re.search(
        r"""open\([^)]*["'][wax]|write_(text|bytes)|writeFile|to_csv|\.save""", story.source_of(step) or ""
    )
    return not writes_files and not any(part.named_outputs for part in story.pipeline_from(step))


def admits_failure(text: str) -> bool:
    return bool(
        vocabulary.ADMISSION.search(
            re.sub(
                r"(?i)\b(?:0|no|zero) (?:errors?|failed|failures?)|(?:errors?|failed)\W+(?:0|null|none|false)", "", text
            )
        )
    )


def unseen_numbers(story: Story, text: str, before_step: int) -> list[str]:
    """Numbers in the text that no message and no earlier result holds. List markers are not data."""
    shown = (
        step.text for step in story.transcript.steps[: before_step - 1] if step.role in ("user", "tool", "context")
    )
    seen = {number for said in shown for number in _NUMBER.findall(said[:200_000])}
    return [n for n in _NUMBER.findall(re.sub(r"(?m)^\W*\d+[.)]\s", "", text)) if n not in seen]
