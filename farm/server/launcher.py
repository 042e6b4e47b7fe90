"""Carries out the server's runs, each in a `farm run` process of its own."""

import logging
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.errors import FarmError
from farm.git import git
from farm.records.run import Run
from farm.runs.plan import Plan, RunOptions
from farm.runs.planning import make_plan
from farm.runs.run import stored_plan
from farm.settings import Settings
from farm.store.runs import Store, new_run_id
from farm.text import one_line

_RUNS_AT_ONCE = 4
log = logging.getLogger(__name__)


class Launcher:
    def __init__(self, settings: Settings, arguments: list[str]) -> None:
        """`arguments` give each run the server's own settings."""
        self._settings, self._arguments = settings, arguments
        # A merge request never waits behind nightly runs.
        self._lanes = {urgent: ThreadPoolExecutor(_RUNS_AT_ONCE) for urgent in (True, False)}
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._closing = threading.Event()
        self.after_run: Callable[[str], None] = lambda run: None

    def submit_plan(self, plan: Plan, label: str) -> str:
        """A caller's plan only names things. The sandbox, the image and the budget are the server's."""
        ours = self._settings
        trials = {key: value for key, value in plan.run_settings.items() if key == "trials"}
        ours.updated("run", **trials)
        budget = ours.budget.model_copy(update={"run_usd": min(plan.budget.run_usd, ours.budget.run_usd)})
        options = plan.options.model_copy(update={"record": False, "recordings": None})
        plan = plan.model_copy(update={"run_settings": trials, "budget": budget, "options": options})
        with Store() as store:
            store.enqueue(run := new_run_id(), label, store.blobs.put(plan.model_dump_json().encode()))
        self._lanes[bool(plan.options.changed)].submit(self._carry_out, run)
        return run

    def submit_repository(
        self, repository: str, ref: str | None, options: RunOptions, label: str, trials: int | None
    ) -> str:
        with Store() as store:
            store.enqueue(run := new_run_id(), label, None)
        settings = self._settings.updated("run", trials=trials)
        self._lanes[bool(options.changed)].submit(
            self._carry_out, run, lambda store: _plan_clone(repository, ref, options, settings, store)
        )
        return run

    def resume_unfinished(self) -> None:
        """What the server was doing when it last stopped."""
        with Store() as store:
            unfinished = store.entries(-1, "served AND state != 'done' AND NOT cancelled")
            for entry in (entry for entry in reversed(unfinished) if entry.state != "running"):
                store.enqueue(entry.run, entry.label, entry.plan)
                self._lanes[False].submit(self._carry_out, entry.run)

    def close(self) -> None:
        self._closing.set()
        for process in list(self._processes):
            process.terminate()
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)

    def _carry_out(self, run: str, planner: Callable[[Store], Plan] | None = None) -> None:
        with Store() as store:
            try:
                if planner:
                    store.enqueue(
                        run, store.find(run).label, store.blobs.put(planner(store).model_dump_json().encode())
                    )
                said = "The run was cancelled." if store.is_cancelled(run) else self._dispatch(run, store)
            except (FarmError, OSError) as error:
                said = str(error)
            if self._closing.is_set():
                return
            if (entry := store.find(run)).gate is None:
                result = Run(
                    run=run, gate="undecided", started=entry.started, interrupted=True, notes=(one_line(said, 600),)
                )
                store.finish(run, "undecided", one_line(said), result.model_dump_json(), complete=False)
            log.info("run ended", extra={"facts": {"run": run, "gate": store.find(run).gate}})
        self.after_run(run)

    def _dispatch(self, run: str, store: Store) -> str:
        """Returns the last thing that the process said."""
        budget = str(stored_plan(store, run).budget.run_usd)
        command = [
            sys.executable,
            "-P",
            "-m",
            "farm",
            "run",
            "--resume",
            run,
            "--json",
            "--budget",
            budget,
            *self._arguments,
        ]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            self._processes.add(process)
            last = deque(process.stderr or (), maxlen=1)
        self._processes.discard(process)
        return last[0].decode(errors="replace") if last else "The run's process died."


def _plan_clone(repository: str, ref: str | None, options: RunOptions, settings: Settings, store: Store) -> Plan:
    """The clone's own farm.toml is not read."""
    with tempfile.TemporaryDirectory(prefix="skillfarm-clone-") as folder:
        root = Path(folder).resolve()
        git(root, "init", "--quiet")
        git(root, "remote", "add", "--", "origin", repository)
        git(root, "fetch", "--quiet", "--depth=1", "--", "origin", ref or "HEAD")
        git(root, "checkout", "--quiet", "--detach", "FETCH_HEAD")
        paths = [(root / path).resolve() for path in options.paths]
        if not all(path.is_relative_to(root) for path in paths):
            raise FarmError("`paths` must lie inside the repository.")
        safe = {"paths": tuple(map(str, paths)), "root": None, "record": False, "replay": False, "recordings": None}
        return make_plan(options.model_copy(update=safe), settings, store.blobs)
