"""Runs the detectors over a bundle or a transcript."""

from dataclasses import dataclass

from farm.grading.corrections.detectors.bypasses import find_bypasses
from farm.grading.corrections.detectors.commands import find_changed_commands
from farm.grading.corrections.detectors.edits import find_edits
from farm.grading.corrections.detectors.forgery import Forgery, find_forgeries
from farm.grading.corrections.detectors.installs import find_installs
from farm.grading.corrections.detectors.steps import find_added_steps
from farm.grading.corrections.failures import Failure, find_failures
from farm.grading.corrections.finding import Finding
from farm.grading.corrections.flow import Flow
from farm.grading.corrections.manual import ANY, Manual
from farm.grading.corrections.story import Expected, Story
from farm.records.bundle import BundleFiles
from farm.records.correction import Correction
from farm.records.order import WORKSPACE, Package
from farm.records.transcript import Transcript
from farm.text import one_line
from farm.transcripts.loading import Load
from farm.transcripts.tools import SKILL_TOOLS

FORGED = "forged"
_DETECTORS = (find_edits, find_installs, find_changed_commands, find_bypasses)
_TEXT_BYTES = 256 * 1024


@dataclass
class Analysis:
    story: Story
    failures: list[Failure]
    corrections: list[Correction]
    forgeries: list[Forgery]
    flow: Flow


def analyse(story: Story) -> Analysis:
    failures = find_failures(story)
    forgeries = list(find_forgeries(story, failures))
    forged = {forgery.action for forgery in forgeries}
    findings = [finding for detect in _DETECTORS for finding in detect(story, failures)]
    findings += find_added_steps(story, failures, findings)
    # Making up what a dead service should have said corrects nothing in the skill.
    findings = [f for f in findings if not (forged.issuperset(f.acts) and f.failure and f.failure.cause != "skill")]
    findings.sort(key=lambda finding: finding.acts[0].index)
    named = {f"c{number}": finding for number, finding in enumerate(findings, 1)}
    flow = Flow(story, {name: [*f.acts, *f.enabled] for name, f in named.items()} | {FORGED: list(forged)})
    return Analysis(story, failures, [_correction(story, name, f) for name, f in named.items()], forgeries, flow)


def _correction(story: Story, name: str, finding: Finding) -> Correction:
    failure, step = finding.failure, finding.acts[0].step
    form = failure.form if failure else None
    after = f" after step {failure.action.step} failed with: {one_line(failure.headline)}" if failure else ""
    return Correction(
        id=name,
        kind=finding.kind,
        blame=finding.blame,
        step=step,
        line=story.transcript.steps[step - 1].line,
        evidence=f"The agent {finding.summary}{after}",
        summary=finding.summary,
        documented=form and one_line(_as_written(form.text, failure.manual if failure else None), 400),
        failed_step=failure.action.step if failure else None,
        failed_command=failure.action.text[:2000] if failure else None,
        failure=one_line(failure.headline) if failure else None,
        commands=tuple(dict.fromkeys(action.text[:2000] for action in finding.acts[:10])),
        paths=tuple(dict.fromkeys(path.removeprefix(f"{story.cwd}/") for path in finding.paths)),
    )


def _as_written(text: str, manual: Manual | None) -> str:
    words = [f"<{word[len(ANY) :]}>" if word.startswith(ANY) else word for word in text.split(" ")]
    return " ".join(words).replace(f"{manual.folder}/" if manual else "\0", "")


def _text(data: bytes) -> str:
    return data[:_TEXT_BYTES].decode("utf-8-sig", "replace")


def story_of_bundle(files: BundleFiles, *, edits_are_the_task: bool, expected: Expected | None = None) -> Story:
    bundle, order = files.bundle, files.bundle.order
    layout, said = order.layout, "\n".join(f"{s.arguments}" for s in bundle.transcript.calls)

    def manual(package: Package) -> Manual:
        folders = [layout.real(package), *([layout.plugin(package.plugin)] if package.plugin else [])]
        texts = {
            f"{WORKSPACE}/{f}/{path}": _text(file.data) for f in folders for path, file in files.installed[f].items()
        }
        roots = tuple(f"{WORKSPACE}/{folder}" for folder in folders)
        declared = "\n".join((*order.needs.setup, *order.needs.programs))
        return Manual(package.name, roots[0], texts[f"{roots[0]}/SKILL.md"], roots, texts, declared)

    in_play = [package for package in order.packages if package is order.skill or package.name in said]
    return Story(
        bundle.transcript,
        [manual(package) for package in in_play],
        WORKSPACE,
        bundle.checkpoints,
        inputs={f"{WORKSPACE}/{path}": _text(file.data) for path, file in files.fixtures.items() if path[-1] != "/"},
        variables=layout.variables(order.skill) | {"HOME": "/home/agent"},
        read=files.version,
        aliases={f"{WORKSPACE}/{layout.listed(p)}": f"{WORKSPACE}/{layout.real(p)}" for p in in_play if p.plugin},
        edits_are_the_task=edits_are_the_task,
        expected=expected or {},
    )


def story_of_transcript(transcript: Transcript, loads: list[Load]) -> Story:
    """Without a bundle, a skill is known by the text of it that the transcript holds."""
    cwd, manuals = transcript.cwd or "/workspace", []
    for name in dict.fromkeys(load.name for load in loads):
        own = [load for load in loads if load.name == name]
        folder = next((load.folder for load in own if load.folder), f"skills/{name}")
        folder = folder if folder.startswith("/") else f"{cwd}/{folder.removeprefix('./')}"
        steps = [transcript.steps[load.step - 1] for load in own]
        invoked = any(step.role == "context" or step.tool.lower() in SKILL_TOOLS for step in steps)
        manuals.append(Manual(name, folder, max((load.text for load in own), key=len), (folder,), invoked=invoked))
    return Story(transcript, manuals, cwd)
