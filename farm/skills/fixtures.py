"""Finds a case's input files, and decides where in the workspace they land."""

import os
import posixpath
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from farm.errors import NoVerdictError
from farm.records.contract import Case
from farm.skills.contracts.evals_json import ALL_FIXTURES
from farm.skills.skill import Skill
from farm.skills.walk import CONTRACT_FILES


def locate(skill: Skill, case: Case, listed: str) -> Path:
    """Dialects disagree on what a path is relative to, so each base is tried."""
    beside = (skill.root / case.source).parent
    bases = (
        skill.folder,
        beside,
        beside.parent,
        beside / "files",
        skill.folder / "evals",
        skill.folder / "evals/files",
    )
    candidates = (Path(os.path.normpath(base / listed.replace("\\", "/"))) for base in bases)
    path = next((path for path in candidates if os.path.exists(path)), None)
    where = f'{case.source}: case "{case.id}"'
    if path is None:
        raise NoVerdictError(f"{where}: {listed} does not exist.", "Add the file, or take it off the list.", "eval")
    if not may_ship(skill, path):
        raise NoVerdictError(f"{where}: {listed} lies outside the repository.", "Copy it into evals/files/.", "eval")
    contracts = (known for known in skill.contract_paths if known.name.lower() in CONTRACT_FILES)
    if os.path.realpath(path) in map(os.path.realpath, contracts):
        raise NoVerdictError(f"{where}: {listed} holds the assertions.", "Take it off the list.", "eval")
    return path


def may_ship(skill: Skill, path: Path) -> bool:
    """A link or a `../` must not carry this machine's files, or git's credentials, into a sandbox."""
    real = Path(os.path.realpath(path))
    inside = next((top for top in (skill.real_folder, skill.root) if real.is_relative_to(top)), None)
    return inside is not None and ".git" not in real.parts[len(inside.parts) :]


def placements(skill: Skill, case: Case) -> dict[str, Path]:
    """The source of each file or folder, by its place in the workspace."""
    found: dict[str, Path] = {}
    for listed in case.files:
        if listed == ALL_FIXTURES:
            found |= {f"evals/files/{path.name}": path for path in (skill.root / case.source).parent.glob("files/*")}
        else:
            found[posixpath.normpath(listed.replace("\\", "/"))] = locate(skill, case, listed)
    names = Counter(path.name for path in found.values())
    prompt = "\n".join((case.prompt, *case.follow_ups, *case.run))
    placed: dict[str, Path] = {}
    for listed, path in found.items():
        parts = [part for part in PurePosixPath(listed).parts if part not in ("..", "/")] or [path.name]
        below_files = "/".join(parts[parts.index("files") + 1 :] if "files" in parts[:-1] else parts)
        placed[path.name if names[path.name] == 1 else below_files] = path
        for start in range(len(parts) - 1):
            folders = ("/".join(parts[start:end]) for end in range(start + 1, len(parts)))
            if any(_spells_out(prompt, folder) for folder in folders):
                placed["/".join(parts[start:])] = path
        if _spells_out(prompt, "input"):
            placed[f"input/{path.name}"] = placed[f"input/{below_files}"] = path
    return placed


def _spells_out(prompt: str, folder: str) -> bool:
    """Whether the prompt has a path that starts with this folder. A bare word such as "files" is no path."""
    name = re.escape(folder)
    ending = r"(?![\w-])" if re.search(r"[/_-]", folder) else "/"
    return bool(re.search(rf"(?:(?<![\w/-])|(?<=\./)){name}{ending}|/workspace/{name}(?![\w-])", prompt))


def assumed_folders(skill: Skill, case: Case) -> list[str]:
    """Only where they are named: a folder that happened to exist would hide a skill's missing `mkdir`."""
    text = "\n".join((case.prompt, *case.follow_ups, *case.run, skill.guide.body))
    names = [name for name in ("input", "output") if re.search(rf"(/workspace|WORKSPACE_DIR\}}?)/{name}\b", text)]
    return [f"{name}/" for name in names + ["artifacts"] * ("{artifacts_dir}" in text)]
