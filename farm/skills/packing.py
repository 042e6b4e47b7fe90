"""Packs skills and fixtures for the sandbox. Contracts and answer keys stay behind."""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from farm.errors import InputError, NoVerdictError
from farm.inputs import MEGABYTE, read_bytes
from farm.records.archive import File, pack
from farm.records.assertions import JsonSchema, Script
from farm.records.contract import Case
from farm.records.order import Package, PluginFiles
from farm.records.stores import Blobs
from farm.skills.catalog import Catalog
from farm.skills.fixtures import assumed_folders, may_ship, placements
from farm.skills.plugins import Plugin
from farm.skills.skill import Skill, folder_name, relative
from farm.skills.walk import NEVER_SHIPPED

MAX_PACKED_MB = 500
_NEVER_INSTALLED = frozenset({"evals", "eval.config", "farm.toml", ".env"})
_PLUGIN_PARTS = (".claude-plugin/plugin.json", "hooks", "agents", "commands", "bin", "scripts", "lib", ".mcp.json")
_PATH_WORD = re.compile(r"[\w.-]+(?=[/\"'])|(?<=/)[\w.-]+")


class Packer:
    def __init__(self, catalog: Catalog, blobs: Blobs) -> None:
        self._catalog, self._blobs = catalog, blobs
        self._packages: dict[Skill, Package] = {}

    def package(self, skill: Skill) -> Package:
        if skill not in self._packages:
            self._packages[skill] = Package(
                name=skill.name,
                path=skill.path,
                description=skill.guide.string("description"),
                files=self._store(shipped_files(self._catalog, skill)),
                plugin=self._plugin_files(skill),
            )
        return self._packages[skill]

    def fixtures(self, skill: Skill, case: Case) -> str:
        files: dict[str, Path | File] = dict.fromkeys(assumed_folders(skill, case), File(b""))
        for place, source in placements(skill, case).items():
            files |= {place + name: path for name, path in files_below(skill, source, skill.contract_paths.__contains__)}
        return self._store(files)

    def folder(self, skill: Skill, folder: Path) -> str:
        """Everything below a folder, contracts included. Never for a sandbox that an agent works in."""
        skipped = self._catalog.ignored.__contains__
        return self._store({name[1:]: path for name, path in files_below(skill, folder, skipped)})

    def _plugin_files(self, skill: Skill) -> PluginFiles | None:
        plugin = self._catalog.plugin_of(skill)
        shared = shared_files(self._catalog, skill)
        if not shared and not (plugin and "CLAUDE_PLUGIN_ROOT" in skill.guide.body):
            return None
        top = plugin.folder if plugin and all(p.is_relative_to(plugin.folder) for p in shared) else self._catalog.root
        files: dict[str, Path | File] = {relative(path, top): path for path in shared}
        if plugin and top == plugin.folder and ".claude-plugin/plugin.json" not in files:
            # A marketplace entry may stand in for the manifest.
            inline = {key: plugin.manifest[key] for key in ("hooks", "mcpServers") if key in plugin.manifest}
            files[".claude-plugin/plugin.json"] = File(json.dumps({"name": folder_name(plugin.name)} | inline).encode())
        return PluginFiles(
            name=folder_name(plugin.name if plugin else "repository"),
            path=relative(top, self._catalog.root),
            files=self._store(files),
            features=_features(plugin, skill) if plugin else (),
        )

    def _store(self, sources: "dict[str, Path] | dict[str, Path | File]") -> str:
        files, room = {}, MAX_PACKED_MB * MEGABYTE
        for name, source in sources.items():
            files[name] = source if isinstance(source, File) else _read(source, self._catalog.root)
            if (room := room - len(files[name].data)) < 0:
                reason = f"With {name}, the files to install come to more than {MAX_PACKED_MB} MB."
                raise NoVerdictError(reason, "Fetch large data in `setup` instead.", "eval")
        return self._blobs.put(pack(files))


def _read(path: Path, root: Path) -> File:
    if path.is_dir():
        return File(b"")
    try:
        data = read_bytes(path, relative(path, root), MAX_PACKED_MB * MEGABYTE)
    except InputError as refusal:
        raise NoVerdictError(f"{refusal}.", blame="eval") from None
    return File(data, bool(path.stat().st_mode & stat.S_IXUSR))


