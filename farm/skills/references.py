"""The files that a guide points to."""

import re
from urllib.parse import unquote

SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_LINK = re.compile(r"\]\(<?([^()\s<>#?]+)[^()\n]*\)")
_SKILL_VARIABLE = r"(?:\$\{?CLAUDE_SKILL_DIR\}?|\{baseDir\}|\{skill_dir\})\"?/"
# Only where a guide plainly means a file of its own: `scripts/…`, or a path below the skill's folder variable.
_OWN_SCRIPT = re.compile(rf"(?<![\w/.${{}}>-])(?:{_SKILL_VARIABLE}([\w./-]+)|(?:\./)?(scripts/[\w./-]+))")
_OUTWARD = re.compile(r"(?<![\w/.-])(?:\.\./)+[\w./-]+")


def linked_files(body: str) -> list[str]:
    """The targets of relative Markdown links, outside code."""
    targets = (unquote(target) for target in _LINK.findall(_FENCED.sub("", body)))
    return list(dict.fromkeys(t for t in targets if not re.match(r"\w+:|[/~${]", t) and re.search(r"[./]", t)))


def named_scripts(body: str) -> list[str]:
    paths = ((variable or plain).rstrip(".") for variable, plain in _OWN_SCRIPT.findall(body))
    return list(dict.fromkeys(path for path in paths if path.endswith(SCRIPT_SUFFIXES)))


def outward_paths(text: str) -> list[str]:
    """Paths that climb out with `../`."""
    return list(dict.fromkeys(path.rstrip(".") for path in _OUTWARD.findall(text.replace("}/../", "} ../"))))
