"""A lane names what an order needs of an executor. Each lane is a queue, so executors take only what they can serve."""

from itertools import combinations

from farm.errors import InputError
from farm.execution.admission import offered, requirements
from farm.records.order import RUNTIMES, Order
from farm.settings import Settings

_MAX_OFFERS = 6


def lane_of(order: Order) -> str:
    """Linux goes without saying, since every isolating sandbox is Linux; the executor checks it all the same."""
    return "+".join([order.runtime, *sorted(set(requirements(order.needs)) - {"linux"})])


def lanes_served(settings: Settings, only: list[str]) -> list[str]:
    from farm.sandbox.choice import choose_sandbox

    if unknown := set(only) - set(RUNTIMES):
        raise InputError(f'unknown runtime "{unknown.pop()}"; choose from {", ".join(RUNTIMES)}')
    offers = sorted(offered(settings, choose_sandbox(settings).name) - {"linux"})
    if len(offers) > _MAX_OFFERS:
        raise InputError(f"an executor can offer at most {_MAX_OFFERS - 1} things; split run.provides over several")
    sets = [chosen for size in range(len(offers) + 1) for chosen in combinations(offers, size)]
    return ["read", *("+".join([runtime, *chosen]) for runtime in only or RUNTIMES for chosen in sets)]
