"""Which commands of a step ran, and which of them failed."""

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from farm.grading.corrections.actions import Action, Kind
from farm.records.transcript import Step
from farm.transcripts import symptoms
from farm.transcripts.shell import Command, parse_shell

Pairs = list[tuple[Command, Action]]
_BROKEN_PIPE = 141


def settle(
    pairs: Pairs, step: Step, exits: Sequence[tuple[str, int]], is_content: Callable[[str], bool]
) -> list[Action]:
    """Sets `failed` on each action, and returns those that ran. `is_content` knows the text of the input files."""
    errors = [line for line in symptoms.error_lines(step.text) if not is_content(line)]
    traced = _from_trace(pairs, exits)
    if traced is None:
        return _from_output(pairs, step, errors)
    for action in traced:
        cut_off = action.exit_code == _BROKEN_PIPE or "BrokenPipeError" in step.text
        action.failed = (bool(action.exit_code) and not cut_off) or _fails_with_exit_zero(action, traced, errors)
    return traced


def _from_trace(pairs: Pairs, exits: Sequence[tuple[str, int]]) -> list[Action] | None:
    """Bash's own statuses. A subshell leaves no note, which would shift them, so such lines are not taken."""
    if any(command.nested for command, _ in pairs):
        return None
    noted = [(found[-1].typed, status) for text, status in exits if (found := parse_shell(text)[0])]
    ran, at = [], 0
    for command, action in pairs:
        place = next((index for index in range(at, len(noted)) if noted[index][0] == command.typed), None)
        if place is not None:
            action.exit_code, at = noted[place][1], place + 1
            ran.append(action)
    return ran if ran and ran[0] is pairs[0][1] else None


def _fails_with_exit_zero(action: Action, together: list[Action], errors: list[str]) -> bool:
    """Some scripts report an error and exit 0. It must plainly be the script's own, not something it was showing."""
    if not (action.script and errors):
        return False
    name = re.escape(posixpath.basename(action.script))
    if re.search(rf'{name}", line \d+|{name}: (line )?\d+: ', action.output) and "BrokenPipe" not in action.output:
        return not any(other.script == action.script and other.exit_code for other in together)
    if any(re.match(r"(curl|wget|ssh|nc|psql): ", line) and symptoms.OUTAGE.search(line) for line in errors):
        return True
    alone = all(other is action or other.kind is Kind.IDLE or other.fed_by for other in together)
    lines = action.output.strip().split("\n")
    return alone and len(lines) <= 3 and bool(re.match(r"(?i)(error|fatal|usage)\b", lines[0]))


def _from_output(pairs: Pairs, step: Step, errors: list[str]) -> list[Action]:
    actions = [action for _, action in pairs]
    last = actions[-1] if actions else None
    if last and step.exit_code is not None and pairs[-1][0].joined_by != "&&":
        last.exit_code = step.exit_code
    for culprit in _culprits(pairs, step, errors):
        culprit.failed = True
    ran: list[Action] = []
    succeeded = True
    for command, action in pairs:
        skipped = (
            not succeeded and step.failed
            if command.joined_by == "&&"
            else command.joined_by == "||" and succeeded and not action.failed
        )
        if not skipped and (command.joined_by != "|" or not action.fed_by or action.fed_by[0] in ran):
            ran.append(action)
            # A probe says no without a word, so the branch after it may have run.
            succeeded = not action.failed and not (action.kind is Kind.PROBE and _next_is_branch(pairs, action))
    return ran


def _next_is_branch(pairs: Pairs, action: Action) -> bool:
    return any(before is action and command.joined_by == "||" for (_, before), (command, _) in pairwise(pairs))


def _culprits(pairs: Pairs, step: Step, errors: list[str]) -> list[Action]:
    actions = [action for _, action in pairs if action.kind is not Kind.IDLE or action.program == "cd"]
    if not actions or not (errors or step.failed):
        return []
    # With exit code 0, the closing chain of && went well, whatever the output says.
    chain = next((at for at in range(len(pairs) - 1, -1, -1) if pairs[at][0].joined_by != "&&"), 0)
    sure = [a for c, a in pairs[chain:] if step.exit_code == 0 and c.joined_by != "||" and not c.nested]
    suspects = [action for action in actions if action not in sure]
    named = {action.program: action for action in reversed(suspects) if _is_named(action, step.text, errors)}
    repeated = [a for a in suspects[-1:] if step.failed and a.program in named]
    if named:
        return [*named.values(), *repeated]
    runs = [action for action in suspects if action.kind is Kind.RUN]
    if step.failed:
        quiet_probe = actions[-1].kind in (Kind.PROBE, Kind.FILTER) and not errors
        return actions[-1:] if quiet_probe or not runs else runs[-1:]
    shows_files = any(action.kind is Kind.FILTER and not action.fed_by for action in actions)
    plain_error = len(step.text) < 2000 or symptoms.CRASH.search("\n".join(errors))
    if runs and plain_error and not shows_files:
        return runs[:1]
    return [action for action in sure if _fails_with_exit_zero(action, actions, errors)]


def _is_named(action: Action, output: str, errors: list[str]) -> bool:
    if not errors:
        return False
    name = re.escape(action.program)
    if action.code:
        return bool(re.search(r'File "<(string|stdin)>"|\[eval\]', output))
    if action.script:
        return bool(re.search(rf"""{name}(", line \d|:\d|: |')|usage: {name}""", symptoms.ends_of(output)))
    return any(re.search(rf"(^|: ){name}: |named '?{name}\b", line) for line in errors)
