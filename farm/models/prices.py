"""What a call costs."""

import re
import tomllib
from functools import cache
from importlib import resources

from farm.records.usage import Usage
from farm.settings import ModelSettings, Price


@cache
def _table() -> dict[str, dict[str, float]]:
    return tomllib.loads(resources.files(__package__).joinpath("prices.toml").read_text("utf-8"))


def price_of(model: ModelSettings) -> Price | None:
    listed = _table().get(re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", model.model))
    return model.price or (Price(**listed) if listed else None)


def priced(usage: Usage, price: Price | None) -> Usage:
    if price is None:
        return usage
    parts = (
        (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, price.input),
        (usage.cached_tokens, price.cached_input),
        (usage.cache_write_tokens, price.cache_write),
        (usage.output_tokens, price.output),
    )
    cost = sum(tokens * (price.input if rate is None else rate) for tokens, rate in parts) / 1e6
    return usage.model_copy(update={"cost_usd": cost})
