"""What the task asks of a file: to change it, to write it, or to work from it."""

import posixpath
import re
from collections.abc import Iterator

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action
from farm.grading.corrections.manual import Manual
from farm.grading.corrections.story import Story

_SCRIPTS = (".py", ".sh", ".js", ".ts", "SKILL.md")
_THING = re.compile(f"{vocabulary.FILE_NAME.pattern}|{vocabulary.SKILL.pattern}", re.IGNORECASE | re.ASCII)
_EMPTY_VALUE = re.compile(r"""\A\s*\Z|<\w[\w -]*>\W*$|[:=] *(?:""|''|null)?,? *}?$""", re.MULTILINE)


def objects_of(verbs: re.Pattern[str], prompt: str) -> Iterator[str]:
    """The files, or the word for a skill, that such verbs govern. "Use the skill to fix the form" gives no skill."""
    last = ""
    for sentence in vocabulary.sentences(prompt[:20_000]):
        things = [thing for thing in _THING.finditer(sentence) if not _is_the_means(sentence, thing[0])]
        for verb in verbs.finditer(sentence) if not vocabulary.NEGATION.search(sentence) else ():
            after = [thing[0] for thing in things if thing.start() >= verb.end()]
            before = [thing[0] for thing in things if thing.start() < verb.end()]
            if re.match(r" (it|that|this)\b(?! \w+')", sentence[verb.end() :]):
                yield from before or [last]
            # Korean and Japanese put the object first.
            yield from (before[-1:] or after[:1]) if re.search("[ぁ-ヿ가-힣]", sentence) else (after[:1] or before)
        last = things[-1][0] if things else last


def _is_the_means(sentence: str, thing: str) -> bool:
    for use in vocabulary.USE.finditer(sentence):
        near = sentence[max(use.start() - 8, 0) : use.end()] if not use[0].isascii() else ""
        if thing in near + sentence[use.end() : use.end() + 12 + len(thing)]:
            return True
    return bool(re.search(rf"(?i)\b(?:as|per|according to|following) (?:\w+ +){{0,3}}{re.escape(thing)}", sentence))


def asks(story: Story, verbs: re.Pattern[str], path: str) -> bool:
    name = posixpath.basename(path)
    return name in story.prompt and name in map(posixpath.basename, objects_of(verbs, story.prompt))


def wants_edit(story: Story, manual: Manual, path: str, acts: list[Action], *, after_failure: bool) -> bool:
    """Whether the task or the guide called for this change to the skill."""
    name = posixpath.basename(path)
    # A name of one word, such as "pdf", is more likely to mean the user's file.
    by_name = rf"(?<![\w/-]){re.escape(manual.name)}(?: skill|(?![\w/-]|\.\w))"
    objects = objects_of(
        vocabulary.CHANGE, re.sub(by_name, "skill", story.prompt) if "-" in manual.name else story.prompt
    )
    if story.edits_are_the_task or any(posixpath.basename(o) == name or vocabulary.SKILL.fullmatch(o) for o in objects):
        return True
    shipped = (manual.files or {}).get(path)
    new = _words_put_in(story, path, acts) - vocabulary.words(shipped or "")
    # Where the new words come from says who wanted them, in any language.
    dictated = vocabulary.words(vocabulary.FILE_NAME.sub("", story.prompt))
    if new and new <= dictated and not after_failure and vocabulary.names(story.prompt, name):
        return not _is_the_means(story.prompt, name)
    if path.endswith(_SCRIPTS) or not vocabulary.names(manual.text, name):
        return False
    is_blank = shipped is not None and bool(vocabulary.BLANK.search(shipped) or _EMPTY_VALUE.search(shipped))
    if not manual.asks_to_write(path):
        return is_blank and bool(new & dictated)
    # Leave to adjust settings does not cover settings that were broken as shipped.
    told = dictated.union(*(vocabulary.words(s) for s in manual.prose if vocabulary.names(s, name)))
    return shipped is None or is_blank or not after_failure or bool(new & told)


def _words_put_in(story: Story, path: str, acts: list[Action]) -> set[str]:
    change = story.changes.get((acts[0], path))
    return vocabulary.words(story.text_of(change.after) if change else acts[0].content)
