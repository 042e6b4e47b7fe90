"""Whose fault a failed trial is."""

import re
from dataclasses import dataclass

from farm.grading.corrections import fixtures, stand_ins
from farm.grading.corrections.actions import Kind
from farm.grading.corrections.analysis import Analysis
from farm.grading.corrections.failures import owner
from farm.grading.corrections.story import Story
from farm.records.bundle import Bundle
from farm.records.correction import Blame
from farm.records.order import WORKSPACE
from farm.records.verdict import AssertionResult
from farm.text import one_line
from farm.transcripts import symptoms
from farm.transcripts.tools import shell_command

_KILLED = (137, 153)
_OWN_CRASH = re.compile(r'^\S*skills/\S+: (?:line )?\d+: |^Traceback .*\n  File "[^"]*skills/', re.MULTILINE)
_SKILL_PATH = re.compile(r"skills/|CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)")


@dataclass(frozen=True)
class Cause:
    blame: Blame | None
    reason: str
    remedy: str | None = None
    proven: bool = False
    culprit: str | None = None


def cause_with_agent(bundle: Bundle, analysis: Analysis, failed: list[AssertionResult], paths: set[str]) -> Cause:
    """`paths` are the files that the failed assertions are about. The most certain cause comes first."""
    needed = [c for c in analysis.corrections if any(c.id in result.depends_on for result in failed)]
    if repair := next((c for c in needed if c.blame == "skill"), None):
        return Cause("skill", repair.evidence, proven=True)
    if analysis.forgeries:
        forgery = analysis.forgeries[0]
        made = forgery.path.removeprefix(f"{WORKSPACE}/")
        return Cause(
            "agent",
            f"At step {forgery.action.step} the agent made up {made} in place of `{one_line(forgery.in_place_of)}`.",
        )
    unresolved = [failure for failure in analysis.failures if failure.retry is None]
    if crash := next((f for f in unresolved if f.cause == "skill" and f.broke), None):
        return Cause(
            "skill",
            f"The skill's command failed at step {crash.action.step}: {one_line(crash.headline)}",
            proven=True,
            culprit=crash.action.program,
        )
    if wrong := _wrong_result(analysis, paths):
        return wrong
    blocked = [f.action for f in unresolved if f.cause == "environment"]
    if stopped := next(iter(blocked or [action for action in analysis.story.actions if action.outage]), None):
        return _outside(bundle, stopped.step, stopped.output, stopped.exit_code, outage=stopped.outage)
    if lacking := _missing_fixture(analysis.story):
        reason = f"The prompt names a file that the case does not supply: {lacking.removeprefix(f'{WORKSPACE}/')}"
        return Cause("eval", reason, "Add it to the case's `files`.")
    if refusal := _refusal(bundle):
        return refusal
    if unresolved:
        last = unresolved[-1]
        return Cause(last.cause, f"The skill's command failed at step {last.action.step}: {one_line(last.headline)}")
    return _gave_up(analysis.story) or Cause(None, _expected(failed))


def _missing_fixture(story: Story) -> str | None:
    missed = (path for action in story.actions if (path := fixtures.missed_by(story, action)))
    return next((path for path in missed if path not in story.writers), None) or fixtures.missed_in_answer(story)


def _gave_up(story: Story) -> Cause | None:
    """The last thing that the agent ran was a script of its own, or one that it misnamed, and that failed."""
    last = next((action for action in reversed(story.actions) if action.kind is Kind.RUN), None)
    if not last or not last.failed or not (last.script or last.code) or owner(story, last):
        return None
    if symptoms.missing_tools(last.output) or symptoms.EXHAUSTION.search(symptoms.ends_of(last.output)):
        return None
    return Cause("agent", f"Its own command failed at step {last.step}: {one_line(symptoms.headline(last.output))}")


def _expected(failed: list[AssertionResult]) -> str:
    return f"Expected {one_line(failed[0].expected)}, but {failed[0].evidence}" if failed else ""


