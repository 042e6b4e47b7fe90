"""Which workers are alive, and what they serve."""

from contextlib import suppress
from typing import Any

from pydantic import ConfigDict

from farm.dispatch.broker.keys import Keys
from farm.records.base import Record

ANNOUNCE_EVERY_S = 2
_SILENT_S = 10


class Presence(Record):
    model_config = ConfigDict(extra="ignore")  # A worker of another version may say more.

    name: str
    slots: int
    queues: tuple[str, ...]


def announce(client: Any, keys: Keys, presence: Presence) -> None:
    client.zadd(keys.workers, {presence.model_dump_json(): _now(client)})


def withdraw(client: Any, keys: Keys, presence: Presence) -> None:
    client.zrem(keys.workers, presence.model_dump_json())


def live_workers(client: Any, keys: Keys) -> list[Presence]:
    client.zremrangebyscore(keys.workers, "-inf", _now(client) - _SILENT_S)
    found = []
    for member in client.zrange(keys.workers, 0, -1):
        with suppress(ValueError):
            found.append(Presence.model_validate_json(member))
    return found


def _now(client: Any) -> float:
    """Redis's clock, since those of two hosts may differ."""
    return float(client.time()[0])
