"""Rewrites a documented command by the differences between a use of it that failed and one that worked."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from farm.transcripts.actions import Action

Rewrite = Callable[[str], str]


def _word(word: str) -> str:
    return rf"(?<![\w.-]){re.escape(word)}(?![\w.-])"


def _start_of(action: Action) -> re.Pattern[str]:
    """Matches the command's launcher and script, wherever the script's folder is said to be."""
    launcher = "".join(rf"{_word(word)}\s+" for word in action.launcher)
    return re.compile(rf"{launcher}(?:\S*/)?{_word(action.program)}")


def is_same_command(text: str, failed: Action, dropped: set[str]) -> bool:
    """Another script's command is not, nor is one of this script that lacks the option at fault."""
    has_option = not dropped or any(re.search(_word(flag), text) for flag in dropped)
    return has_option and bool(_start_of(failed).search(text))


def differences(failed: Action, worked: Action) -> Iterator[Rewrite]:
    """Each way in which the command that worked differs. Those that add to its start come first, as they seek it."""
    for name in sorted(worked.env.keys() - failed.env.keys()):
        yield partial(put_in_front, failed, f"{name}={worked.env[name]}")
    if failed.launcher != worked.launcher:
        yield partial(_change_launcher, failed, worked)
    if failed.script and worked.script and failed.script != worked.script:
        yield partial(_replace_word, failed.script.lstrip("/"), worked.script.lstrip("/"))
    added = {flag: _value_of(flag, worked) for flag in worked.args if flag in worked.flags - failed.flags}
    for flag in sorted(failed.flags - worked.flags):
        value = _value_of(flag, failed)
        renamed = next((new for new, new_value in added.items() if value and new_value == value), None)
        if renamed:
            del added[renamed]
            yield partial(_replace_word, flag, renamed)
        else:
            yield partial(_remove_option, flag, bool(value) and value not in worked.args)
    for flag, value in added.items():
        yield partial(_add_option, flag if not value or value in failed.args else f"{flag} {value}")


def _value_of(flag: str, action: Action) -> str:
    following = action.args[action.args.index(flag) + 1 :][:1] if flag in action.args else []
    return following[0] if following and not following[0].startswith("-") else ""


def put_in_front(failed: Action, words: str, command: str) -> str:
    return _start_of(failed).sub(lambda found: f"{words} {found[0]}", command, count=1)


def _change_launcher(failed: Action, worked: Action, command: str) -> str:
    def relaunched(found: re.Match[str]) -> str:
        return " ".join((*worked.launcher, found[0].split()[-1]))

    return _start_of(failed).sub(relaunched, command, count=1)


def _replace_word(old: str, new: str, command: str) -> str:
    return re.sub(_word(old), lambda _: new, command, count=1)


def _remove_option(flag: str, with_value: bool, command: str) -> str:
    value = r"[ =]\S+" if with_value else r"(?:=\S+)?"
    return re.sub(rf" {re.escape(flag)}(?![\w-]){value}", "", command, count=1)


def _add_option(option: str, command: str) -> str:
    return re.sub(r"(?=\s+\d?>|\s+#|\s*$)", lambda _: f" {option}", command, count=1)
