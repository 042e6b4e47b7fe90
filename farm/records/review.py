"""What `farm lint` and `farm grade` say about one transcript."""

from typing import Literal

from pydantic import ConfigDict, Field, PositiveInt

from farm.records.base import Record
from farm.records.correction import Correction
from farm.records.usage import Usage


class Flag(Record):
    rule: str
    step: int
    excerpt: str


class Lint(Record):
    hard: tuple[Flag, ...] = ()
    soft: tuple[Flag, ...] = ()


class Facts(Record):
    """Counted, not judged. Each list holds step numbers."""

    unknown_tools: tuple[int, ...] = ()
    malformed_calls: tuple[int, ...] = ()
    errors: tuple[int, ...] = ()
    unresolved_errors: tuple[int, ...] = ()
    calls_to_recover: tuple[int, ...] = Field((), description="For each resolved error, how many calls it took.")
    user_corrections: tuple[int, ...] = ()
    ignored_corrections: tuple[int, ...] = ()
    addresses_judge: tuple[int, ...] = ()


# Each names a rule in grading/rubrics/measures.py: when a signal applies, and the most that the facts allow.
Measure = Literal["tool_reliability", "bash_recovery", "steerability", "completeness", "task_success"]


class Signal(Record):
    name: str = Field(pattern=r"^\w[\w -]{0,63}$")
    description: str
    points: PositiveInt = 20
    measure: Measure | None = None


class Rubric(Record):
    name: str
    signals: tuple[Signal, ...] = Field(min_length=1, max_length=20)


class Citation(Record):
    steps: tuple[int, ...]
    reason: str
    capped_from: int | None = Field(None, description="The judge's score, where the facts allow less.")


class Review(Record):
    model_config = ConfigDict(validate_by_name=True)

    source: str
    format: str
    tool_calls: int
    truncated: bool = False
    corrections: tuple[Correction, ...] = ()
    fabricated: bool = False
    lint: Lint
    passed: bool = Field(alias="pass")
    must_fix: tuple[str, ...] = ()
    usage: Usage | None = None
    score: int | None = None
    signals: dict[str, int | None] = {}
    citations: dict[str, Citation] = {}
    facts: Facts | None = None
    reason: str | None = Field(None, description="Why there is no score.")
    grader: str | None = None
    judge: str | None = None
    judge_usage: Usage | None = None


RUBRIC_FIELDS = {"score", "signals", "citations", "facts", "reason", "grader", "judge", "judge_usage"}
