"""Derives a patch from what the agent did, with no model."""

import difflib
import posixpath
import re
from collections.abc import Callable

from farm.records.archive import File
from farm.records.bundle import BundleFiles, Change
from farm.records.correction import Correction
from farm.records.order import WORKSPACE
from farm.suggestions.patches import Patch
from farm.transcripts.shell import parse_shell


def apply_correction(patch: Patch, correction: Correction, files: BundleFiles) -> bool:
    """Add the correction to the patch. False where the facts do not say how."""
    makers: dict[str, Callable[[Patch, Correction, BundleFiles], bool]] = {
        "edited_skill": _own_edit,
        "bypassed_skill": _repaired_copy,
        "changed_command": _working_command,
        "added_step": _missing_step,
        "installed_dependency": _missing_step,
    }
    return makers[correction.kind](patch, correction, files)


def _changes(files: BundleFiles) -> list[Change]:
    return [change for checkpoint in files.bundle.checkpoints for change in checkpoint.changes]


def _in_skill(files: BundleFiles, path: str) -> str | None:
    """The path from the skill's folder; None for a file of another skill."""
    order = files.bundle.order
    own = [order.layout.real(order.skill), *([order.layout.plugin(order.skill.plugin)] if order.skill.plugin else [])]
    foreign = any(path.startswith(f"{order.layout.real(other)}/") for other in order.others)
    return posixpath.relpath(path, own[0]) if path.startswith(tuple(f"{top}/" for top in own)) and not foreign else None


def _own_edit(patch: Patch, correction: Correction, files: BundleFiles) -> bool:
    for path in correction.paths:
        history = [change for change in _changes(files) if change.path == path]
        # The last version that differs from the shipped one, in case the agent put the file back.
        edited = [change.after for change in history if change.after != history[0].before]
        target = _in_skill(files, path)
        if target is None or not edited or (edited[-1] and (data := files.version(edited[-1])) is None):
            return False
        patch.changed[target] = File(data or b"", bool(edited[-1].mode & 0o100)) if edited[-1] else None
    return True


def _repaired_copy(patch: Patch, correction: Correction, files: BundleFiles) -> bool:
    for path in correction.paths:
        names = (posixpath.basename(path), *(posixpath.basename(word) for word in correction.commands[0].split()))
        suffix = posixpath.splitext(path)[1]
        copies = [c for c in _changes(files) if posixpath.basename(c.path) in names and c.path.endswith(suffix)]
        data, target = files.version(copies[-1].after) if copies else None, _in_skill(files, path)
        if data is None or target is None:
            return False
        patch.write(target, data.decode(errors="surrogateescape"))
    return bool(correction.paths)


def _as_in_a_guide(command: str, files: BundleFiles) -> str:
    order = files.bundle.order
    for folder in (order.layout.real(order.skill), order.layout.listed(order.skill)):
        command = re.sub(rf"(?:{WORKSPACE}/|\./)?{re.escape(folder)}/", "", command)
    return re.sub(r"\s+2>(?:&1|/dev/null)", "", command.replace(f"{WORKSPACE}/", "")).strip()


def _words(command: str) -> list[str]:
    parsed = parse_shell(command)[0][-1:]
    return [word for c in parsed for word in (*(f"{name}={value}" for name, value in c.env.items()), *c.typed)]


def _rewrite_documented(patch: Patch, correction: Correction, rewrite: Callable[[str], str]) -> bool:
    """Apply `rewrite` to each place where the guide gives the command that failed."""
    words = (correction.documented or "").split()
    script = next((word for word in words if re.search(r"\.\w+$", word) and "<" not in word), None)
    if not words:
        return False
    start = re.escape(words[0]) + (
        rf"(?:[^\n`]*?{re.escape(posixpath.basename(script))})" if script and script != words[0] else ""
    )
    command = re.compile(rf"(?<![\w/.-]){start}(?:\\\r?\n|[^\r\n`])*")
    before = dict(patch.changed)
    for path in (path for path in patch.shipped() if path.endswith(".md")):
        text = patch.text(path)
        if (new := command.sub(lambda match: rewrite(match[0]), text)) != text:
            patch.write(path, new)
    return patch.changed != before


def _working_command(patch: Patch, correction: Correction, files: BundleFiles) -> bool:
    failed = _words(_as_in_a_guide(correction.failed_command or "", files))
    worked = _words(_as_in_a_guide(correction.commands[0], files))
    differences = [op for op in difflib.SequenceMatcher(None, failed, worked).get_opcodes() if op[0] != "equal"]

    def rewrite(documented: str) -> str:
        for _, start, end, new_start, new_end in differences:
            old, new = " ".join(failed[start:end]), " ".join(worked[new_start:new_end])
            if old:
                documented = re.sub(
                    rf"(?<![\w-]){re.escape(old)}(?![\w-])" if new else rf" {re.escape(old)}(?![\w-])",
                    new.replace("\\", r"\\"),
                    documented,
                    count=1,
                )
            elif start == 0:
                documented = f"{new} {documented}"
            else:
                documented = re.sub(r"(?=\s+(?:>|\|)\s|\s*$)", " " + new.replace("\\", r"\\"), documented, count=1)
        return documented

    return bool(differences) and _rewrite_documented(patch, correction, rewrite)


def _missing_step(patch: Patch, correction: Correction, files: BundleFiles) -> bool:
    steps = " && ".join(_as_in_a_guide(command, files) for command in correction.commands)
    if "\n" in steps or "`" in steps or "<<" in steps or not steps[:1].islower():
        return False
    if not _rewrite_documented(patch, correction, lambda documented: f"{steps} && {documented}"):
        guide = patch.text("SKILL.md")
        newline = "\r\n" if "\r\n" in guide else "\n"
        patch.write("SKILL.md", f"{guide.rstrip()}{newline}{newline}Before you begin, run `{steps}`.{newline}")
    return True
