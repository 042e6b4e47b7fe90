"""What a job may reach beyond its own payload. Each backend supplies both."""

from typing import Protocol


class Blobs(Protocol):
    """Bytes by their SHA-256. `get` checks the digest."""

    def get(self, digest: str) -> bytes: ...

    def put(self, data: bytes) -> str: ...


class Shared(Protocol):
    """State that all workers of a farm see: remembered judge replies, and counters for budgets and rates."""

    def recall(self, key: str) -> str | None: ...

    def remember(self, key: str, value: str) -> str:
        """Keep `value` unless the key has one already. Returns the value that stands."""

    def forget(self, key: str) -> None: ...

    def add(self, counter: str, amount: float) -> float:
        """Returns the new total."""

    def raise_to(self, counter: str, least: float) -> float:
        """Returns the greater of `least` and the counter, which it now holds."""
