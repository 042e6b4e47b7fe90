"""Asks the executors how they are set up at this moment. Each answers beside its jobs, however busy its slots are."""

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from farm.dispatch.broker.keys import Keys
from farm.errors import FarmError
from farm.execution.profile import Profile, profile_of
from farm.records.base import Record
from farm.settings import Settings

_KEYS = Keys("executor")
_PATIENCE_S = 5
_KEEP_MS = 60_000


class _Question(Record):
    id: str
    images: tuple[str, ...]


def ask_executors(client: Any, names: Collection[str], images: Collection[str]) -> list[Profile]:
    """The profiles of those that answer in time."""
    question = _Question(id=secrets.token_hex(8), images=tuple(images))
    asked = question.model_dump_json()
    for name in names:
        _push(client, _KEYS.questions(name), asked)
    profiles = []
    deadline = time.monotonic() + _PATIENCE_S
    for _ in names:
        answer = client.brpop(_KEYS.answers(question.id), max(deadline - time.monotonic(), 0.01))
        if answer is None:
            break
        with suppress(ValueError):
            profiles.append(Profile.model_validate_json(answer[1]))
    for name in names:
        client.lrem(_KEYS.questions(name), 0, asked)
    return profiles


def answer_question(client: Any, name: str, settings: Settings) -> None:
    """Answers the oldest question that waits for this executor, if there is one."""
    asked = client.rpop(_KEYS.questions(name))
    if asked is None:
        return
    question = _Question.model_validate_json(asked)
    try:
        answer = profile_of(settings, question.images, question.id).model_dump_json()
    except (FarmError, OSError):
        answer = ""  # Its trials will say what is wrong, and the dispatcher need not wait.
    _push(client, _KEYS.answers(question.id), answer)


def _push(client: Any, key: str, value: str) -> None:
    client.pipeline(transaction=False).lpush(key, value).pexpire(key, _KEEP_MS).execute()
