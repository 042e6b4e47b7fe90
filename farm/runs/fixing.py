"""`farm fix`."""

from pathlib import Path
from typing import Literal

from farm.errors import InputError
from farm.git import git, repository_root
from farm.records.base import Record
from farm.records.run import Suggestion
from farm.runs.run import stored_plan
from farm.store.runs import Store
from farm.suggestions.regression_tests import add_test
from farm.text import one_line

State = Literal["applied", "already applied", "does not apply", "test added", "already tested"]


class Fix(Record):
    suggestion: str
    title: str
    state: State


def apply_verified(store: Store, name: str, *, add_tests: bool = False) -> list[Fix]:
    """Each patch applies whole or not at all, and only to the text that it was proved on.

    With `add_tests`, each reproduced defect also becomes a case of its skill's contract.
    """
    run = store.run(name, with_trials=False)
    verified = [suggestion for suggestion in run.suggestions if suggestion.verified and suggestion.patch]
    root = Path(stored_plan(store, name).root) if store.find(name).plan else repository_root(Path.cwd()) or Path.cwd()
    if verified and not root.is_dir():
        raise InputError(
            f"{root}, where that run was made, is gone; take the patches from `farm show {run.run} --json`"
        )

    def applies(patch: str, *options: str) -> bool:
        try:
            git(
                root,
                "apply",
                "--whitespace=nowarn",
                *options,
                stdin=patch.encode(),
                env={"GIT_CEILING_DIRECTORIES": str(root.parent)},
            )
        except InputError:
            return False
        return True

    def apply(patch: str) -> State:
        # A change of mode alone applies in both directions, and does no harm twice.
        if "\n@@ " in patch and applies(patch, "--reverse", "--check"):
            return "already applied"
        return "applied" if applies(patch) else "does not apply"

    fixes = [_fix(suggestion, apply(suggestion.patch or "")) for suggestion in verified]
    if add_tests:
        stale = {fix.suggestion for fix in fixes if fix.state == "does not apply"}
        for suggestion in run.suggestions:
            is_reproduced = suggestion.verified or (suggestion.reproduction and suggestion.reproduction.confirmed)
            if suggestion.test and is_reproduced and suggestion.id not in stale:
                was_added = add_test(root, suggestion)
                fixes.append(_fix(suggestion, "test added" if was_added else "already tested"))
    return fixes


def _fix(suggestion: Suggestion, state: State) -> Fix:
    return Fix(suggestion=suggestion.id, title=one_line(f"{suggestion.skill}: {suggestion.title}"), state=state)
