"""Starts the local pools, feeds them, and replaces one that dies."""

import multiprocessing
import os
import sys
import threading
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from farm.dispatch.jobs import KINDS, MAX_ATTEMPTS, Job, Outcome, Pool, lost
from farm.dispatch.local.pool import serve
from farm.execution.profile import Profile, profile_of
from farm.settings import Settings


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(eq=False)
class _Process:
    pool: Pool
    slots: int
    pipe: Connection
    process: BaseProcess
    jobs: dict[str, Job] = field(default_factory=dict)


class LocalBackend:
    def __init__(self, settings: Settings, home: Path, run: str, slots: int, processes: int = 1) -> None:
        """Each pool gets up to `processes` processes of `slots` slots."""
        self._settings, self._home, self._run, self._slots, self._most = settings, home, run, slots, processes
        self._processes: list[_Process] = []
        self._queues: dict[Pool, deque[Job]] = defaultdict(deque)
        self._attempts: Counter[str] = Counter()
        self.window = 2 * slots * processes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.pipe.close()
        for process in self._processes:
            process.process.join()

    def warm_up(self, *kinds: str) -> None:
        """Start pools before contracts are read: they import while we plan, and inherit no assertion."""
        for kind in kinds:
            self._start(kind, self._slots)

    def profiles(self, images: set[str]) -> list[Profile]:
        return [profile_of(self._settings, images, self._run)]

    def submit(self, job: Job) -> None:
        self._queues[job.pool].append(job)
        self._feed(job.pool)

    def collect(self, timeout_s: float) -> list[tuple[Job, Outcome]]:
        ready, finished = wait([process.pipe for process in self._processes], timeout_s), []
        for process in [process for process in self._processes if process.pipe in ready]:
            try:
                message = process.pipe.recv_bytes()
            except (EOFError, OSError):
                finished += self._bury(process)
            else:
                finished.append((process.jobs.pop(message[:32].decode()), Outcome.model_validate_json(message[32:])))
            self._feed(process.pool)
        return finished

    def release(self) -> None:
        """Nothing is kept."""

    def _start(self, kind: str, slots: int) -> _Process:
        # Forking saves importing everything again, but is safe only on Linux and without other threads.
        forks = sys.platform == "linux" and threading.active_count() == 1
        context = multiprocessing.get_context("fork") if forks else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        inherited = [ours, *(other.pipe for other in self._processes)] if forks else []
        arguments = (theirs, inherited, self._settings, self._home, self._run, slots, kind)
        process = context.Process(target=serve, args=arguments, name=f"farm-{kind}")
        process.start()
        theirs.close()
        self._processes.append(_Process(KINDS[kind][0], slots, ours, process))
        return self._processes[-1]

    def _feed(self, pool: Pool) -> None:
        queue = self._queues[pool]
        while queue:
            own = [process for process in self._processes if process.pool == pool and process.slots == self._slots]
            emptiest = min(own, key=lambda process: len(process.jobs), default=None)
            if emptiest is None or (emptiest.jobs and len(own) < self._most):
                emptiest = self._start(queue[0].kind, self._slots)
            if len(emptiest.jobs) >= emptiest.slots:
                return
            self._send(emptiest, queue.popleft())

    def _send(self, process: _Process, job: Job) -> None:
        process.jobs[job.id] = job
        with suppress(OSError):  # If it has died, `collect` finds out.
            process.pipe.send_bytes(job.model_dump_json().encode())

    def _bury(self, dead: _Process) -> list[tuple[Job, Outcome]]:
        """Each of its jobs gets a process of its own, so that the one which kills workers takes no other along."""
        self._processes.remove(dead)
        dead.pipe.close()
        dead.process.join()
        given_up = []
        for job in dead.jobs.values():
            self._attempts[job.id] += 1
            if self._attempts[job.id] >= MAX_ATTEMPTS:
                given_up.append((job, lost(MAX_ATTEMPTS)))
            else:
                self._send(self._start(job.kind, 1), job)
        return given_up
