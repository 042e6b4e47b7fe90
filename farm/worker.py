"""What a job function is handed, on either backend."""

import threading
from dataclasses import dataclass, field

from farm.records.stores import Blobs, Shared
from farm.settings import Budget, Settings


@dataclass(frozen=True)
class Worker:
    settings: Settings  # The worker's own. A job names models, credentials and images; these settings resolve them.
    blobs: Blobs
    shared: Shared
    run: str
    account: str = ""  # Jobs with the same account share one trial's budget.
    budget: Budget = field(default_factory=Budget)
    cancelled: threading.Event = field(default_factory=threading.Event)
