"""Counts what is spent, and stops a trial or a run that has spent its budget."""

import threading

from farm.errors import BudgetError
from farm.models.budgets import SET_A_PRICE, names_dollars
from farm.models.prices import Subscription, Tariff, priced
from farm.records.usage import Usage
from farm.worker import Worker


class Meter:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._lock = worker, threading.Lock()
        self.usage = Usage()

    def check(self, price: Tariff | None) -> None:
        """Called before each request, so calls that are under way can overshoot by their own cost."""
        unit = _unit(price)
        if self._worker.budget.run_usd == 0:
            unit = "usd"  # $0 is spent at any price.
        elif price is None and names_dollars(self._worker.settings):
            raise BudgetError("The model's price is unknown, so the budget in dollars cannot hold.", SET_A_PRICE)
        for scope, counter in self._counters(unit).items():
            setting = f"{scope}_{unit}"
            limit = getattr(self._worker.budget, setting)
            # A counter can be lost, or be new to a run that was resumed elsewhere. The dispatcher's figure is not.
            known = self._worker.spent.get(unit, 0) if scope == "run" else 0
            if self._worker.shared.raise_to(counter, known) >= limit:
                amount = f"${limit:g}" if unit == "usd" else f"{limit:,} tokens"
                option = " or pass --budget" if setting == "run_usd" else ""
                raise BudgetError(f"The {scope}'s budget of {amount} is spent.", f"Raise budget.{setting}{option}.")

    def charge(self, usage: Usage, price: Tariff | None) -> None:
        usage = priced(usage, price)
        with self._lock:
            self.usage += usage
        unit = _unit(price)
        amount = usage.tokens if unit == "tokens" else usage.cost_usd or 0
        totals = {scope: self._worker.shared.add(counter, amount) for scope, counter in self._counters(unit).items()}
        with self._lock:
            self._worker.spent[unit] = max(totals["run"], self._worker.spent.get(unit, 0))

    def _counters(self, unit: str) -> dict[str, str]:
        run = f"{self._worker.run}:{unit}"
        return {"run": run} | ({"trial": f"{run}:{self._worker.account}"} if self._worker.account else {})


def _unit(price: Tariff | None) -> str:
    return "tokens" if price is None or isinstance(price, Subscription) else "usd"
