"""Finds a patch for each defect, and proves it with new trials."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from farm.dispatch.dispatcher import Flow, ask, together
from farm.errors import NoVerdictError
from farm.records.advice import Advice, AdviceOrder
from farm.records.bundle import Bundle, BundleFiles
from farm.records.run import Suggestion, Trial
from farm.runs.plan import PlannedSkill
from farm.runs.trials import Trials
from farm.suggestions.defects import Defect, find_defects
from farm.suggestions.from_facts import apply_correction
from farm.suggestions.patches import Patch
from farm.text import one_line

if TYPE_CHECKING:
    from farm.runs.skills import Tally, Tested

_MAX_CANDIDATES = 2


@dataclass(frozen=True)
class _Candidate:
    patch: Patch
    diff: str
    origin: Literal["facts", "judge"]
    explanation: str = ""


def suggest(trials: Trials, skill: PlannedSkill, tested: "list[Tested]", tally: "Tally") -> Flow[list[Suggestion]]:
    current = [t for t in tested if t.planned.version is None]
    defects = find_defects([(trial, t.result.gate == "fail") for t in current for trial in t.head if trial.bundle])
    prover = _Prover(trials, skill, current, tally)
    return together([prover.suggestion(defect) for defect in defects])


@dataclass(frozen=True)
class _Prover:
    trials: Trials
    skill: PlannedSkill
    tested: "list[Tested]"
    tally: "Tally"

    def suggestion(self, defect: Defect) -> Flow[Suggestion]:
        first, corrections = defect.sightings[0]
        candidates = self._from_facts(defect) or (yield from self._from_judge(defect))
        best, proof, verified = candidates[0] if candidates else None, list[Trial](), False
        for candidate in candidates if not self.trials.plan.options.replay else ():
            attempt = yield from self._prove(defect, candidate.patch)
            verified = all(trial.status == "pass" or trial.skip == "untested" for trial in attempt)
            if verified or not proof:
                best, proof = candidate, attempt
            if verified:
                break
        details = [correction.evidence for correction in corrections] or [first.reason or ""]
        return Suggestion(
            id=defect.id,
            tier=defect.tier,
            skill=self.skill.name,
            path=self.skill.path,
            title=defect.title,
            detail=" ".join([*details, best.explanation if best else ""]).strip(),
            cases=defect.cases,
            cites=defect.cites,
            patch=best.diff if best else None,
            origin=best.origin if best else None,
            verified=verified,
            trials=tuple(proof),
        )

    def _files(self, trial: Trial) -> BundleFiles:
        blobs = self.trials.store.blobs
        return BundleFiles(Bundle.model_validate_json(blobs.get(trial.bundle or "")), blobs)

    def _from_facts(self, defect: Defect) -> list[_Candidate]:
        found: dict[str, _Candidate] = {}
        for trial, corrections in (sighting for sighting in defect.sightings if sighting[1]):
            files = self._files(trial)
            patch = Patch(files.bundle.order.skill, self.trials.store.blobs)
            if all(apply_correction(patch, c, files) for c in corrections) and (
                diff := patch.diff(self.skill.guide_name)
            ):
                found[diff] = _Candidate(patch, diff, "facts")
        return [found[diff] for diff in sorted(found, key=lambda diff: (len(diff), diff))[:_MAX_CANDIDATES]]

    def _from_judge(self, defect: Defect) -> Flow[list[_Candidate]]:
        trial, corrections = defect.sightings[0]
        if not self.trials.plan.judges or (trial.blame == "agent" and not corrections):
            return []
        bundle = self._files(trial).bundle
        findings = {r.id: f"Expected {r.expected}; {r.evidence}" for r in trial.assertions if r.id in defect.cites}
        findings |= {correction.id: correction.evidence for correction in corrections}
        order = AdviceOrder(bundle=trial.bundle or "", findings=findings, judges=self.trials.plan.judges)
        try:
            advice = yield from ask(
                self.trials.job("advise", order.model_dump_json(), [order.bundle, *bundle.blobs], ""), Advice
            )
        except NoVerdictError:
            return []  # The finding stands without a patch.
        self.tally.usage += advice.usage
        patch = Patch(bundle.order.skill, self.trials.store.blobs)
        for edit in advice.edits if advice.cites else ():
            if edit.path in patch.shipped():
                patch.write(edit.path, patch.text(edit.path).replace(edit.old, edit.new, 1))
        diff = patch.diff(self.skill.guide_name)
        return [_Candidate(patch, diff, "judge", one_line(advice.explanation, 600))] if diff else []

    def _prove(self, defect: Defect, patch: Patch) -> Flow[list[Trial]]:
        """The failed cases first: if the patch does not mend those, the passing ones are not paid for."""
        shown_by = [trial for trial, _ in defect.sightings]
        failed = [t for t in self.tested if any(trial in shown_by for trial in t.head)]
        passing = [t for t in self.tested if t not in failed and t.result.outcome in ("pass", "fixed")]
        proof: list[Trial] = []
        for group in (failed, passing):
            orders = [(t.planned, patch.applied_to(t.planned.order)) for t in group if t.planned.order]
            proof += yield from together(
                [self.trials.one(self.skill, planned, order, "patched", 1) for planned, order in orders]
            )
            if any(trial.status != "pass" for trial in proof):
                break
        return proof
