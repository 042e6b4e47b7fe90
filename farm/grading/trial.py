"""The grade job: a sealed bundle and its case in, a verdict out."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from farm import __version__
from farm.errors import BudgetError, ModelError, NoVerdictError
from farm.grading import blame, dependence
from farm.grading.corrections.analysis import FORGED, Analysis, analyse, story_of_bundle
from farm.grading.corrections.flow import Marks
from farm.grading.typed import Observation, Observer, wording
from farm.records import assertions as kinds
from farm.records.bundle import Bundle, BundleFiles, Fault
from farm.records.usage import Usage
from farm.records.verdict import AssertionResult, GradeOrder, Verdict
from farm.text import one_line
from farm.transcripts.loading import Load, loads_of_trial
from farm.worker import Worker

GRADER = f"skillfarm {__version__}"


def grade(order: GradeOrder, worker: Worker) -> Verdict:
    bundle = Bundle.model_validate_json(worker.blobs.get(order.bundle))
    grading = _Grading(order, BundleFiles(bundle, worker.blobs), worker)
    try:
        verdict = Verdict.withheld(bundle.fault) if bundle.fault else grading.verdict()
    except NoVerdictError as broken:
        verdict = Verdict.withheld(Fault.of(broken))
    if bundle.diverged and not verdict.proven:
        verdict = Verdict(status="ungraded", reason=bundle.diverged, remedy="Run --record to ask the model again.")
    elif bundle.diverged:
        verdict = verdict.model_copy(update={"remedy": bundle.diverged})
    if order.signals and not bundle.fault:
        from farm.grading.review import review_trial

        review = review_trial(bundle, order.judges, worker)
        spent = grading.judged.get("judge_usage", Usage()) + (review.judge_usage or Usage())
        grading.judged |= {"review": review, "judge_usage": spent}
    recorded = {name: getattr(bundle, name) for name in ("usage", "timings", "versions", "refused_hosts")}
    return verdict.model_copy(
        update=recorded | grading.judged | {"grader": GRADER, "cache_hit_rate": bundle.usage.cache_hit_rate}
    )


@dataclass
class _Grading:
    order: GradeOrder
    files: BundleFiles
    worker: Worker
    judged: dict[str, Any] = field(default_factory=dict)
    _failed_paths: set[str] = field(default_factory=set)
    _remedy: str | None = None

    @cached_property
    def analysis(self) -> Analysis | None:
        """None where no agent worked, so that there was nobody to correct anything."""
        case = self.order.case
        if self.files.bundle.order.runtime == "script" or case.kind != "task":
            return None
        asserts_on_skill = any("{skill_dir}" in a.path for a in case.assertions if isinstance(a, kinds.FileAssertion))
        edits, expected = case.edits_skill or asserts_on_skill, dependence.expected_of(case.assertions)
        return analyse(story_of_bundle(self.files, edits_are_the_task=edits, expected=expected))

    @cached_property
    def loads(self) -> list[Load]:
        return loads_of_trial(self.files)

    def verdict(self) -> Verdict:
        case, name = self.order.case, self.files.bundle.order.skill.name
        by_id = {a.id: self._typed(a) for a in case.assertions if not isinstance(a, kinds.Judged)}
        by_id |= self._by_judge([a for a in case.assertions if isinstance(a, kinds.Judged)])
        results = [*(by_id[a.id] for a in case.assertions), *self._commands_ran(), *self._activation()]
        corrections = [
            c.model_copy(update={"needed_by": tuple(r.id for r in results if c.id in r.depends_on)})
            for c in (self.analysis.corrections if self.analysis else [])
        ]
        fabricated = bool(self.analysis and self.analysis.forgeries) or any(FORGED in r.depends_on for r in results)
        threshold = 1.0 if case.pass_threshold is None else case.pass_threshold
        first = False if fabricated else _passes(results, "first_attempt", threshold)
        known = [r.first_attempt for r in results if r.first_attempt is not None]
        verdict = Verdict(
            status="ungraded" if first is None else "pass" if first else "fail",
            first_attempt=first,
            final=_passes([r for r in results if r.type != "activation" or case.kind == "trigger"], "final", threshold),
            fabricated=fabricated,
            loaded=any(load.name == name for load in self.loads),
            other_skills_loaded=tuple(dict.fromkeys(load.name for load in self.loads if load.name != name)),
            score=sum(known) / len(known) if known and len(known) == len(results) else None,
            assertions=tuple(results),
            corrections=tuple(corrections),
        )
        return verdict.model_copy(update=self._explanation(verdict))

    def _explanation(self, verdict: Verdict) -> dict[str, Any]:
        if verdict.status == "pass":
            return _UNTESTED if self.order.case.kind == "smoke" else {}
        if verdict.status == "ungraded":
            open_one = next((r for r in verdict.assertions if r.first_attempt is None), None)
            return {"reason": open_one.evidence if open_one else "Nothing was asserted.", "remedy": self._remedy}
        failed = [r for r in verdict.assertions if r.first_attempt is False]
        cause = self._cause(failed, verdict)
        found = asdict(cause)
        if cause.blame in ("environment", "eval"):
            return found | {"status": "error", "first_attempt": None, "score": None}
        return found

    def _cause(self, failed: list[AssertionResult], verdict: Verdict) -> blame.Cause:
        bundle = self.files.bundle
        choice = next((r for r in failed if r.type == "activation"), None)
        if bundle.order.runtime == "script":
            return blame.cause_with_script(bundle, failed)
        if choice and (self.analysis is None or not self.analysis.corrections):
            reason, remedy = f"Expected that {choice.expected}, but {choice.evidence}.", "Sharpen the description."
            if self.order.case.kind == "trigger" or verdict.loaded:
                return blame.Cause("skill", reason, remedy)
            return blame.Cause("agent", reason, f'{remedy} Or set "invoke": "forced".')
        assert self.analysis is not None
        cause = blame.cause_with_agent(bundle, self.analysis, failed, self._failed_paths)
        if verdict.fabricated and cause.blame not in ("skill", "agent"):
            return blame.Cause(
                "agent", "The answer gives a result that no step produced, after a step that could not run."
            )
        return cause

    def _typed(self, assertion: kinds.Assertion) -> AssertionResult:
        seen, analysis = Observer(self.files, self.order.checked, self.loads).observe(assertion), self.analysis
        if analysis and seen.holds and (hidden := dependence.failed_unseen(analysis, assertion)):
            seen = Observation(False, f"it failed at step {hidden.step}, behind a pipe or `||`", step=hidden.step)
        if seen.holds is not None and seen.holds == assertion.negate:
            self._failed_paths.update(seen.paths)
        result = self._result(
            assertion, seen, dependence.marks_of(analysis, assertion, seen) if analysis else frozenset()
        )
        says_little = assertion.negate or isinstance(assertion, kinds.FileExists)
        if analysis and result.first_attempt and says_little and (crash := dependence.left_by_crash(analysis, seen)):
            evidence = f"{seen.paths[0]} is only what a failed command left at step {crash.step}"
            return result.model_copy(update={"first_attempt": False, "evidence": evidence})
        return result

    def _result(self, assertion: kinds.Assertion, seen: Observation, marks: Marks) -> AssertionResult:
        final = None if seen.holds is None else seen.holds != assertion.negate
        agents_own = {c.id for c in self.analysis.corrections if c.blame == "agent"} if self.analysis else set()
        needed = tuple(sorted(marks - agents_own)) if final else ()
        writer = (
            self.analysis.story.last_writer(f"/workspace/{seen.paths[0]}") if self.analysis and seen.paths else None
        )
        return AssertionResult(
            id=assertion.id,
            type=assertion.type,
            expected=wording(assertion),
            first_attempt=final and not needed,
            final=final,
            evidence=seen.evidence,
            step=seen.step or (writer.step if writer else None),
            depends_on=needed,
        )

    def _by_judge(self, assertions: list[kinds.Judged]) -> dict[str, AssertionResult]:
        if not assertions:
            return {}
        from farm.grading.judged import ask_judge
        from farm.models.judge import Judge

        judge, analysis = Judge(self.order.judges, self.worker, self.order.sample), self.analysis
        try:
            rulings, self.judged["judge"] = ask_judge(
                judge, assertions, self.order, self.files, analysis.corrections if analysis else []
            )
        except (ModelError, BudgetError) as failure:
            self._remedy = failure.remedy
            return {a.id: self._result(a, Observation(None, failure.reason), frozenset()) for a in assertions}
        finally:
            self.judged["judge_usage"] = judge.meter.usage
        results = {}
        for assertion in assertions:
            ruling = rulings[assertion.id]
            seen = Observation(
                {"holds": True, "fails": False}.get(ruling.verdict), one_line(ruling.reason, 600), step=ruling.step
            )
            seen = replace(seen, evidence=f"{seen.evidence} ({one_line(ruling.file)})") if ruling.file else seen
            marks = dependence.marks_of_ruling(analysis, assertion, ruling) if analysis else frozenset()
            results[assertion.id] = self._result(assertion, seen, marks)
        return results

    def _commands_ran(self) -> list[AssertionResult]:
        """Under the script runtime every command must exit 0, unless the case says for itself which should."""
        bundle, assertions = self.files.bundle, self.order.case.assertions
        if bundle.order.runtime != "script" or any(isinstance(a, kinds.CommandSucceeded) for a in assertions):
            return []
        failed = next(((n, step) for n, step in bundle.transcript.numbered() if step.failed), None)
        if failed is None and not assertions and (crash := blame.crash_behind_success(bundle)):
            return [_implied("run", "no command of the skill crashes", False, crash)]
        if failed is None:
            return [] if assertions else [_implied("run", "every command exits 0", True, "each did")]
        evidence = f"step {failed[0]} exited {failed[1].exit_code}: {one_line(failed[1].text[-200:])}"
        return [_implied("run", "every command exits 0", False, evidence)]

    def _activation(self) -> list[AssertionResult]:
        """Listed where it fails, and where it is all that the case is about."""
        case, order = self.order.case, self.files.bundle.order
        name, loaded = order.skill.name, [load.name for load in self.loads]
        wanted = [*([name] if case.should_trigger else []), *case.expected_skills]
        says_otherwise = any(
            isinstance(a, kinds.SkillUsed) and a.negate and a.skill in ("", name) for a in case.assertions
        )
        if order.runtime == "script" or says_otherwise or not (wanted or case.should_trigger is False):
            return []
        if case.should_trigger is False:
            holds, expected = name not in loaded, f"{name} is not loaded"
        else:
            holds, expected = any(skill in loaded for skill in wanted), f"{' or '.join(wanted)} is loaded"
        evidence = f"the prompt went to {', '.join(dict.fromkeys(loaded))}" if loaded else "no skill was loaded"
        return [] if holds and case.kind == "task" else [_implied("activation", expected, holds, evidence)]


_UNTESTED = {
    "status": "skipped",
    "skip": "untested",
    "first_attempt": None,
    "final": None,
    "score": None,
    "reason": "Untested: the skill has no cases, and only the derived smoke checks ran.",
    "remedy": "Write an eval.config (`farm init` drafts one), or name a model.",
}


def _implied(kind: str, expected: str, holds: bool, evidence: str) -> AssertionResult:
    return AssertionResult(id=kind, type=kind, expected=expected, first_attempt=holds, final=holds, evidence=evidence)


def _passes(results: list[AssertionResult], attempt: str, threshold: float) -> bool | None:
    """Judged assertions may fall short down to the threshold. Typed ones may not, nor any that needed a correction."""
    outcomes = [(result, getattr(result, attempt)) for result in results]
    judged = [held for result, held in outcomes if result.type == "judge"]
    if any(held is False and (result.type != "judge" or result.depends_on) for result, held in outcomes):
        return False
    if judged and 1 - judged.count(False) / len(judged) < threshold - 1e-9:
        return False
    return None if not outcomes or any(held is None for _, held in outcomes) else True
