"""Looks at a farm from outside any run, and clears up after dispatchers that died."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis

from farm.dispatch.broker.connection import connect, without_password
from farm.dispatch.broker.keys import DAY_S, KEEP_S, POOLS, Keys, done_list
from farm.dispatch.broker.presence import live_workers, other_versions
from farm.errors import NoVerdictError
from farm.records.base import Record


@contextmanager
def reaching(url: str) -> Iterator[Any]:
    try:
        with connect(url) as client:
            yield client
    except redis.RedisError as error:
        raise NoVerdictError(
            f"Redis at {without_password(url)} does not let us in: {error}", "Check --broker."
        ) from None


def revoke_run(url: str, run: str) -> None:
    """What a dispatcher does when it stops, for one that died. Results stay, for `--resume`."""
    with reaching(url) as client:
        for keys in map(Keys, POOLS):
            for name in client.scan_iter(keys.job(f"{run}.*"), count=1000):
                ticket = name.decode().removeprefix(keys.job(""))
                client.set(keys.revoked(ticket), 1, ex=DAY_S)
                client.delete(name, keys.claim(ticket), keys.lease(ticket))
                client.expire(keys.result(ticket), KEEP_S)
            for name in client.scan_iter(keys.blob(run, "*"), count=1000):
                client.unlink(name)
        client.unlink(done_list(run))


def expire_leftovers(url: str) -> None:
    """Workers may not set an expiry on their results, so one that nobody took would stay for ever."""
    with reaching(url) as client:
        for pattern in (done_list("*"), *(Keys(pool).result("*") for pool in POOLS)):
            for name in client.scan_iter(pattern, count=1000):
                client.expire(name, KEEP_S, nx=True)


class PoolState(Record):
    pool: str
    workers: int
    slots: int
    busy: int
    queued: int
    other_version_workers: int


def pool_states(url: str) -> list[PoolState]:
    found = []
    with reaching(url) as client:
        for keys in map(Keys, POOLS):
            workers = live_workers(client, keys)
            held, busy = (sum(1 for _ in client.scan_iter(name("*"), count=1000)) for name in (keys.job, keys.lease))
            slots = sum(worker.slots for worker in workers)
            state = PoolState(
                pool=keys.pool,
                workers=len(workers),
                slots=slots,
                busy=busy,
                queued=max(held - busy, 0),
                other_version_workers=len(other_versions(client, keys)),
            )
            found.append(state)
    return found
