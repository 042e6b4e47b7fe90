"""Lays out a trial's workspace: fixtures, skills, and the result of `setup`."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from farm.errors import NoVerdictError
from farm.records.archive import Archive
from farm.records.base import digest_of
from farm.records.order import WORKSPACE, Order
from farm.records.stores import Blobs
from farm.sandbox import tree
from farm.sandbox.base import Sandbox, Spec
from farm.sandbox.folder import HOME, Folder, exclusive, trial_folder
from farm.sandbox.gateway.front import Gateway
from farm.sandbox.gateway.hosts import HostPolicy
from farm.sandbox.session import open_session
from farm.settings import farm_home
from farm.text import one_line
from farm.worker import Worker

_INSTALL = re.compile(
    r"(?:(?:python3? -m |uv )?pip3? install|npm (?:install|i) (?:-g|--global))(?: +['\"]?[-\w@{][^\s;&|$`*]*)+"
)


def stage(order: Order, worker: Worker, sandbox: Sandbox, spec: Spec) -> set[str]:
    """Returns the paths that are known to hold the fixtures unchanged."""
    fixtures = Archive(worker.blobs.get(order.fixtures))
    try:
        if not order.needs.setup:
            spec.folder.put("workspace", fixtures)
            _install(order, worker.blobs, spec.folder)
            return set(fixtures)
        uses_fixtures = not all(_only_installs(command, fixtures) for command in order.needs.setup)
        spec.folder.put("workspace", {} if uses_fixtures else fixtures)
        _copy(_after_setup(order, worker, sandbox, spec, fixtures if uses_fixtures else None), spec.folder.path)
    except (FileExistsError, NotADirectoryError, IsADirectoryError, shutil.Error) as clash:
        raise NoVerdictError(f"Two files claim one place in the workspace: {clash}.", "Rename one.", "eval") from None
    return set()


def _only_installs(command: str, fixtures: Archive) -> bool:
    """Then one result serves every case of the skill. Any other command may read the case's files."""
    return bool(_INSTALL.fullmatch(command.strip())) and not any(path.partition("/")[0] in command for path in fixtures)


def _install(order: Order, blobs: Blobs, folder: Folder) -> None:
    layout = order.layout
    for package in order.packages:
        if package.plugin:
            folder.put(f"workspace/{layout.plugin(package.plugin)}", Archive(blobs.get(package.plugin.files)))
        folder.put(f"workspace/{layout.real(package)}", Archive(blobs.get(package.files)))
    for package in order.packages:
        if package.plugin:
            link = folder.path / "workspace" / layout.listed(package)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(os.path.relpath(layout.real(package), os.path.dirname(layout.listed(package))))


def environment_for(order: Order) -> dict[str, str]:
    variables = order.layout.variables(order.skill)
    if order.skill.plugin:
        variables["PATH"] = f"{HOME}/.local/bin:$PATH:{WORKSPACE}/{order.layout.plugin(order.skill.plugin)}/bin"
    return variables | {name: order.layout.expand(value, order.skill) for name, value in order.needs.env.items()}


def _after_setup(order: Order, worker: Worker, sandbox: Sandbox, spec: Spec, fixtures: Archive | None) -> Path:
    """The folder that holds the result, made now unless the same inputs have made it before."""
    allow = worker.settings.allow
    inputs = [order.model_dump(include={"skill", "others"}), order.needs.setup, order.needs.env, order.layout.home]
    key = digest_of(json.dumps([*inputs, order.fixtures if fixtures else None, sandbox.name, spec.image]))
    result = farm_home() / "setups" / key
    with exclusive(key):
        if result.exists():
            result.touch()  # `farm gc` goes by last use.
            return result
        with trial_folder() as folder:
            folder.put("workspace", fixtures or {})
            _install(order, worker.blobs, folder)
            folder.hand_over()
            gateway = Gateway(HostPolicy((*allow.hosts, *allow.private_hosts), allow), worker.cancelled)
            limits = spec.limits.model_copy(
                update={"timeout_s": max(spec.limits.timeout_s, worker.settings.limits.timeout_s)}
            )
            with (
                open_session(sandbox, replace(spec, folder=folder, limits=limits), gateway.check) as session,
                gateway.serving(session),
            ):
                for command in order.needs.setup:
                    outcome = session.run(order.layout.expand(command, order.skill), environment_for(order))
                    if outcome.exit_code:
                        raise _setup_failure(command, outcome.output, gateway.traffic.take().refused)
            list(tree.walk(folder.path, limits))
            result.parent.mkdir(parents=True, exist_ok=True)
            unfinished = Path(tempfile.mkdtemp(dir=result.parent))
            _copy(folder.path, unfinished)
            return unfinished.rename(result)


def _setup_failure(command: str, output: str, refused: list[str]) -> NoVerdictError:
    reason = f"The setup command `{one_line(command)}` failed: {one_line(output[-300:], 300)}"
    if refused:
        return NoVerdictError(reason, f"Add {', '.join(refused)} to allow.hosts in farm.toml.")
    return NoVerdictError(reason, "Mend `setup`. It runs without root or credentials.", "eval")


def _copy(source: Path, target: Path) -> None:
    def special_files(folder: str, names: list[str]) -> list[str]:
        plain = (os.path.islink, os.path.isfile, os.path.isdir)
        return [name for name in names if not any(test(os.path.join(folder, name)) for test in plain)]

    for part in ("workspace", "home"):
        shutil.copytree(
            source / part,
            target / part,
            symlinks=True,
            ignore=special_files,
            copy_function=_copy_file,
            dirs_exist_ok=True,
        )


def _copy_file(source: str, target: str) -> None:
    shutil.copyfile(source, target)
    os.chmod(target, os.stat(source).st_mode & 0o777 | 0o600)  # Never set-user-id: root may own the copy.
