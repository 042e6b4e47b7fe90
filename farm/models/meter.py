"""Counts what is spent, and stops a trial or a run that has spent its budget."""

import threading

from farm.errors import BudgetError
from farm.models.prices import priced
from farm.records.usage import Usage
from farm.settings import Price
from farm.worker import Worker


class Meter:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._lock = worker, threading.Lock()
        self.usage = Usage()

    def check(self, price: Price | None) -> None:
        """Called before each request, so calls that are under way can overshoot by their own cost."""
        unit = "usd" if price or self._worker.budget.run_usd == 0 else "tokens"  # $0 is spent at any price.
        for scope, counter in self._counters(unit).items():
            setting = f"{scope}_{unit}"
            limit = getattr(self._worker.budget, setting)
            # A counter can be lost, or be new to a run that was resumed elsewhere. The dispatcher's figure is not.
            known = self._worker.spent.get(unit, 0) if scope == "run" else 0
            if self._worker.shared.raise_to(counter, known) >= limit:
                amount = f"${limit:g}" if unit == "usd" else f"{limit:,} tokens"
                option = " or pass --budget" if setting == "run_usd" else ""
                raise BudgetError(f"The {scope}'s budget of {amount} is spent.", f"Raise budget.{setting}{option}.")

    def charge(self, usage: Usage, price: Price | None) -> None:
        usage = priced(usage, price)
        with self._lock:
            self.usage += usage
        unit = "usd" if price else "tokens"
        amount = usage.tokens if usage.cost_usd is None else usage.cost_usd
        totals = {scope: self._worker.shared.add(counter, amount) for scope, counter in self._counters(unit).items()}
        with self._lock:
            self._worker.spent[unit] = max(totals["run"], self._worker.spent.get(unit, 0))

    def _counters(self, unit: str) -> dict[str, str]:
        run = f"{self._worker.run}:{unit}"
        return {"run": run} | ({"trial": f"{run}:{self._worker.account}"} if self._worker.account else {})
