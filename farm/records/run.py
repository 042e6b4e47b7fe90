"""A run's result, as `--json` prints it."""

from typing import Literal

from pydantic import Field

from farm.records.base import Digest, Record
from farm.records.contract import CaseKind, Tier
from farm.records.order import RuntimeName
from farm.records.usage import Usage
from farm.records.verdict import Verdict

Gate = Literal["pass", "fail", "undecided"]
Arm = Literal["head", "base", "patched"]
Outcome = Literal["pass", "fail", "flaky", "no_verdict", "accepted_skip", "regression", "already_failing", "fixed"]
EXIT_CODES: dict[Gate, int] = {"pass": 0, "fail": 1, "undecided": 3}


class Trial(Verdict):
    skill: str
    path: str
    case: str
    kind: CaseKind = "task"
    contract: Tier
    source: str = ""
    runtime: RuntimeName
    model: str | None = None
    arm: Arm = "head"
    repeat: int = 1
    cached: bool = False
    bundle: Digest | None = None


class CaseResult(Record):
    """What all trials of one case come to."""

    skill: str
    path: str
    case: str
    outcome: Outcome
    gate: Gate


class SkillResult(Record):
    name: str
    path: str
    contract: Tier
    untested: bool = False
    score: float | None = None
    selected: str | None = None


class Suggestion(Record):
    id: str = Field(description="The same defect gets the same id in every run.")
    tier: Literal["LV1", "LV2"]
    skill: str
    path: str
    title: str
    detail: str = ""
    cases: tuple[str, ...]
    cites: tuple[str, ...]
    patch: str | None = None
    origin: Literal["facts", "judge"] | None = None
    verified: bool = False
    trials: tuple[Trial, ...] = ()


class Run(Record):
    schema_version: Literal[1] = 1
    run: str
    gate: Gate
    started: str
    duration_s: float = 0
    interrupted: bool = False
    commit: str | None = None
    base: str | None = None
    skills: tuple[SkillResult, ...] = ()
    cases: tuple[CaseResult, ...] = ()
    trials: tuple[Trial, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    notes: tuple[str, ...] = ()
    usage: Usage = Field(default_factory=Usage)


def worst(gates: list[Gate]) -> Gate:
    """A failure outranks a missing verdict, and nothing at all is no verdict."""
    if "fail" in gates:
        return "fail"
    return "pass" if gates and "undecided" not in gates else "undecided"
