"""One pass over a repository, noting every file that bears on skills."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from farm.skills.contracts.recognise import CONTRACT_FILES, DATA_SUFFIXES, FOREIGN_CASES, has_a_word_of_tests
from farm.skills.pages import is_page, may_be_a_lost_skill
from farm.skills.problems import Problem, warning

NEVER_SHIPPED = frozenset({".git", ".hg", ".svn", "__pycache__", ".DS_Store"})
_NOT_SEARCHED = NEVER_SHIPPED | {"node_modules", ".venv", "venv", ".tox", "site-packages"}
_LIKE_A_CONTRACT = re.compile(r"\.?evals?[._-]?config(\.(json|ya?ml|toml|txt))?|evals\.json\.txt")


@dataclass
class Findings:
    guides: dict[Path, Path] = field(default_factory=dict)  # SKILL.md by its folder
    contract_files: list[Path] = field(default_factory=list)  # Known by their names
    data_files: list[Path] = field(default_factory=list)  # Any of these may hold cases too
    misnamed: list[Path] = field(default_factory=list)
    doubtful_pages: list[Path] = field(default_factory=list)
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
    _drop_pages(found)
    return found


def _note_file(found: Findings, folder: Path, name: str) -> None:
    lowered = name.lower()
    if lowered == "skill.md":
        if name == "SKILL.md" or folder not in found.guides:
            found.guides[folder] = folder / name
    elif lowered in ("marketplace.json", "plugin.json") and folder.name == ".claude-plugin":
        found.manifests.append(folder / name)
    elif lowered in CONTRACT_FILES and folder.name != "workflows":
        found.contract_files.append(folder / name)
    elif _LIKE_A_CONTRACT.fullmatch(lowered):
        found.misnamed.append(folder / name)
    elif (lowered in FOREIGN_CASES or lowered.endswith(DATA_SUFFIXES)) and has_a_word_of_tests(f"{folder}/{name}"):
        found.data_files.append(folder / name)


def _drop_fixtures(found: Findings) -> None:
    """A SKILL.md below a skill's evals/ folder is test data, and so is all that lies with it."""

    def is_fixture(folder: Path) -> bool:
        return any(above.name == "evals" and above.parent in found.guides for above in folder.parents)

    samples = {folder for folder in found.guides if "evals" in folder.parts and is_fixture(folder)}
    for folder in samples:
        del found.guides[folder]
    # One that has a contract's name still holds cases if it lies in no sample, so it is judged like any data file.
    deep = {path for path in found.contract_files if is_fixture(path.parent)}
    found.contract_files = [path for path in found.contract_files if path not in deep]
    found.data_files += sorted(path for path in deep if path.parent.name != "evals")
    if samples:
        found.data_files = [path for path in found.data_files if samples.isdisjoint(path.parents)]


def _drop_pages(found: Findings) -> None:
    kept: set[tuple[str, ...]] = set()
    for folder in sorted(found.guides, key=lambda folder: len(folder.parts)):
        above = (folder.parts[:end] for end in range(len(folder.parts) - 1, 0, -1))
        outer = next((Path(*parts) for parts in above if parts in kept), None)
        if not is_page(found.guides[folder], outer):
            kept.add(folder.parts)
            continue
        page = found.guides.pop(folder)
        if outer and may_be_a_lost_skill(page, found.guides[outer]):
            found.doubtful_pages.append(page)
