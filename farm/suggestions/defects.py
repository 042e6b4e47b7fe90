"""Groups a skill's failures by what is wrong, so that one defect gives one suggestion in every run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from farm.records.base import digest_of
from farm.records.correction import Correction, Reproduction
from farm.records.run import Trial

Tier = Literal["LV1", "LV2"]


@dataclass(frozen=True)
class Sighting:
    """One defect, as one trial shows it."""

    trial: Trial
    subject: str  # The broken thing, not the agent's way round it, which differs from trial to trial.
    corrections: list[Correction]
    fails_the_trial: bool

    @property
    def reproductions(self) -> list[Reproduction]:
        """Those that did not pass on the skill as shipped."""
        given = [correction.reproduction for correction in self.corrections] or [self.trial.reproduction]
        return list({found.run: found for found in given if found and found.confirmed is not False}.values())

    @property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(c.evidence for c in self.corrections)) or [self.trial.reason or ""]

    @property
    def title(self) -> str:
        if self.trial.reviewed and (self.corrections or self.trial.reason):
            return self.causes[0]
        if not self.fails_the_trial:
            return f"Mend {self.subject}; no assertion covers it"
        if not self.corrections:
            return f"Mend {self.subject}" if self.trial.culprit else f'Make the skill pass "{self.trial.case}"'
        if all(c.kind in ("changed_command", "added_step", "installed_dependency") for c in self.corrections):
            return f"Mend how the guide runs {self.subject}"
        return f"Mend {self.subject}, which works only after a repair"


@dataclass
class Defect:
    id: str
    tier: Tier
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def cases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(sighting.trial.case for sighting in self.sightings))

    @property
    def cites(self) -> tuple[str, ...]:
        """Ids from its first trial: the corrections, and the assertions that failed."""
        first = self.sightings[0]
        cited = [correction.id for correction in first.corrections]
        if first.fails_the_trial:
            cited += [result.id for result in first.trial.assertions if result.first_attempt is False]
        return tuple(cited)


def find_defects(trials: Sequence[tuple[Trial, bool]]) -> list[Defect]:
    """Each trial comes with whether its case fails the gate. The best evidence comes first."""
    defects: dict[str, Defect] = {}
    for trial, blocks in sorted(trials, key=_by_evidence):
        for sighting in _seen_in(trial):
            key = digest_of(f"{trial.path}\0{sighting.subject}")[:12]
            is_causal = blocks and sighting.fails_the_trial and trial.blame == "skill"
            defects.setdefault(key, Defect(key, "LV1" if is_causal else "LV2")).sightings.append(sighting)
    return [defect for defect in defects.values() if defect.cites]


def _by_evidence(pair: tuple[Trial, bool]) -> tuple[bool, bool, str, str, int]:
    trial, blocks = pair
    return not blocks, not trial.proven, trial.case, trial.runtime, trial.repeat


def _seen_in(trial: Trial) -> Iterator[Sighting]:
    own = [correction for correction in trial.corrections if correction.blame == "skill"]
    needed = [correction for correction in own if correction.needed_by]
    # A better description may mend a skill that was never loaded. Nothing mends the agent's own slip.
    is_agents_slip = trial.blame == "agent" and (trial.loaded or trial.fabricated)
    if needed:
        yield Sighting(trial, " and ".join(sorted({c.culprit or "the skill" for c in needed})), needed, True)
    elif trial.status == "fail" and not is_agents_slip:
        yield Sighting(trial, trial.culprit or f"case {trial.case}", [], True)
    for correction in own:
        is_the_failure = trial.status == "fail" and not needed and correction.culprit == trial.culprit
        if not correction.needed_by and not is_the_failure:
            yield Sighting(trial, correction.culprit or "the skill", [correction], False)
