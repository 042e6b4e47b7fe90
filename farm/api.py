"""The Python API: the functions that the `farm` command calls, and the records that they take and return.

Pools are processes, so a script that has threads, or runs on macOS, needs `if __name__ == "__main__":`.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from farm.analysis.compare import Comparison, compare
from farm.errors import FarmError, InputError, NoVerdictError
from farm.grading.rubrics.loading import load_rubric
from farm.records.review import Review, Scoring, Unreadable
from farm.records.run import Run, Trial
from farm.runs.plan import RunOptions
from farm.runs.preview import Preview, preview
from farm.runs.regrading import regrade
from farm.runs.reviews import review_all
from farm.runs.run import resume_skills, run_skills
from farm.runs.sources import expand, source_of
from farm.settings import Settings, load_settings
from farm.skills.catalog import find_skills
from farm.skills.inspection import Inventory, inspect
from farm.store.runs import Store

__all__ = [
    "Comparison",
    "FarmError",
    "InputError",
    "Inventory",
    "NoVerdictError",
    "Preview",
    "Review",
    "Run",
    "RunOptions",
    "Scoring",
    "Settings",
    "Store",
    "Trial",
    "Unreadable",
    "check",
    "compare",
    "load_rubric",
    "load_settings",
    "preview",
    "regrade",
    "resume_skills",
    "review",
    "run_skills",
]


def check(*paths: str | Path) -> Inventory:
    """`farm check`."""
    return inspect(find_skills([Path(path) for path in paths or (".",)]))


def review(
    paths: Iterable[str | Path], settings: Settings, store: Store, scoring: Scoring | None = None
) -> list[Review | Unreadable]:
    """`farm lint`, or with `scoring`, `farm grade`."""
    lines: list[str] = []
    review_all(map(source_of, expand(map(str, paths))), scoring, settings, store, lines.extend)
    rows = map(json.loads, lines)
    return [
        Unreadable(source=row["source"], error=row["error"]) if "error" in row else Review.model_validate(row)
        for row in rows
    ]