def files_below(skill: Skill, top: Path, skipped: Callable[[Path], bool]) -> Iterator[tuple[str, Path]]:
    """Each with its path from `top`, which starts with a slash. Links are followed while they stay inside."""
    pending: list[tuple[str, Path, tuple[str, ...]]] = [("", top, ())] if may_ship(skill, top) else []
    while pending:
        name, path, above = pending.pop()
        if os.path.isfile(path):
            yield name, path
        elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
            children = sorted(path.iterdir()) if os.access(path, os.R_OK | os.X_OK) else []
            if not children and name:
                yield f"{name}/", path
            for child in children:
                unsafe = child.is_symlink() and (not may_ship(skill, child) or skipped(Path(os.path.realpath(child))))
                if not (unsafe or child.name in NEVER_SHIPPED or skipped(child)):
                    pending.append((f"{name}/{relative(child, path)}", child, (*above, real)))


def _withheld(catalog: Catalog, skill: Skill) -> Callable[[Path], bool]:
    keys = _answer_keys(skill)

    def is_withheld(path: Path) -> bool:
        if path.is_relative_to(catalog.root) and "evals" in path.relative_to(catalog.root).parts:
            return not path.is_relative_to(skill.folder) or "evals" in path.relative_to(skill.folder).parts
        private = path.name.lower() in _NEVER_INSTALLED or path in catalog.ignored
        return private or path in catalog.contract_places or path in keys

    return is_withheld


def _answer_keys(skill: Skill) -> set[Path]:
    """Files that assertions use and the guide does not."""
    used: list[str] = []
    for assertion in (assertion for case in skill.cases for assertion in case.assertions):
        if isinstance(assertion, Script):
            used += re.findall(r"\{skill_dir\}\"?/([\w./-]+)", assertion.run)
        elif isinstance(assertion, JsonSchema) and isinstance(assertion.schema_, str):
            used.append(assertion.schema_)
    run_by_cases = "\n".join(command for case in skill.cases for command in case.run) if used else ""
    return {skill.folder / path for path in used if Path(path).name not in skill.guide.body + run_by_cases}


def shipped_files(catalog: Catalog, skill: Skill) -> dict[str, Path]:
    withheld = _withheld(catalog, skill)
    at_root = skill.folder == catalog.root  # Then the other skills lie inside it without being part of it.
    found = files_below(skill, skill.folder, lambda path: withheld(path) or (at_root and path in catalog.skills))
    guide = f"/{skill.guide_file.name}"
    return {"SKILL.md" if name == guide else name[1:]: path for name, path in found}


def shared_files(catalog: Catalog, skill: Skill) -> list[Path]:
    """What the skill uses outside its folder: its plugin's standard parts, and whatever their texts point to."""
    plugin, withheld = catalog.plugin_of(skill), _withheld(catalog, skill)

    def below(tops: Iterable[Path]) -> list[Path]:
        def skipped(path: Path) -> bool:
            return withheld(path) or path in catalog.skills

        return [path for top in tops if not skipped(top) for _, path in files_below(skill, top, skipped)]

    found = below(path for path in catalog.outward_references(skill) if catalog.owner(path) is None)
    if plugin is None or plugin.folder == skill.folder:
        return found
    found += below(plugin.folder / part for part in _PLUGIN_PARTS)
    unvisited = {path.name: path for path in plugin.folder.iterdir() if not path.name.startswith(".")}
    fresh = [*shipped_files(catalog, skill).values(), *found]
    while fresh and unvisited:
        words = {word for path in fresh for word in _PATH_WORD.findall(_head(path))}
        fresh = below([unvisited.pop(name) for name in sorted(words & unvisited.keys())])
        found += fresh
    found = [path for path in dict.fromkeys(found) if path.is_file()]
    return found if any(path.name != "plugin.json" for path in found) or "hooks" in plugin.manifest else []


def _head(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return file.read(256 * 1024).decode(errors="ignore")


def _features(plugin: Plugin, skill: Skill) -> tuple[str, ...]:
    has_hooks = "hooks" in plugin.manifest or (plugin.folder / "hooks/hooks.json").is_file()
    agents = [path.stem for path in (plugin.folder / "agents").glob("*.md")]
    names_agent = any(re.search(rf"(?<![\w-]){re.escape(name)}`? (sub-?)?agent", skill.guide.body) for name in agents)
    return ("hooks",) * has_hooks + ("sub-agents",) * names_agent
