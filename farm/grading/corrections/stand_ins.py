"""The agent's own work that took the place of a step of the skill."""

import posixpath
import re

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import closest_form, owner
from farm.grading.corrections.fixtures import missed_by
from farm.grading.corrections.manual import ANY, names_file
from farm.grading.corrections.packages import is_install
from farm.grading.corrections.story import NUMBER, Story, remembered
from farm.transcripts import symptoms

_TALLY = re.compile(
    r"(?i)\b(?:\d{1,2}|no|zero) (?:errors?|failed|failures?)|(?:errors?|failed)\W+(?:\d{1,2}\b|null|none|false)"
)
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


@remembered
def is_own_work(story: Story, action: Action) -> bool:
    """It produces something, and neither the skill's scripts nor its documented commands are behind it."""
    parts = chain(action)
    as_documented = any((manual := owner(story, part)) and manual.documents(part) for part in parts)
    if action.failed or is_install(action) or action.asks_for_help or as_documented:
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


@remembered
def inputs_of(story: Story, action: Action) -> set[str]:
    named = {path for part in chain(action) for path in story.files_read(part)} - action.writes
    used = (path for path in named if path in story.inputs or story.last_writer(path, action))
    return {path for path in used if not story.holder(path) and path != action.script}


def is_owed(story: Story, step: Action, path: str) -> bool:
    """Whether `step` would have written this file, had it worked."""
    written, lacked, documented, source = _outputs_of(story, step)
    if path in written:
        return True
    if path in story.inputs or path in lacked:
        return False
    return path in step.reads or path.rpartition("/")[2] in documented or names_file(source, path)


@remembered
def _outputs_of(story: Story, step: Action) -> tuple[set[str], set[str], set[str], str]:
    manual = owner(story, step)
    written = {path for part in story.pipeline_from(step) for path in part.writes}
    lacked = step.reads.intersection([*map(step.path, symptoms.missing_files(step.output)), missed_by(story, step)])
    form = closest_form(manual, step) if manual else None
    documented = {posixpath.basename(p) for p in (*form.named_outputs, *form.values) if ANY not in p} if form else set()
    source = story.source_of(step)
    if source is None and manual:
        source = " ".join(sentence for sentence in manual.prose if step.program in sentence)
    return written, lacked, documented, source or ""


@remembered
def only_prints(story: Story, step: Action) -> bool:
    """The step's result is what it prints, so it could end up in any file or in the answer."""
    writes_files = re.search(
        r"""open\([^)]*["'][wax]|write_(text|bytes)|writeFile|to_csv|\.save""", story.source_of(step) or ""
    )
    return not writes_files and not any(part.named_outputs for part in story.pipeline_from(step))


@remembered
def writes_helper(story: Story, action: Action) -> bool:
    return any(later.script in action.writes for later in story.between(action))


@remembered
def viewers(story: Story, action: Action) -> list[Action]:
    """The distinct commands by which the agent had looked at files."""
    return list({(a.text, *a.reads): a for a in story.before(action) if a.kind is Kind.FILTER}.values())


def admits_failure(text: str) -> bool:
    return bool(vocabulary.ADMISSION.search(_TALLY.sub("", text)))


@remembered
def is_report(story: Story, action: Action) -> bool:
    """Typed text that says that the step failed, as opposed to standing in for its result.

    Words alone mislead both ways, so what the assertions look for in the file counts as well.
    """
    if not is_typed(action):
        return False
    text = typed_text(action)
    searches = [search for path in action.writes for search in story.expected.get(path, ())]
    if admits_failure(text):
        rest = "\n".join(line for line in text.split("\n") if not admits_failure(line))
        return not any((found := search(rest)) and found not in story.prompt for search in searches)
    if not searches or any(search(text) for search in searches) or vocabulary.SUCCESS.search(text):
        return False
    is_sentence = len(text.split()) > 2 or not text.isascii()
    return is_sentence and not unseen_numbers(story, text, action.step)


def unseen_numbers(story: Story, text: str, before_step: int) -> list[str]:
    """Numbers in the text that no message and no earlier result holds. List markers are not data."""
    numbers = NUMBER.findall(re.sub(r"(?m)^[^\w\n]*\d+[.)]\s", "", text))
    return [number for number in numbers if story.first_seen.get(number, before_step) >= before_step]
