"""The figures and sentences that every kind of report shares."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from farm.records.run import CaseKey, CaseResult, Run, SkillResult, Trial
from farm.records.usage import Usage
from farm.text import count, one_line

GATES = {"pass": "PASS", "fail": "FAIL", "undecided": "NO VERDICT"}


@dataclass(frozen=True)
class Counts:
    """Of cases, not of trials. A case passes only if each of its trials that has a verdict does."""

    graded: int
    as_shipped: int
    after_repairs: int
    no_verdict: int

    @classmethod
    def of(cls, cases: Iterable[Sequence[Trial]]) -> "Counts":
        verdicts = [[trial for trial in trials if trial.settled] for trials in cases]
        graded = [trials for trials in verdicts if trials]
        return cls(
            graded=len(graded),
            as_shipped=sum(all(trial.status == "pass" for trial in trials) for trials in graded),
            after_repairs=sum(all(trial.final for trial in trials) for trials in graded),
            no_verdict=len(verdicts) - len(graded),
        )

    def share(self, passed: int) -> str:
        return f"{passed}/{self.graded}" if self.graded else "-"


def key_of(item: Trial | CaseResult) -> CaseKey:
    return item.path, item.case, item.runtime, item.model


def by_case(run: Run) -> dict[CaseKey, list[Trial]]:
    found = defaultdict(list)
    tested = {skill.path for skill in run.skills if not skill.untested}
    for trial in run.trials:
        if trial.arm == "head" and not (trial.skip == "untested" and trial.path in tested):
            found[key_of(trial)].append(trial)
    return found


def skill_rows(run: Run) -> list[tuple[SkillResult, Counts]]:
    """Worst first."""
    cases = defaultdict(list)
    for key, trials in by_case(run).items():
        cases[key[0]].append(trials)
    listed = {skill.path: skill for skill in run.skills}
    for path, [[first, *_], *_] in cases.items():  # A run that was stopped has trials of skills that never ended.
        listed.setdefault(path, SkillResult(name=first.skill, path=path, contract=first.contract))
    rows = [(skill, Counts.of(cases[skill.path])) for skill in listed.values()]
    return sorted(rows, key=lambda row: (row[1].as_shipped - row[1].graded, -row[1].no_verdict, row[0].path))


def failures(run: Run) -> list[tuple[Trial, str]]:
    """The trial that best shows each failed case, with the case's outcome."""
    outcomes, found = {key_of(case): case.outcome for case in run.cases}, []
    for key, trials in by_case(run).items():
        if failed := [trial for trial in trials if trial.status == "fail"]:
            found.append((max(failed, key=lambda trial: trial.proven), outcomes.get(key, "fail").replace("_", " ")))
    return found


def without_verdict(run: Run) -> list[tuple[str, str, list[Trial]]]:
    """Reason, remedy and trials; one dead service should not fill the screen."""
    accepted = {key_of(case) for case in run.cases if case.outcome == "accepted_skip"}
    groups = defaultdict(list)
    for key, trials in by_case(run).items():
        if trial := next((trial for trial in trials if not trial.settled), None):
            groups[trial.reason or "", "This skip is accepted." if key in accepted else trial.remedy or ""].append(
                trial
            )
    return [(reason, remedy, trials) for (reason, remedy), trials in groups.items()]


def title(trial: Trial | CaseResult) -> str:
    return one_line(f"{trial.skill}/{trial.case}")


def agent(trial: Trial | CaseResult) -> str:
    return f"{trial.runtime} on {trial.model}" if trial.model else trial.runtime


def some(trials: Sequence[Trial], most: int = 3) -> str:
    return ", ".join(map(title, trials[:most])) + (f" and {len(trials) - most} more" if len(trials) > most else "")


def story(trial: Trial) -> list[tuple[str, str]]:
    """What happened, as labelled lines."""
    lines: list[tuple[str, str]] = []
    for correction in trial.corrections:
        lines += [("documented", correction.documented)] if correction.documented else []
        lines += [("failed", f"step {correction.failed_step}: {correction.failure}")] if correction.failure else []
        lines.append(
            ("the agent", f"step {correction.step}: {correction.summary} ({correction.id}, {correction.kind})")
        )
    lines = list(dict.fromkeys(lines))
    told = any(correction.evidence == trial.reason for correction in trial.corrections)
    if trial.reason and not told and not trial.reason.startswith("Expected"):
        lines.append(("cause", trial.reason))
    for result in (result for result in trial.assertions if result.first_attempt is not True):
        where = f" (step {result.step})" if result.step else ""
        needed = f"held only after {', '.join(result.depends_on)}".replace("after forged", "on forged output")
        lines += [
            ("expected", f"{result.expected} [{result.id}]"),
            ("got", (needed if result.depends_on else result.evidence) + where),
        ]
    lines += [("remedy", trial.remedy)] if trial.remedy else []
    return [(label, one_line(text, 400)) for label, text in lines]


def totals(run: Run) -> str:
    counts = Counts.of(by_case(run).values())
    parts = [
        f"{counts.share(counts.as_shipped)} pass as shipped",
        f"{counts.share(counts.after_repairs)} after the agent's repairs",
    ]
    parts = parts * bool(counts.graded) + [f"{counts.no_verdict} with no verdict"] * bool(counts.no_verdict)
    return ", ".join(parts) or "nothing was run"


def spending(usage: Usage) -> str:
    if not usage.tokens:
        return "no tokens"
    cost = "price unknown" if usage.cost_usd is None else f"${usage.cost_usd:.2f}"
    return f"{count(usage.tokens, 'token')}, {percent(usage.cache_hit_rate)} from cache, {cost}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
