"""What a skill ships and documents. This is what tells its faults from the agent's."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from farm.grading.corrections import vocabulary
from farm.grading.corrections.actions import Action, Kind, describe, resolve_module
from farm.grading.corrections.packages import installed_by, package_names
from farm.transcripts.shell import parse_shell

ANY = "_any_"
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*\1", re.DOTALL | re.MULTILINE)
_SPAN = re.compile(r"``(.+?)``|`([^`\n]+)`")
_IN_PROSE = re.compile(r"(?:^\s{4,}|(?<![\w`/.-])(?=(?:python[\d.]*|node|bash|sh|uv|pip3?|npm) |\./))([!-~][ -~]*)")
_SKILL_FOLDER = re.compile(
    r"\{baseDir\}|<(?:path.to.)?(?:this.)?skill[\w -]*>|\$?\{?\w*SKILL_(?:DIR|ROOT|PATH)\w*\}?", re.IGNORECASE
)
_PLACEHOLDER = re.compile(r"<([^\W\d][^<>\n]*?)(?<! )>|(?<!\$)\{(\w+)\}")
_MANIFESTS = re.compile(
    r"(?:^|/)(?:requirements[\w.-]*\.txt|pyproject\.toml|package\.json|environment\.ya?ml|Gemfile)$"
)
_DECLARING_KEYS = re.compile(r"^\s*(?:compatibility|dependencies|requires[\w-]*|bins):.*(?:\n[ \t-].*)*", re.MULTILINE)
_SCRIPT_METADATA = re.compile(r"^# /// script$.*?^# ///$", re.MULTILINE | re.DOTALL)


@dataclass(eq=False)
class Manual:
    name: str
    folder: str
    guide: str
    roots: tuple[str, ...]  # Its folder, and its plugin's.
    files: Mapping[str, str] | None = None  # Text by absolute path. None where only a transcript is known.
    declared: str = ""  # What the contract installs or requires.
    invoked: bool = True  # False where the agent may only have been reading it.
    _closures: dict[str, str] = field(default_factory=dict)

    def holds(self, path: str) -> bool:
        inside = any(path == root or path.startswith(f"{root}/") for root in self.roots)
        return inside or (self.files is None and f"/skills/{self.name}/" in path)

    def ships(self, path: str) -> bool | None:
        return None if self.files is None else path in self.files

    @cached_property
    def text(self) -> str:
        pages = [text for path, text in (self.files or {}).items() if path.endswith(".md") and text != self.guide]
        return "\n\n".join([self.guide, *pages]).replace("\r\n", "\n")

    @cached_property
    def prose(self) -> list[str]:
        return vocabulary.sentences(_FENCE.sub("", self.text))

    @cached_property
    def forms(self) -> list[Action]:
        """The commands that the skill gives, in the order of its text."""
        forms = []
        variables = {"CLAUDE_PLUGIN_ROOT": self.roots[-1] if self.roots else self.folder}
        for _, snippet, language in sorted(_snippets(self.text)):
            if language in ("python", "py", "javascript", "js") and not re.match(r"\s*(python|node)", snippet):
                forms.append(Action(Kind.RUN, snippet.strip(), code=snippet))
                continue
            line = re.sub(r"(?m)^\s*[$>] ", "", _SKILL_FOLDER.sub(lambda _: self.folder, snippet))
            line = _PLACEHOLDER.sub(lambda match: ANY + re.sub(r"\W", "_", match[1] or match[2]), line)
            line = re.sub(r"\[(-[^\[\]\n]*|_any_\w*)\]", r"\1", line)
            forms += [describe(command) for command in parse_shell(line, self.folder, variables)[0]]
        for index, form in enumerate(forms):
            form.index = index
            resolve_module(form, self.files or ())
        return forms

    @cached_property
    def _forms_by_program(self) -> dict[str, list[Action]]:
        found: dict[str, list[Action]] = {}
        for form in self.forms:
            if form.args or form.launcher or form.code or form.writes or form.text.startswith("./"):
                found.setdefault("" if form.code else form.program, []).append(form)
        return found

    def forms_of(self, action: Action) -> list[Action]:
        """The documented commands of which this is a use. A name that is only mentioned is not a command."""
        forms = self._forms_by_program.get("" if action.code and not action.script else action.program, [])
        if action.script:
            return forms
        if action.code:
            return [form for form in forms if _is_same_code(form.code, action.code)]
        if action.kind is Kind.RUN:
            return [form for form in forms if form.subcommand in (action.subcommand, "")]
        return [form for form in forms if _has_arguments_of(action, form)]

    def source_of(self, script: str) -> str | None:
        """A script's text, with that of the skill's other files which it names."""
        if self.files is None or script not in self.files:
            return None
        if script not in self._closures:
            texts, others = [self.files[script]], {p for p in self.files if p != script and not p.endswith(".md")}
            for text in texts:
                used = {path for path in others if names_file(text, path)}
                texts += [self.files[path] for path in sorted(used)]
                others -= used
            self._closures[script] = "\n".join(texts)
        return self._closures[script]

    def says(self, name: str, words: re.Pattern[str]) -> bool:
        """Whether a sentence names this thing together with such a word, other than to forbid it."""
        about = (_SPAN.sub(lambda m: "" if " " in m[0] else m[0], s) for s in self.prose if vocabulary.names(s, name))
        return any(vocabulary.names(s, name) and words.search(s) and not vocabulary.NEGATION.search(s) for s in about)

    def asks_to_write(self, path: str) -> bool:
        name = posixpath.basename(path)
        told = (vocabulary.PREPARE, vocabulary.CHANGE, vocabulary.BLANK)
        return vocabulary.names(self.text, name) and any(self.says(name, words) for words in told)

    def calls_optional(self, program: str) -> bool:
        return any(vocabulary.names(s, program) and vocabulary.OPTIONAL.search(s) for s in self.prose)

    def documents(self, action: Action) -> bool:
        """A script may be shipped and never mentioned."""
        return not action.script or bool(self.forms_of(action)) or vocabulary.names(self.text, action.program)

    @cached_property
    def allows_own_way(self) -> bool:
        offers = (s for s in self.prose if vocabulary.BY_HAND.search(s) and vocabulary.CONDITION.search(s))
        return any(vocabulary.TROUBLE.search(s) and not vocabulary.NEGATION.search(s) for s in offers)

    def declares(self, package: str) -> bool:
        """Whether the skill lists this dependency, or tells the agent to install it."""
        spellings = package_names(package)
        if any(spellings & package_names(listed) for form in self.forms for listed in installed_by(form)):
            return True
        return any(vocabulary.names(self._declarations, s) or self.says(s, vocabulary.DEPENDENCY) for s in spellings)

    @cached_property
    def _declarations(self) -> str:
        files = self.files or {}
        parts = [self.declared, *_DECLARING_KEYS.findall(self.guide.partition("\n---")[0])]
        parts += [text for path, text in files.items() if _MANIFESTS.search(path)]
        parts += [block for text in files.values() for block in _SCRIPT_METADATA.findall(text)]
        sections = re.split(r"(?m)^#+ ", _FENCE.sub("", self.text))[1:]
        return "\n".join(parts + [part for part in sections if vocabulary.DEPENDENCY.search(part.partition("\n")[0])])


@lru_cache(maxsize=1024)
def names_file(source: str, path: str) -> bool:
    """Whether a program's text refers to a file, by its name or as a module."""
    name = posixpath.basename(path)
    stem, suffix = posixpath.splitext(name)
    stem = posixpath.basename(posixpath.dirname(path)) if stem in ("__init__", "index") else stem
    if stem not in source:
        return False
    imported = suffix in (".py", ".js", ".mjs", ".ts") and re.search(
        rf"(import|from|require)\b.*\b{re.escape(stem)}\b", source
    )
    by_stem = "." not in stem and re.search(rf"""["']{re.escape(stem)}["']""", source)  # The suffix may be added later.
    return bool(imported or by_stem or re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", source))


def _snippets(text: str) -> list[tuple[int, str, str]]:
    found = [(fence.start(), fence[3], fence[2].lower()) for fence in _FENCE.finditer(text)]
    found = [entry for entry in found if entry[2] not in ("json", "yaml", "yml", "toml", "markdown", "md", "html")]
    prose = _FENCE.sub(lambda fence: re.sub(r"[^\n]", " ", fence[0]), text)
    found += [(span.start(), span[1] or span[2], "") for span in _SPAN.finditer(prose)]
    prose = _SPAN.sub(lambda span: "\n" * len(span[0]), prose)
    for line in re.finditer(r"[^\n]*\S", prose):
        if command := _IN_PROSE.search(line[0]):
            found.append((line.start(), re.split(r"[.,;:](?:\s|$)", command[1])[0], ""))
    return found


def _is_same_code(documented: str, used: str) -> bool:
    lines = {line.strip() for line in documented.split("\n") if line.strip()}
    typed = {line.strip() for line in used.split("\n") if line.strip()}
    return bool(lines) and len(lines & typed) >= 0.8 * max(len(lines), len(typed))


def _has_arguments_of(action: Action, form: Action) -> bool:
    """For everyday programs such as mkdir or jq, the arguments are what make a command the skill's."""
    given = {posixpath.basename(value.rstrip("/")) for value in (*action.values, *action.named_outputs)}
    literal = [posixpath.basename(value.rstrip("/")) for value in form.values if ANY not in value]
    return bool(form.args) and (
        not literal or literal[0] in given or len(given.intersection(literal)) * 2 > len(literal)
    )
