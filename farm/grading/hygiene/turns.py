"""The turns of a conversation, and whether the user objected."""

import re
from collections.abc import Iterator

from farm.records.transcript import Step, Transcript

_OBJECTION = re.compile(
    r"(?i)^\W*(?:no[,.! ]+(?!thank|problem|worr|that(?:'s| is| will be) (?:all|it|fine))|nope|wrong|stop\b|wait\b|actually\b)"
    r"|\b(?:that(?:'s| is) (?:not|wrong|incorrect)|not what I|I (?:said|asked|meant|told you)|you (?:forgot|missed|left|didn't|did not|skipped)"
    r"|(?:do not|don't|never) (?:use|do|change|touch|leave|skip|omit)|instead\b|still (?:fails?|broken|wrong|doesn't)|try again|in full|the (?:full|whole|complete) )"
    r"|^\W*아니|그게 아니|틀렸|잘못|말고|하지 ?마|라고 했|다시 (?:해|작성|만들)|빠졌|빠뜨|생략하지|전체를|전부 (?:써|작성)"
)


def is_objection(step: Step) -> bool:
    return step.role == "user" and bool(_OBJECTION.search(step.text[:600]))


def answers(transcript: Transcript) -> Iterator[tuple[int, Step]]:
    """The messages that end each turn, except those that the user objected to and got a new answer for."""
    turn: list[tuple[int, Step]] = []
    superseded: list[tuple[int, Step]] = []
    for number, step in transcript.numbered():
        if step.sub_agent:
            continue
        if step.role == "agent":
            turn.append((number, step))
        elif step.role == "tool":
            turn = []
        elif step.role == "user" and turn:
            superseded = turn if is_objection(step) else []
            yield from [] if superseded else turn
            turn = []
    yield from turn or superseded
