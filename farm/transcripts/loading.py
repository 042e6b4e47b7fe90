"""Which skills an agent loaded. Reading a SKILL.md counts."""

import re
from dataclasses import dataclass

from farm.records.transcript import Step, Transcript
from farm.transcripts.tools import READ_TOOLS, SKILL_TOOLS, path_argument, shell_command

_GUIDE_PATH = re.compile(r"""(?<![^\s"'`=;|&<>()])([^\s"'`=;|&<>()]*?)/?SKILL\.md""", re.IGNORECASE)
_VIEWER = re.compile(
    r"(?:^|[;&|(\n])[ \t]*(?:cat|sed|head|tail|less|more|bat|nl|awk)\s(?![^;&|\n]*(?:-i\b|>[^&]))([^;&|\n]*)"
)
_LINE_NUMBER = re.compile(r"^ *\d+(?:→|\t|: )", re.MULTILINE)
_NAME = re.compile(r"^---[ \t\r]*\n(?:(?!---).*\n){0,40}?name:\s*[\"']?([\w-]+)", re.MULTILINE)
_BASE = re.compile(r"(?:Base directory for this skill: (?:file://)?|<path>)(.+?)(?:/SKILL\.md</path>)?$", re.MULTILINE)


@dataclass(frozen=True)
class Load:
    step: int
    name: str
    folder: str = ""  # Empty where the transcript does not say.
    text: str = ""


def loads_in(number: int, step: Step) -> list[Load]:
    if step.role == "context":
        is_skill = step.text.lstrip().startswith(("Base directory for this skill:", "<skill>"))
        base = _BASE.search(step.text) if is_skill else None
        guide = step.text.partition("\nARGUMENTS: ")[0] if base else ""  # What follows is the agent's own text.
        return [Load(number, base[1].strip().rpartition("/")[2], base[1].strip(), guide)] if base else []
    if step.role != "tool" or not step.answered or (step.is_error and not step.exit_code):
        return []
    tool = step.tool.lower()
    if tool in SKILL_TOOLS:
        name = str(step.arguments.get("skill") or step.arguments.get("name") or "").rpartition(":")[2].lstrip("/")
        base = _BASE.search(step.text) or re.search(r"loaded from `(.+?)`", step.text)
        return [Load(number, name, base[1].strip() if base else "", step.text)] if name else []
    target = path_argument(step) if tool in READ_TOOLS else shell_command(step)
    if not target or "skill" not in target.lower():
        return []
    viewed = target if tool in READ_TOOLS else " ".join(_VIEWER.findall(target))
    folders = [f for f in _GUIDE_PATH.findall(viewed) if f"{f}/SKILL.md: No such file" not in step.text]
    text = _LINE_NUMBER.sub("", step.text) if viewed else ""
    found = {folder.rpartition("/")[2]: folder for folder in folders if re.search(r"(^|/)[\w.-]*\w$", folder)}
    if len(found) != len(folders) or (not folders and "*" in viewed):  # After a `cd`, a variable or a glob
        found = dict.fromkeys(_NAME.findall(text), "") | found
    return [Load(number, name, folder, text) for name, folder in found.items()]


def skills_loaded(transcript: Transcript) -> list[Load]:
    return [load for number, step in transcript.numbered() for load in loads_in(number, step)]
