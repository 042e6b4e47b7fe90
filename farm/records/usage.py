"""Tokens and money."""

from pydantic import Field

from farm.records.base import Record


class Usage(Record):
    input_tokens: int = Field(0, description="All input, cached tokens included.")
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = Field(0, exclude=True, description="Of those, kept for an hour. Only prices a call.")
    output_tokens: int = 0
    cost_usd: float | None = Field(None, description="Null where the price is unknown.")

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cache_hit_rate(self) -> float | None:
        return self.cached_tokens / self.input_tokens if self.input_tokens else None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [part.cost_usd for part in (self, other) if part.tokens or part.cost_usd]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=sum(cost or 0 for cost in costs) if costs and None not in costs else None,
        )
