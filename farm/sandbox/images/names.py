"""The names of the images that we build, and of those that a Dockerfile builds on."""

import json
import posixpath
import re
from collections.abc import Mapping

from farm.records.base import digest_of

_OURS = re.compile(r"skillfarm/[\w-]+:[0-9a-f]{16}")
_VARIABLE = re.compile(r"\$(?:\{(?P<braced>\w+)(?:(?P<operator>:?[-+])(?P<word>[^}]*))?\}|(?P<bare>\w+))")
_COPIED_FROM = re.compile(r"--from=(\S+)|--mount=(?:\S*,)?from=([^\s,]+)")


def tag_for(name: str, *inputs: object) -> str:
    return f"skillfarm/{name}:{digest_of(json.dumps(inputs, sort_keys=True))[:16]}"


def is_ours(image: str) -> bool:
    return _OURS.fullmatch(image) is not None


def contract_tag(context: str, dockerfile: str) -> str:
    """`context` is the digest of the folder that holds the Dockerfile."""
    return tag_for("contract", context, posixpath.basename(dockerfile))


def bases_of(dockerfile: str, arguments: Mapping[str, str]) -> list[str]:
    """The images that a Dockerfile starts from or copies from, apart from its own stages."""
    variables: dict[str, str] = {}
    stages, bases = {"scratch"}, []
    has_begun = False
    for instruction, *words in _instructions(dockerfile):
        named = []
        if instruction.upper() == "ARG" and not has_begun:  # Only these reach a FROM line.
            for word in words:
                name, _, default = word.partition("=")
                variables[name] = arguments.get(name, _expand(default, variables))
        elif instruction.upper() == "FROM":
            has_begun = True
            named = [word for word in words if not word.startswith("--")][:1]
        elif instruction.upper() in ("COPY", "RUN"):
            named = [found[1] or found[2] for word in words if (found := _COPIED_FROM.match(word))]
        for image in (_expand(name, variables) for name in named):
            if image and image.lower() not in stages and not image.isdecimal():
                bases.append(image)
        if instruction.upper() == "FROM" and len(words) > 2 and words[-2].upper() == "AS":
            stages.add(words[-1].lower())
    return list(dict.fromkeys(bases))


def _instructions(dockerfile: str) -> list[list[str]]:
    """The words of each instruction, without comments, and with continued lines joined."""
    lines = [line.rstrip() for line in dockerfile.removeprefix("\ufeff").splitlines()]
    text = "\n".join(line for line in lines if line and not line.lstrip().startswith("#"))
    return [words for line in text.replace("\\\n", "").split("\n") if (words := line.split())]


def _expand(text: str, variables: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        value = variables.get(found["braced"] or found["bare"], "")
        if not found["operator"]:
            return value
        if found["operator"].endswith("-"):
            return value or found["word"]
        return found["word"] if value else ""

    return _VARIABLE.sub(value_of, text).replace('"', "").replace("'", "")
