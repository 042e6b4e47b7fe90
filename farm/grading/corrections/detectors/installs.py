"""installed_dependency: the skill needs or recommends something that it neither declares nor has the agent install."""

import re
from collections.abc import Iterator

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.failures import Failure, failures_near, owner
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.manual import Manual
from farm.grading.corrections.packages import installed_by, is_install, package_names
from farm.grading.corrections.story import Story
from farm.transcripts import symptoms


def find_installs(story: Story, failures: list[Failure]) -> Iterator[Finding]:
    reported: set[str] = set()
    by_text: dict[tuple[Kind, str, str | None], list[Action]] = {}
    for action in story.actions:
        by_text.setdefault((action.kind, action.program, story.source_of(action)), []).append(action)
    called = {manual: _text_and_imports(story, manual) for manual in story.manuals}
    for action in story.actions:
        if action.failed or action.kind in (Kind.IDLE, Kind.PROBE):
            continue
        for spellings, failure in _supplied(story, failures, action):
            wanting = [
                m for m in story.manuals if (failure and failure.manual is m) or _calls_for(called[m], spellings)
            ]
            if wanting and not spellings & reported and not any(m.declares(s) for m in wanting for s in spellings):
                reported |= spellings
                later = (a for group in by_text.values() if _uses(story, group[0], spellings, failure) for a in group)
                users = [user for user in later if user.index > action.index]
                summary = f"installed {min(spellings, key=len)}, which the skill does not declare"
                yield Finding("installed_dependency", [action], summary, failure, enabled=users)


def _supplied(story: Story, failures: list[Failure], action: Action) -> Iterator[tuple[set[str], Failure | None]]:
    """The names of each thing that the action made available, with the failure that it cured."""
    packages = [package_names(name) for name in installed_by(action) if not _was_there(story, action, name)]
    if any(name.endswith((".txt", ".toml")) and story.holder(action.path(name)) for name in action.values):
        return
    for failure in failures_near(failures, action) if action.kind is Kind.FILE or is_install(action) else ():
        is_between = failure.retry and action.index < failure.retry.index
        if is_between and (missing := symptoms.missing_tools(failure.action.output)):
            names = package_names(missing[-1])
            by_hand = action.kind is Kind.FILE and vocabulary.names(action.text, missing[-1])
            alike = [package for package in packages if package & names] or (packages if len(packages) == 1 else [])
            if (
                alike
                or (by_hand and not any(map(story.holder, action.writes)))
                or (is_install(action) and not packages)
            ):
                yield names.union(*alike), failure
    yield from ((package, None) for package in packages)


def _was_there(story: Story, action: Action, name: str) -> bool:
    """On someone else's machine, a quiet install that no failure called for may well have done nothing."""
    wanted = re.escape(name)
    if re.search(rf"(?i)already satisfied: {wanted}\b|{wanted} is already the newest", action.output):
        return True
    if story.checkpoints is not None:
        return False
    missed = {tool.lower() for a in story.before(action) if a.failed for tool in symptoms.missing_tools(a.output)}
    says_so = re.search(rf"(?im)(installed|setting up|^ \+) .*{wanted}|^added \d+ package", action.output)
    return not says_so and not missed & package_names(name)


def _text_and_imports(story: Story, manual: Manual) -> str:
    scripts = {story.source_of(a) or "" for a in story.actions if a.script and owner(story, a) is manual}
    imports = (line for text in scripts for line in text.split("\n") if "import" in line or "require" in line)
    return "\n".join([manual.text, *imports])


def _calls_for(text: str, spellings: set[str]) -> bool:
    return any(vocabulary.names(text, name) for name in spellings)


def _uses(story: Story, action: Action, spellings: set[str], failure: Failure | None) -> bool:
    if failure and action.program == failure.action.program and not action.code:
        return True
    text = f"{action.program}\n{story.source_of(action) or ''}" if action.kind in (Kind.RUN, Kind.FILTER) else ""
    return any(vocabulary.names(text, name) for name in spellings)
