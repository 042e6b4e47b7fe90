"""Files that the prompt gives as input and the case does not supply."""

import posixpath
import re

from farm.grading.corrections import outages, requests, vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.story import Story, remembered


def is_missing(story: Story, path: str, *, was_opened: bool = False) -> bool:
    """`was_opened` means that a script failed over it, so the prompt's wording need not show that it is an input."""
    name = posixpath.basename(path)
    if story.checkpoints is None or not vocabulary.FILE_NAME.search(name) or not vocabulary.names(story.prompt, name):
        return False
    known = [*story.inputs, *story.expected, *(p for manual in story.manuals for p in manual.files or ())]
    known += [p for manual in story.manuals for form in manual.forms for p in form.named_outputs]
    if name in map(posixpath.basename, known) or any(manual.asks_to_write(path) for manual in story.manuals):
        return False
    if was_opened and path not in story.writers and posixpath.dirname(path) == story.cwd:
        return True
    is_output = re.search(rf"(?i)\b(?:into|to|as) \W?[\w/.-]*{re.escape(name)}", story.prompt)
    is_source = re.search(rf"(?i)\b(?:from|of) \W?[\w/.-]*{re.escape(name)}", story.prompt)
    if is_output or (not is_source and requests.asks(story, vocabulary.PREPARE, path)):
        return False
    # Where a command produced it after all, it was a step that was missing.
    return all(_has_no_source(story, writer) for writer in story.writers.get(path, ()))


def _has_no_source(story: Story, writer: Action) -> bool:
    """Typed text, or the agent's own program that draws on no file, service or other program."""
    if writer.kind is Kind.LITERAL:
        return True
    given = (path for path in story.files_read(writer) - writer.writes if path != writer.script)
    reaches_out = outages.CONNECTS.search(writer.code) or re.search(r"subprocess|os\.system|child_process", writer.code)
    has_input = writer.fed_by or any(path in story.inputs or story.last_writer(path, writer) for path in given)
    return bool(writer.code) and not (_is_skills(story, writer) or reaches_out or has_input)


@remembered
def missed_by(story: Story, action: Action) -> str | None:
    """The missing fixture that a failed command was given and complained of, in whatever words."""
    named = (path for path in sorted(action.reads) if action.failed and posixpath.basename(path) in action.output)
    unwritten = (path for path in named if not story.last_writer(path, action))
    return next((path for path in unwritten if is_missing(story, path, was_opened=_is_skills(story, action))), None)


def _is_skills(story: Story, action: Action) -> bool:
    return story.holder(action.script) is not None


def missed_in_answer(story: Story) -> str | None:
    """The agent saw that the file was not there, ran nothing on it, and said so."""
    if any(action.kind is Kind.RUN and not action.failed for action in story.actions):
        return None
    names = (name for name in vocabulary.FILE_NAME.findall(story.prompt) if name in story.transcript.answer)
    paths = (posixpath.join(story.cwd, name) for name in names)
    return next((path for path in paths if path not in story.writers and is_missing(story, path)), None)
