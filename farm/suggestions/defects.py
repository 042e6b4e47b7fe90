"""Groups a skill's failures by what is wrong, so that one defect gives one suggestion in every run."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from farm.records.base import digest_of
from farm.records.correction import Correction
from farm.records.run import Trial

Tier = Literal["LV1", "LV2"]


@dataclass
class Defect:
    id: str
    tier: Tier
    title: str
    sightings: list[tuple[Trial, list[Correction]]] = field(default_factory=list)

    @property
    def cases(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(trial.case for trial, _ in self.sightings))

    @property
    def cites(self) -> tuple[str, ...]:
        """Ids from its first trial: the corrections, and the assertions that failed."""
        trial, corrections = self.sightings[0]
        failed = [result.id for result in trial.assertions if result.first_attempt is False]
        is_about_failure = not corrections or any(correction.needed_by for correction in corrections)
        return (*(correction.id for correction in corrections), *(failed if is_about_failure else ()))


def find_defects(trials: Sequence[tuple[Trial, bool]]) -> list[Defect]:
    """Each trial comes with whether its case fails the gate."""
    defects: dict[str, Defect] = {}
    for trial, blocks in sorted(trials, key=lambda pair: (not pair[1], pair[0].case, pair[0].runtime, pair[0].repeat)):
        for subject, title, corrections, causal in _seen_in(trial):
            key = digest_of(f"{trial.path}\0{subject}")[:12]
            defect = defects.setdefault(key, Defect(key, "LV1" if causal and blocks else "LV2", title))
            defect.sightings.append((trial, corrections))
    return [defect for defect in defects.values() if defect.cites]


def _subject(correction: Correction) -> str:
    """The broken thing, not the agent's way round it, which differs from trial to trial."""
    said = correction.documented or correction.failed_command or ("" if correction.paths else correction.summary)
    script = re.search(r"[\w-]+\.(?:py|sh|[cm]?js|ts|rb|pl)\b", said)
    if script or correction.documented:
        return script[0] if script else " ".join((correction.documented or "").split()[:2])
    return posixpath.basename(correction.paths[0]) if correction.paths else "the skill"


def _seen_in(trial: Trial) -> Iterator[tuple[str, str, list[Correction], bool]]:
    own = [correction for correction in trial.corrections if correction.blame == "skill"]
    if needed := [correction for correction in own if correction.needed_by]:
        subject = " and ".join(sorted({_subject(correction) for correction in needed}))
        in_guide = all(c.kind in ("changed_command", "added_step", "installed_dependency") for c in needed)
        title = f"Mend how the guide runs {subject}" if in_guide else f"Mend {subject}, which works only after a repair"
        yield subject, title, needed, True
    elif trial.status == "fail" and not trial.fabricated:
        subject = trial.culprit or f"case {trial.case}"
        title = f"Mend {trial.culprit}" if trial.culprit else f'Make the skill pass "{trial.case}"'
        yield subject, title, [], trial.blame == "skill"
    for correction in own:
        if not correction.needed_by:
            yield _subject(correction), f"Mend {_subject(correction)}; no assertion covers it", [correction], False
