"""`farm check`: everything that can be known about a skill without running it."""

import os

from farm.errors import NoVerdictError
from farm.records.contract import Case
from farm.skills.catalog import Catalog
from farm.skills.contracts.derived import smoke_case
from farm.skills.fixtures import placements
from farm.skills.packing import shipped_files
from farm.skills.problems import Problem, warning
from farm.skills.references import linked_files, named_scripts
from farm.skills.skill import Skill, relative


def cases_of(catalog: Catalog, skill: Skill) -> list[Case]:
    """The written cases, or else the derived one."""
    if skill.cases:
        return skill.cases
    source = relative(skill.guide_file, catalog.root)
    shipped = shipped_files(catalog, skill)
    own = [path for path in named_scripts(skill.guide.body) if not _found_above(catalog, skill, path)]
    case = smoke_case(own, sorted(path for path in shipped if "template" not in path.lower()), source)
    return [skill.settled(case, case.id)]


def _found_above(catalog: Catalog, skill: Skill, path: str) -> bool:
    """Whether the guide means a script of its plugin or repository."""
    above = [folder for folder in skill.folder.parents if folder.is_relative_to(catalog.root)]
    return not os.path.exists(skill.folder / path) and any(os.path.exists(folder / path) for folder in above)


def problems_of(catalog: Catalog, skill: Skill) -> list[Problem]:
    problems, source = skill.problems, relative(skill.guide_file, catalog.root)
    pointed_to = dict.fromkeys([*linked_files(skill.guide.body), *named_scripts(skill.guide.body)])
    dead = [p for p in pointed_to if not os.path.exists(skill.folder / p) and not _found_above(catalog, skill, p)]
    if dead:
        problems.append(warning(f"{source}: points to files that do not exist: {', '.join(dead)}"))
    for name in skill.depends_on:
        if catalog.named(name, skill.folder) is None:
            problems.append(warning(f'{skill.path}: depends on "{name}", which is not a skill in this repository'))
    for case in skill.cases:
        try:
            placements(skill, case)
        except NoVerdictError as refusal:
            problems.append(warning(refusal))
    return problems
