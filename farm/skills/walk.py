"""One pass over a repository, noting every file that bears on skills."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from farm.skills.problems import Problem, warning

NEVER_SHIPPED = frozenset({".git", ".hg", ".svn", "__pycache__", ".DS_Store"})
_NOT_SEARCHED = NEVER_SHIPPED | {"node_modules", ".venv", "venv", ".tox", "site-packages"}
EVALS_FILES = frozenset({"evals.json", "evals.jsonl", "evals.yaml", "evals.yml"})
FOREIGN_FILES = frozenset({"eval.yaml", "eval.yml", "trigger_tests.yaml", "promptfooconfig.yaml", "case.yaml"})
CONTRACT_FILES = EVALS_FILES | FOREIGN_FILES | {"eval.config"}
_LIKE_A_CONTRACT = re.compile(r"\.?evals?[._-]?config(\.(json|ya?ml|toml|txt))?|eval\.json|evals\.json\.txt")


@dataclass
class Findings:
    guides: dict[Path, Path] = field(default_factory=dict)  # SKILL.md by its folder
    contract_files: list[Path] = field(default_factory=list)
    misnamed: list[Path] = field(default_factory=list)
    manifests: list[Path] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)  # The real folder by the link that leads to it
    problems: list[Problem] = field(default_factory=list)


def walk(starts: list[Path]) -> Findings:
    """Real folders come before links, so that a skill is named by its real place and counted once."""
    found, seen = Findings(), set[Path]()
    pending, linked = list(reversed(starts)), list[Path]()
    while pending or linked:
        folder = pending.pop() if pending else linked.pop()
        real = found.links.get(folder, folder)
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError as refusal:
            found.problems.append(warning(f"{folder}: not searched: {refusal.strerror}", folder))
            continue
        for entry in entries:
            if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                _note_file(found, folder, entry.name)
            elif entry.is_symlink():
                # Any other link leads to a place that is walked anyway, or out of the repository.
                target = found.links[Path(entry)] = Path(entry).resolve()
                linked += [Path(entry)] if os.path.isfile(target / "SKILL.md") else []
            elif entry.name not in _NOT_SEARCHED:
                pending.append(Path(entry))
    _drop_fixtures(found)
    return found


def _note_file(found: Findings, folder: Path, name: str) -> None:
    lowered, in_evals = name.lower(), folder.name.lower() == "evals"
    if lowered == "skill.md":
        found.guides[folder] = folder / name
    elif lowered in ("marketplace.json", "plugin.json") and folder.name == ".claude-plugin":
        found.manifests.append(folder / name)
    elif lowered in ("prompt.md", "case.yaml"):
        found.contract_files += [folder / name] if folder.parent.name == "evals" else []
    elif (lowered in CONTRACT_FILES and folder.name != "workflows") or (in_evals and lowered.endswith(".json")):
        found.contract_files.append(folder / name)
    elif _LIKE_A_CONTRACT.fullmatch(lowered):
        found.misnamed.append(folder / name)


def _drop_fixtures(found: Findings) -> None:
    """A SKILL.md or a contract below a skill's evals/ folder is test data."""

    def is_fixture(folder: Path) -> bool:
        return any(above.name == "evals" and above.parent in found.guides for above in folder.parents)

    for folder in [folder for folder in found.guides if "evals" in folder.parts and is_fixture(folder)]:
        del found.guides[folder]
    found.contract_files = [
        path
        for path in found.contract_files
        if path.name.lower() in ("prompt.md", "case.yaml") or not is_fixture(path.parent)
    ]
