"""`farm fix`."""

from pathlib import Path
from typing import Literal

from farm.errors import InputError
from farm.git import git, repository_root
from farm.records.base import Record
from farm.runs.run import stored_plan
from farm.store.runs import Store
from farm.text import one_line

State = Literal["applied", "already applied", "does not apply"]


class Fix(Record):
    suggestion: str
    title: str
    state: State


def apply_verified(store: Store, name: str) -> list[Fix]:
    """Each patch applies whole or not at all, and only to the text that it was proved on."""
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

    return [Fix(suggestion=s.id, title=one_line(f"{s.skill}: {s.title}"), state=apply(s.patch or "")) for s in verified]
