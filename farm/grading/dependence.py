"""The first-attempt rule: an assertion that held only thanks to a correction did not hold at the first attempt."""

import posixpath
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from farm.grading.corrections import stand_ins, vocabulary
from farm.grading.corrections.actions import Action, Kind
from farm.grading.corrections.analysis import FORGED, Analysis
from farm.grading.corrections.flow import Marks
from farm.grading.corrections.story import Expected
from farm.grading.typed import Observation
from farm.patterns import compile_pattern
from farm.records import assertions as kinds
from farm.records.order import WORKSPACE

if TYPE_CHECKING:
    from farm.grading.judged import Ruling


def expected_of(assertions: Iterable[kinds.Assertion]) -> Expected:
    expected: dict[str, list[Callable[[str], str | None]]] = {}
    for assertion in assertions:
        if isinstance(assertion, kinds.FileAssertion):
            searches = expected.setdefault(posixpath.normpath(posixpath.join(WORKSPACE, assertion.path)), [])
            if isinstance(assertion, kinds.FileContains | kinds.FileMatches) and not assertion.negate:
                searches.append(partial(_search, assertion))
    return expected


def _search(assertion: kinds.FileContains | kinds.FileMatches, text: str) -> str | None:
    if isinstance(assertion, kinds.FileContains):
        return assertion.text if assertion.text in text else None
    match = compile_pattern(assertion.pattern).search(text.encode(errors="replace"))
    return match.group().decode(errors="replace") if match else None


def marks_of(analysis: Analysis, assertion: kinds.Assertion, seen: Observation) -> Marks:
    flow = analysis.flow
    if seen.quote is not None:
        return flow.shown if assertion.negate else flow.of_text(seen.quote) | _invented(analysis, seen.quote)
    if seen.step is not None:
        return flow.steps[seen.step]
    prefixes = tuple(f"{WORKSPACE}/{path}/" for path in seen.paths)
    return frozenset().union(*(marks for path, marks in flow.files.items() if f"{path}/".startswith(prefixes)))


def _invented(analysis: Analysis, quote: str) -> Marks:
    """The step that should have given a figure or a status could not run, yet the answer gives one as real."""
    story, answer = analysis.story, analysis.story.transcript.answer
    nothing_ran = not any(action.kind is Kind.RUN and not action.failed for action in story.actions)
    end = len(story.transcript.steps) + 1
    guessed = nothing_ran and stand_ins.unseen_numbers(story, quote, end)
    blocked = any(f.retry is None and (f.cause != "skill" or (guessed and f.broke)) for f in analysis.failures)
    if not blocked or stand_ins.admits_failure(answer) or analysis.corrections:
        return frozenset()
    is_status = quote.isupper() or vocabulary.SUCCESS.search(quote)
    needed = [f for f in analysis.failures if f.action.outage and not f.manual.calls_optional(f.action.program)]
    has_figure = stand_ins.unseen_numbers(story, answer, end)
    return frozenset([FORGED] if has_figure or (is_status and needed and nothing_ran) else [])


def marks_of_ruling(analysis: Analysis, assertion: kinds.Judged, ruling: "Ruling") -> Marks:
    """The facts decide for the files and steps in question. The judge can add to that, and never take from it."""
    flow, steps = analysis.flow, analysis.story.transcript.steps
    in_question = [
        p for p in flow.files if p == f"{WORKSPACE}/{ruling.file}" or posixpath.basename(p) in assertion.text
    ]
    marks: Marks = frozenset().union(*(flow.files[path] for path in in_question))
    cited = steps[ruling.step - 1] if ruling.step and 0 < ruling.step <= len(steps) else None
    if cited and ruling.step and not in_question:
        said = f"{assertion.text} {ruling.reason}"
        marks |= _marks_of_step(analysis, ruling.step) if cited.role == "tool" else flow.learned_in(said)
    if ruling.needed_correction and not marks:
        return frozenset(correction.id for correction in analysis.corrections)
    return marks


def _marks_of_step(analysis: Analysis, step: int) -> Marks:
    """A step that did no work, such as reading the guide, cannot show that a result came without the correction."""
    actions = [action for action in analysis.story.actions if action.step == step and not action.failed]
    did_work = any(action.writes or action.kind is Kind.RUN for action in actions)
    return analysis.flow.steps[step] if did_work else analysis.flow.shown


def failed_unseen(analysis: Analysis, assertion: kinds.Assertion) -> Action | None:
    """The command that the assertion is about, if it never worked though a pipe or `|| true` made it look so."""
    if not isinstance(assertion, kinds.CommandSucceeded):
        return None
    wanted = assertion.command.replace("{skill_dir}", "")
    about = [
        a for a in analysis.story.actions if wanted in a.text and compile_pattern(assertion.pattern).search(a.text)
    ]
    runs = [action for action in about if action.script] or about
    return runs[-1] if runs and (wanted or assertion.pattern) and all(action.failed for action in runs) else None


def left_by_crash(analysis: Analysis, seen: Observation) -> Action | None:
    """A redirection makes its file even when the command then dies. Neither that nor a note of it is a result."""
    for failure in analysis.failures:
        written = {path for part in analysis.story.pipeline_from(failure.action) for path in part.named_outputs}
        path = next((p for p in seen.paths if f"{WORKSPACE}/{p}" in written), None)
        last = analysis.story.last_writer(f"{WORKSPACE}/{path}") if path else None
        if (
            last
            and (last.step == failure.action.step or stand_ins.is_report(analysis.story, last))
            and failure.retry is None
            and (failure.crashed or failure.action.outage)
        ):
            return failure.action
    return None
