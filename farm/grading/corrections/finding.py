"""What a detector reports."""

from dataclasses import dataclass, field

from farm.grading.corrections.actions import Action
from farm.grading.corrections.failures import Failure
from farm.records.correction import Blame, CorrectionKind


@dataclass(eq=False)
class Finding:
    kind: CorrectionKind
    acts: list[Action]  # What the agent did. Whatever these write depends on the correction.
    summary: str
    failure: Failure | None = None
    blame: Blame = "skill"
    enabled: list[Action] = field(default_factory=list)  # Actions that could work only because of it.
    paths: list[str] = field(default_factory=list)
