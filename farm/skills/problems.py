"""What `farm check` has to say about a skill."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    message: str

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"


def error(message: object) -> Problem:
    return Problem("error", str(message))


def warning(message: object) -> Problem:
    return Problem("warning", str(message))