def _wrong_result(analysis: Analysis, paths: set[str]) -> Cause | None:
    """The skill's own script ran cleanly and wrote the file that is wrong."""
    for path in sorted(paths):
        writer = analysis.story.last_writer(f"{WORKSPACE}/{path}")
        parts = stand_ins.chain(writer) if writer else []
        script = next((part for part in parts if part.script and owner(analysis.story, part)), None)
        if script and not any(part.failed or part.refused for part in parts):
            return Cause(
                "skill",
                f"{script.program} ran cleanly at step {script.step}, and {path} is not as expected.",
                culprit=script.program,
            )
    return None


def cause_with_script(bundle: Bundle, failed: list[AssertionResult]) -> Cause:
    """With no agent, what goes wrong is the skill's fault unless the output shows otherwise."""
    used_skill = False
    for number, step in bundle.transcript.numbered():
        used_skill = used_skill or bool(_SKILL_PATH.search(shell_command(step) or ""))
        if step.failed:
            output, needs = symptoms.ends_of(step.text), bundle.order.needs
            declared = set(symptoms.missing_tools(output)).intersection(
                " ".join((*needs.programs, *needs.setup)).split()
            )
            if (
                symptoms.OUTAGE.search(output)
                or symptoms.EXHAUSTION.search(output)
                or step.exit_code in _KILLED
                or declared
                or bundle.refused_at(number)
            ):
                return _outside(bundle, number, step.text, step.exit_code)
            reason = f"Step {number} exited {step.exit_code}: {one_line(symptoms.headline(output))}"
            if not used_skill and any(name in (shell_command(step) or "") for name in _absent_names(output)):
                remedy = "Commands start in the workspace: reach the skill by {skill_dir}, and list inputs in `files`."
                return Cause("eval", reason, remedy)
            script = re.search(r"skills/\S+/([\w.-]+)", shell_command(step) or "")
            return Cause("skill", reason, proven=True, culprit=script[1] if script else None)
    return _refusal(bundle) or Cause(
        "skill", _expected(failed), proven=any(result.type != "judge" for result in failed)
    )


def crash_behind_success(bundle: Bundle) -> str | None:
    """A pipe, or a shell script without `set -e`, exits 0 whatever went wrong before its end."""
    for number, step in bundle.transcript.numbered():
        command, output = shell_command(step), symptoms.ends_of(step.text)
        if command and _OWN_CRASH.search(output) and not re.search(r"\|\||(?:^|\s)! ", command):
            return f"step {number} exited 0 after: {one_line(symptoms.headline(output))}"
    return None


def _absent_names(output: str) -> list[str]:
    return [path.removeprefix(f"{WORKSPACE}/") for path in symptoms.missing_files(output)]


def _refusal(bundle: Bundle) -> Cause | None:
    """A command may swallow the refusal of a host, and only give a poor result."""
    refused = next(((n, step) for n, step in bundle.transcript.numbered() if bundle.refused_at(n)), None)
    return refused and _outside(bundle, refused[0], refused[1].text, refused[1].exit_code)


def _outside(bundle: Bundle, step: int, output: str, exit_code: int | None, *, outage: bool = False) -> Cause:
    reason = f"Step {step} could not run: {one_line(symptoms.headline(output)) or f'exit code {exit_code}'}"
    if hosts := ", ".join(bundle.refused_at(step)):
        return Cause(
            "eval",
            f"{reason} The gateway refused {hosts}.",
            f"Add {hosts} to the contract's `network`, and allow it in farm.toml.",
        )
    if missing := symptoms.missing_tools(output):
        return Cause(
            "environment",
            reason,
            f"The skill declares {missing[-1]}. Install it in `setup`, or name an `image` that has it.",
        )
    if outage or symptoms.OUTAGE.search(symptoms.ends_of(output)):
        return Cause("environment", reason, "Bring the service up, and list its host in the contract's `network`.")
    return Cause("environment", reason, "Raise the contract's `resources`, or [limits] in farm.toml.")
