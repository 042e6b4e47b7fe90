"""Recognises installs, and the names that one dependency goes by."""

import posixpath
import re

from farm.grading.corrections.actions import Action

_INSTALLERS = {"pip", "pipx", "uv", "npm", "pnpm", "yarn", "bun", "apt", "apt-get", "apk", "dnf", "yum", "brew"} | {
    *("conda", "mamba", "micromamba", "gem", "cargo", "go", "poetry", "dpkg")
}
_VERBS = {"install", "add", "i", "ci", "get"}
_TAKE_A_VALUE = {
    "-t",
    "--target",
    "--prefix",
    "-f",
    "--find-links",
    "-i",
    "--index-url",
    "--python",
    "-c",
    "-n",
    "--root",
}
_MODULES = {
    "pillow": "pil",
    "opencv-python": "cv2",
    "opencv-python-headless": "cv2",
    "scikit-learn": "sklearn",
    "scikit-image": "skimage",
    "beautifulsoup4": "bs4",
    "pymupdf": "fitz",
    "pyyaml": "yaml",
    "poppler-utils": "pdftotext",
    "ripgrep": "rg",
}


def is_install(action: Action) -> bool:
    return action.program in _INSTALLERS and not _VERBS.isdisjoint(action.values[:2])


def installed_by(action: Action) -> list[str]:
    """The packages that an install names. A requirements file gives its own name."""
    if not is_install(action):
        return []
    pairs = zip(["", *action.args], action.args, strict=False)
    words = [word for before, word in pairs if before not in _TAKE_A_VALUE and not word.startswith("-")]
    return [name for word in words if word not in _VERBS and (name := _bare(word))]


def _bare(requirement: str) -> str:
    name = posixpath.basename(requirement.rstrip("/"))
    if name.endswith((".whl", ".tar.gz", ".tgz", ".zip", ".deb")):
        return re.split(r"[-_]\d|\.(?:whl|tar|tgz|zip|deb)", name)[0]
    return re.split(r"[\[=<>~!@; ]", name)[0].strip(".")


def package_names(package: str) -> set[str]:
    name = package.lower().replace("_", "-")
    found = {name, re.sub(r"^python3?-|-(?:python|binary)$", "", name), _MODULES.get(name, name)}
    found |= {listed for listed, module in _MODULES.items() if module == name}
    return found | {spelling.replace("-", "_") for spelling in found}
