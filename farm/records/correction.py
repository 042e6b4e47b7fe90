"""One place where the agent repaired a skill or worked round it."""

from typing import Literal

from pydantic import Field

from farm.records.base import Record

Blame = Literal["skill", "agent", "environment", "eval"]
CorrectionKind = Literal["edited_skill", "changed_command", "added_step", "installed_dependency", "bypassed_skill"]


class Correction(Record):
    id: str
    kind: CorrectionKind
    blame: Blame
    step: int
    line: int | None = Field(None, description="Where the step is in a transcript's file.")
    evidence: str
    summary: str = Field(description="What the agent did, in a few words.")
    documented: str | None = Field(None, description="The command as the skill gives it.")
    failed_step: int | None = None
    failed_command: str | None = None
    failure: str | None = None
    commands: tuple[str, ...] = Field((), description="What the agent did about it.")
    paths: tuple[str, ...] = Field((), description="The skill's files that it changed, or repaired in a copy.")
    needed_by: tuple[str, ...] = ()
