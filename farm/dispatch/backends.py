"""Opens the backend that the settings ask for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from farm.dispatch.dispatcher import Backend
from farm.dispatch.jobs import job_function
from farm.dispatch.local.backend import LocalBackend, cores
from farm.settings import Settings


def default_slots() -> int:
    """More than the cores, since trials wait for the engine and the model."""
    return min(2 * cores() + 2, 16)


@contextmanager
def open_backend(
    settings: Settings,
    home: Path,
    run: str,
    *,
    warm: Sequence[str] = (),
    slots: int = 0,
    processes: int = 1,
    preload: str = "",
    urgent: bool = False,
) -> Iterator[Backend]:
    if broker := settings.broker:
        from farm.dispatch.broker.backend import BrokerBackend

        with BrokerBackend(broker, settings.queue, home, run, urgent=urgent) as remote:
            yield remote
    else:
        if preload:  # Imported once here, instead of in each process that is forked.
            job_function(preload)
        with LocalBackend(settings, home, run, slots or settings.run.jobs or default_slots(), processes) as local:
            local.warm_up(*warm)
            yield local
