"""Runs git. File names cross as bytes, so that any name survives."""

import os
import subprocess
from pathlib import Path

from farm.errors import InputError


def _environment() -> dict[str, str]:
    """Inside a git hook, variables would point every command at the hook's repository, whatever folder we name."""
    of_a_hook = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in of_a_hook} | {"GIT_TERMINAL_PROMPT": "0"}


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    # The repository may be someone else's: its settings must not start programs.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=_environment() | (env or {}))
    except FileNotFoundError:
        raise InputError("git is not installed; install it and try again") from None
    if done.returncode:
        raise InputError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_or_none(folder: Path, *arguments: str) -> str | None:
    try:
        return os.fsdecode(git(folder, *arguments)).strip("\n")
    except InputError:
        return None


def names(output: bytes | str) -> list[str]:
    """The paths in output that git separated with -z."""
    return [name for name in os.fsdecode(output).split("\0") if name]


def repository_root(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def checkout_of(path: Path) -> Path:
    """The top of the git checkout that holds `path`; outside one, `path` itself."""
    return repository_root(path) or path
