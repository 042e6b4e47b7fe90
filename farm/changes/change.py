"""One change, examined."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from farm.changes.base import changed_paths, checked_out, merge_base, resolve, tracked_links
from farm.changes.selection import Selected, counterpart, select
from farm.changes.weakening import weakenings
from farm.errors import InputError
from farm.git import git
from farm.skills.catalog import Catalog, find_skills
from farm.skills.contracts.recognise import is_like_a_contract
from farm.skills.shipping import shared_places
from farm.skills.skill import Skill, relative


@dataclass(frozen=True)
class Change:
    base: str
    paths: list[Path]
    selected: dict[Skill, Selected]
    notes: list[str]
    doubts: list[str]  # Any of these leaves the gate undecided.


def examine(catalog: Catalog, target: str) -> Change:
    if not (catalog.root / ".git").exists():
        raise InputError(f"--changed: {catalog.root} is not in a git repository")
    git(catalog.root, "rev-parse", "--git-dir")  # If git refuses the repository, its own words say why.
    base = merge_base(catalog.root, resolve(catalog.root, target))
    paths = changed_paths(catalog.root, base)
    notes, doubts = [], []
    # A contract that was kept outside its skill and is now deleted can only be placed by its names.
    orphaned = any(is_like_a_contract(p, catalog.root) and not p.exists() and not catalog.owner(p) for p in paths)
    owners = catalog.skills.values() if orphaned else dict.fromkeys(filter(None, map(catalog.owner, paths)))
    changed = set(paths)
    users = [skill for skill in catalog.skills.values() if not changed.isdisjoint(skill.contract_paths)]
    with at_commit(catalog, base, [*owners, *users], paths, whole=False) as before:
        selected = select(catalog, paths, before)
        for old in before.skills.values():
            if (new := counterpart(old, catalog, before)) is None:
                notes.append(f"{old.path} was deleted.")
            elif old.cases and not new.cases:
                selected.setdefault(new, Selected("its contract was deleted"))
                doubts.append(f"{new.path}: its contract was deleted, so nothing shows that it still works.")
            elif new in selected and not any(case.broken and not case.prompt for case in new.cases):
                notes += weakenings(old, new)
    return Change(base, paths, selected, notes, doubts)


@contextmanager
def at_commit(
    catalog: Catalog, commit: str, skills: Iterable[Skill], changed: list[Path], *, whole: bool
) -> Iterator[Catalog]:
    """These skills as they were. With `whole`, also everything that they use."""
    root, skills = catalog.root, list(skills)
    skills += [needed for skill in skills for needed in catalog.dependencies(skill)] if whole else []
    places = [*changed, *(path.parent for path in changed if path.name.lower() == "skill.md")]
    deleted = [path for path in changed if not os.path.lexists(path)]
    for skill in (distinct := dict.fromkeys(skills)):
        places += [skill.folder, *skill.contract_paths, *(shared_places(catalog, skill, deleted) if whole else ())]
    if whole:
        places += [link.resolve() for link in tracked_links(root) if catalog.owner(link) in distinct]
    wanted = {relative(place, root) for place in set(places)}
    above = {"/".join(parts[:end]) for parts in (name.split("/") for name in wanted) for end in range(len(parts))}

    def is_wanted(name: str) -> bool:
        parts = name.split("/")
        # A plugin's own manifest bears only on the skills below it, and a marketplace may have thousands.
        is_unrelated = parts[-2:] == [".claude-plugin", "plugin.json"] and "/".join(parts[:-2]) not in above
        return (
            "." in wanted
            or (".claude-plugin" in parts and not is_unrelated)
            or any("/".join(parts[: n + 1]) in wanted for n in range(len(parts)))
        )

    with checked_out(root, commit, is_wanted) as tree:
        yield find_skills([tree], root=tree)
