"""Runs marketplaces at set times, and tells a webhook of new regressions."""

import logging
import os
import threading
from datetime import UTC, datetime

import httpx

from farm.analysis.compare import compare
from farm.errors import FarmError
from farm.runs.plan import RunOptions
from farm.server.launcher import Launcher
from farm.settings import Schedule, Settings
from farm.store.runs import Store
from farm.text import count, one_line

_LOOK_EVERY_S = 5
log = logging.getLogger(__name__)


def label_of(schedule: Schedule) -> str:
    return f"schedule {schedule.name}"


def keep_schedules(settings: Settings, launcher: Launcher, stop: threading.Event) -> None:
    while True:
        for schedule in settings.schedules:
            try:
                _start_if_due(schedule, launcher, datetime.now(UTC))
            except (FarmError, OSError):
                log.exception("schedule failed", extra={"facts": {"schedule": schedule.name}})
        if stop.wait(_LOOK_EVERY_S):
            return


def _start_if_due(schedule: Schedule, launcher: Launcher, now: datetime) -> None:
    """Not twice in one minute, and not while its last run is still going."""
    if not schedule.is_due(now):
        return
    with Store() as store:
        last = next(iter(store.entries(1, "label = ?", label_of(schedule))), None)
    if last is None or (last.state not in ("queued", "running") and last.started[:16] != now.isoformat()[:16]):
        options = RunOptions(
            paths=schedule.paths, runtimes=schedule.runtimes, models=schedule.models, fresh=schedule.fresh
        )
        launcher.submit_repository(schedule.repository, schedule.ref, options, label_of(schedule), schedule.trials)


def report_regressions(settings: Settings, run: str) -> None:
    with Store() as store:
        entry = store.find(run)
        schedule = next((s for s in settings.schedules if label_of(s) == entry.label), None)
        url = schedule and (os.environ.get(schedule.webhook_env or "") or schedule.webhook)
        earlier = store.previous(entry)
        if not (schedule and url and earlier and entry.state == "done"):
            return
        comparison = compare(store, earlier.run, run)
    if not comparison.regressions:
        return
    # Chat services act on <…> and @ in `text`, and case names come from the repository.
    names = one_line(", ".join(f"{change.path}/{change.case}" for change in comparison.regressions[:10]), 600)
    text = f"{schedule.name}: {count(len(comparison.regressions), 'new regression')}: {names}".translate(
        str.maketrans("<>@", "‹›＠")
    )
    try:
        with httpx.Client(transport=httpx.HTTPTransport(retries=3), timeout=30) as client:
            client.post(
                url, json={"text": text, "schedule": schedule.name, **comparison.model_dump(mode="json")}
            ).raise_for_status()
    except httpx.HTTPError as error:
        log.error("webhook failed", extra={"facts": {"schedule": schedule.name, "error": type(error).__name__}})
